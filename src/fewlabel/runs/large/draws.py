"""Audits of a pool in shards, in which images join by the shard and only a sample can be drawn."""

import base64
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, IntArray
from fewlabel.estimates.tallies import Tallies, tally_of
from fewlabel.estimates.weights import Round
from fewlabel.inference.classifier import Calibration
from fewlabel.runs.draws import Draws
from fewlabel.runs.large.source import Sampling


@dataclass
class ShardedDraws(Draws):
    """A cohort's record holds the number of draws before it, and then the keys of its shards."""

    sampling: Sampling = field(default_factory=lambda: Sampling([], {}))

    @cached_property
    def _records(self) -> list[list[int]]:
        decoded = map(base64.b64decode, self.history.cohorts)
        return [np.frombuffer(record, "<u4").tolist() for record in decoded]

    @cached_property
    def cohort_of_shard(self) -> dict[int, int]:
        listed = {key: number for number, (_, *keys) in enumerate(self._records, 1) for key in keys}
        return {key: listed.get(key, 0) for key, _ in self.sampling.shard_sizes}

    @cached_property
    def cohorts(self) -> IntArray:
        shards = map(self.sampling.shard_of.__getitem__, self.names)
        return np.array([self.cohort_of_shard[key] for key in shards], int)

    @cached_property
    def cohort_sizes(self) -> IntArray:
        keys, sizes = zip(*self.sampling.shard_sizes, strict=True)
        return np.bincount([self.cohort_of_shard[key] for key in keys], sizes).astype(int)

    def new_cohort(self) -> str:
        new = sorted(key for key, cohort in self.cohort_of_shard.items() if not cohort)
        record = np.array([len(self.history.asks), *new], "<u4")
        return base64.b64encode(record.tobytes()).decode() if new else ""

    @property
    def in_sampling_frame(self) -> BoolArray:
        """Rows that were picked for being rare or doubtful would stand for too many."""
        if not self.sampling.share_set_aside:
            return self.is_open
        return self.is_open & self.among(self.sampling.set_aside)

    @property
    def share_in_reach(self) -> float:
        return self.sampling.share_set_aside or 1

    def _rounds(self) -> Iterator[Round]:
        """A shard whose names have changed since a draw may hold rows that had no chance in it."""
        joined_at = np.array([np.inf, *(record[0] for record in self._records)])[self.cohorts]
        is_stale = np.zeros(len(self.names), bool)
        for number, ask in enumerate(self.history.asks):
            rows = (rows := self.rows_of(ask))[rows >= 0]
            is_stale[rows] = joined_at[rows] > number
        for at, rows, chances in super()._rounds():
            kept = ~is_stale[rows]
            yield Round(at, rows[kept], None if chances is None else chances[kept])

    def tallies(
        self, probabilities: FloatArray, novelty: FloatArray, calibration: Calibration
    ) -> Tallies:
        """Scaled up from the rows that can be drawn, for the page, which cannot wait for a map."""
        rows = np.flatnonzero(self.in_sampling_frame)
        cohorts, n = self.cohorts[rows], len(self.cohort_sizes)
        sampled = tally_of(probabilities[rows], novelty[rows], calibration, cohorts, n)
        n_open = self.cohort_sizes - np.bincount(self.cohorts[~self.is_open], minlength=n)
        scales = n_open / np.maximum(np.bincount(cohorts, minlength=n), 1)
        return self.by_audit({c: scales[c] * sampled[c : c + 1] for c in range(n)})

    def by_audit(self, by_cohort: Mapping[int, FloatArray]) -> Tallies:
        covered = set(self.cohorts[self.audit.is_covered].tolist())
        both = np.zeros((2, *next(iter(by_cohort.values())).shape))
        for cohort, tally in by_cohort.items():
            both[int(cohort in covered)] += tally
        return Tallies(*both)
