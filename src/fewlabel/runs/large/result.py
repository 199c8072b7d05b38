"""What a run found in a pool that lies in shards."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from heapq import nsmallest
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fewlabel.arrays import BoolArray, FloatArray, squared_lengths
from fewlabel.calibration.discovery import NO_GROUP
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.estimates.estimate import Estimate
from fewlabel.files.label_table import GIVEN, ODDNESS, PICKED
from fewlabel.inference.classifier import Classifier, Flag
from fewlabel.inference.model import Model
from fewlabel.runs.counting import WHOLE_POOL
from fewlabel.runs.explanations import Explanation
from fewlabel.runs.large.answering import NOTES, PROBABILITIES, Part, ShardLabeller
from fewlabel.runs.large.draws import ShardedDraws
from fewlabel.runs.large.source import ShardedSource
from fewlabel.runs.large.totals import Tallying, Totals
from fewlabel.runs.result import Result
from fewlabel.runs.summary import summarise
from fewlabel.shards.store import NAME, Reader, Shard, vectors_in


@dataclass(repr=False)
class ShardedResult:
    """As `Result`, but nothing is worked out or read until it is asked for.

    The figures are the whole pool's, and `batches` gives its rows in bounded memory. `labels`,
    the other arrays and `to_pandas` load a value for every image.

    Attributes
    ----------
    sample : Result
        Of the rows that the model was fitted on.
    """

    sample: Result
    source: ShardedSource
    draws: ShardedDraws
    files: list[Path] = field(default_factory=list)
    _totals: Totals | None = None

    def __repr__(self) -> str:
        return f"<Result: {self.source.n_images} images in shards, in {len(self.classes)} classes>"

    @property
    def model(self) -> Model:
        return self.sample.model

    @property
    def classes(self) -> list[str]:
        return self.model.classes

    @property
    def skipped(self) -> dict[str, str]:
        return self.sample.skipped

    @property
    def summary(self) -> dict[str, Any]:
        return self._judged.summary

    @property
    def accuracy(self) -> Estimate | None:
        return self._judged.accuracy

    @property
    def counts(self) -> dict[str, Estimate]:
        return self._judged.counts

    @property
    def recall(self) -> dict[str, Estimate]:
        return self._judged.recall

    @property
    def precision(self) -> dict[str, Estimate]:
        return self._judged.precision

    def batches(self) -> Iterator[pa.Table]:
        """The rows of `labels.parquet`, a few thousand at a time."""
        return chain.from_iterable(map(self._labeller.rows, self.parts()))

    def to_pandas(self) -> Any:
        tables = (rows.drop_columns(PROBABILITIES) for rows in self.batches())
        return pa.concat_tables(tables, promote_options="permissive").to_pandas()

    @cached_property
    def file_names(self) -> list[str]:
        return list(self._column(NAME).tolist())

    @cached_property
    def labels(self) -> NDArray[Any]:
        return self._column("label")

    @cached_property
    def predicted(self) -> NDArray[Any]:
        return self._column("predicted")

    @cached_property
    def confidence(self) -> FloatArray:
        return self._column("confidence")

    @cached_property
    def novelty(self) -> FloatArray:
        return self._column(ODDNESS)

    @cached_property
    def flags(self) -> NDArray[Any]:
        return np.concatenate([rows["flag"].fill_null("").to_numpy() for rows in self.batches()])

    @cached_property
    def is_given(self) -> BoolArray:
        return np.asarray(self._column("source") == GIVEN)

    @cached_property
    def probabilities(self) -> FloatArray:
        return np.concatenate([vectors_in(rows, PROBABILITIES) for rows in self.batches()])

    def explain(self, file_name: str) -> Explanation:
        return self.with_rows([file_name]).explain(file_name)

    def where(self, file_name: str) -> FloatArray:
        return self.with_rows([file_name]).where(file_name)

    def similar(self, file_name: str, n: int = 10) -> list[str]:
        """It reads the whole pool."""
        known, store = self.with_rows([file_name]), self.source.store
        position = known.positions([known.file_names.index(file_name)])
        work = partial(_nearest_in, self.model.classifier, store.reader, position, n + 1)
        found = nsmallest(
            n + 1, chain.from_iterable(store.workers.map("Comparing", work, store.shards))
        )
        return [name for _, name in found if name != file_name][:n]

    def parts(self) -> list[Part]:
        """Each shard, with what is known of its rows, and its file while that is still there."""
        files = (file if file.exists() else None for file in self.files)
        return [
            Part(shard, self._notes[key], next(files, None))
            for shard, key in zip(self.source.store.shards, self.shard_keys, strict=True)
        ]

    @property
    def shard_keys(self) -> list[int]:
        return [key for key, _ in self.source.sampling.shard_sizes]

    def label_into(self, files: list[Path]) -> None:
        """Write each shard's rows into its file, unless they are there."""
        parts = [part._replace(file=file) for part, file in zip(self.parts(), files, strict=True)]
        self._totals = self._add_up(parts)

    @property
    def totals(self) -> Totals:
        self._totals = self._totals or self._add_up(self.parts())
        return self._totals

    def with_rows(self, names: Collection[str]) -> Result:
        """`sample`, and after its rows those of `names` that the pool has."""
        sample, working_set = self.sample, self.source.working_set
        assert working_set is not None
        if not len(rows := working_set.rows(set(names) - sample.source.rows.keys())):
            return sample
        old, new = sample.embedded, self.source.holding(rows)
        added, n = new.embed(EmbeddingOptions()), len(old.file_names)
        embedded = replace(
            old,
            file_names=old.file_names + added.file_names,
            vectors=np.concatenate([old.vectors, added.vectors]),
            digests=[*(old.digests or ()), *(added.digests or ())],
        )
        answers = self.model.classifier.assess(added.vectors)

        def renumbered(numbers: Any) -> Any:  # the teachers' rows follow the images'
            return None if numbers is None else numbers + len(rows) * (numbers >= n)

        longer = replace(
            sample,
            source=replace(self.source, names=embedded.file_names, stored=embedded),
            embedded=embedded,
            probabilities=np.concatenate([sample.probabilities, answers.probabilities]),
            novelty=np.r_[sample.novelty, answers.novelty],
            flags=np.r_[sample.flags, answers.flags],
            fitted_rows=renumbered(sample.fitted_rows),
            leave_one_out=sample.leave_one_out
            and replace(sample.leave_one_out, rows=renumbered(sample.leave_one_out.rows)),
        )
        longer.groups = np.r_[sample.groups, np.full(len(rows), NO_GROUP)]
        longer.originals = np.r_[sample.originals, np.full(len(rows), -1)]
        return longer

    def _column(self, title: str) -> NDArray[Any]:
        return np.concatenate([rows[title].to_numpy() for rows in self.batches()])

    @cached_property
    def _labeller(self) -> ShardLabeller:
        return ShardLabeller(self.model, self.source.store.reader)

    @cached_property
    def _notes(self) -> dict[int, pa.Table]:
        sample, by_shard = self.sample, defaultdict(list)
        groups = sample.groups + 1
        for row in np.flatnonzero(sample.is_given | (groups > 0)):
            name = sample.file_names[row]
            by_shard[self.source.sampling.shard_of[name]].append(
                {
                    NAME: name,
                    "label": sample.given.labels.get(name),
                    PICKED: sample.given.picked.get(name),
                    "flag": sample.flags[row] if sample.is_given[row] else None,
                    "new_group": int(groups[row]) or None,
                }
            )
        return {key: pa.Table.from_pylist(by_shard[key], NOTES) for key in self.shard_keys}

    def _add_up(self, parts: list[Part]) -> Totals:
        labelled = [name for name in self.sample.given.labels if name in self.source.rows]
        tallying = Tallying(self.model.classifier.calibration, len(self.classes), labelled)
        cohorts = [self.draws.cohort_of_shard[key] for key in self.shard_keys]
        work, totals = partial(_label, self._labeller, tallying, cohorts), Totals()
        for one in self.source.store.workers.map("Labelling", work, parts):
            totals.add(one, tallying)
        return totals

    @cached_property
    def _judged(self) -> Result:
        """`sample`, once its figures are those of the whole pool."""
        sample, totals = self.sample, self.totals
        if sample.evidence:
            tallies = self.draws.by_audit(totals.by_cohort([WHOLE_POOL]))
            sample.evidence = replace(sample.evidence, unlabelled=tallies)
        summary = sample.summary
        summary |= summarise(sample, summary["method"])
        for code, name in enumerate(self.classes):
            summary["classes"][name]["predicted"] = totals.predicted[code]
        summary |= {
            "images": str(self.source.place),
            "n_predicted": totals.n_predicted,
            "n_skipped": self.source.n_skipped,
            "n_copies": 0,
            "flags": {flag.value: totals.flags[flag.value] for flag in Flag},
            "sharded": {
                "n_sampled": len(sample.file_names),
                "has_pictures": self.source.has_pictures,
            },
        }
        return sample


def _label(labeller: ShardLabeller, tallying: Tallying, cohorts: list[int], part: Part) -> Totals:
    return tallying.of(labeller.rows(part), cohorts[part.shard.number])


def _nearest_in(
    classifier: Classifier, reader: Reader, position: FloatArray, n: int, shard: Shard
) -> list[tuple[float, str]]:
    found: list[tuple[float, str]] = []
    for rows in reader.batches(shard):
        distances = squared_lengths(classifier.positions(vectors_in(rows)) - position)
        found = nsmallest(
            n, [*found, *zip(distances.tolist(), rows[NAME].to_pylist(), strict=True)]
        )
    return found
