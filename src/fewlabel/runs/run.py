"""A run, as Python sees it: each call opens it, does one piece of work, and lets go of it."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewlabel.progress import SILENT, Progress
from fewlabel.runs.changes import Imported
from fewlabel.runs.open_run import OpenRun, open_run
from fewlabel.runs.settings import OF_THE_MACHINE, Settings
from fewlabel.runs.source import PathLike
from fewlabel.runs.storage import read_manifest

if TYPE_CHECKING:
    from fewlabel.estimates.estimate import Estimate
    from fewlabel.runs.result import Result


class Run:
    """A project that lasts: a folder of images, how to label it, and all that people said of it.

    Each call sees the images, the journal and the edits in `labels.csv` as they are then.

    Parameters
    ----------
    folder : path
        It is opened, or created.
    images : optional
        As for `label`. A folder or a vectors file is remembered.
    start_over : bool
        Begin with no labels and default settings. The old journal is kept beside the new one.
    **settings
        As for `label`. They are remembered, apart from `device` and `ray`.
    """

    def __init__(
        self,
        folder: PathLike,
        images: Any = None,
        *,
        start_over: bool = False,
        progress: Progress = SILENT,
        **settings: Any,
    ) -> None:
        self.folder, self._progress = Path(folder).absolute(), progress
        self._machine = {name: settings.get(name) for name in OF_THE_MACHINE}
        with open_run(folder, images, settings, start_over=start_over, progress=progress) as run:
            self._source = run.source

    def __repr__(self) -> str:
        return f"<Run in {self.folder}>"

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def settings(self) -> Settings:
        with self._open(only_reads=True) as run:
            return run.settings

    @property
    def labels(self) -> dict[str, str]:
        """The given labels, by file name."""
        with self._open(only_reads=True) as run:
            return run.holdings.given().labels

    def ask(self, n: int, purpose: str = "learn") -> list[str]:
        """At most `n` images to label next, the most useful first.

        "learn" asks for those that teach most. "measure" draws an audit, which gives every figure a
        95% interval: answer it in order, hard images too. "clear" asks for whatever clears most,
        and for nothing once more looks would not help. "random" draws a plain sample.
        """
        with self._open() as run:
            return run.ask(n, purpose)

    def give(
        self, labels: Any, *, file_column: str | None = None, label_column: str | None = None
    ) -> Imported:
        """Add labels: a dict by file name, a table's path, a DataFrame, or another run.

        A dict always counts. Of a table, only rows that the run has not had before do.
        """
        with self._open() as run:
            is_answer = isinstance(labels, Mapping)
            [imported] = run.give([labels], file_column, label_column, is_answer)
            run.holdings.keep_vectors(run.settings.embeddings_to_keep)
            return imported

    def take_back(self, file_names: str | Iterable[str]) -> Imported:
        """Remove the labels of these images."""
        with self._open() as run:
            names = [file_names] if isinstance(file_names, str) else list(file_names)
            return run.holdings.take_back(names)

    def fit(self) -> "Result":
        """Label every image from what the run holds. It writes nothing: see `write`."""
        with self._open(only_reads=True) as run:
            return run.fit()

    def write(self, result: "Result") -> None:
        """Write `labels.csv`, the model, the report and the rest into the run's folder."""
        with self._open() as run:
            run.write(result)

    def counts(self, by: str | None = None) -> "dict[str, dict[str, Estimate]]":
        """Each class's count in each group, from the result that was last written.

        `by` is "top-folder", "folder", "day" or a column of your own. Without it the one group is
        "all".
        """
        from fewlabel.runs.counting import count

        with self._open(only_reads=True) as run:
            return count(run.holdings, by).estimates()

    def _open(self, only_reads: bool = False) -> AbstractContextManager[OpenRun]:
        place, source = read_manifest(self.folder).find_images(self.folder), self._source
        is_current = source.is_unchanged() and place == source.path.absolute()
        images = source if is_current or not source.is_place else place
        return open_run(
            self.folder, images, self._machine, only_reads=only_reads, progress=self._progress
        )
