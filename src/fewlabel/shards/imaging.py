"""Keeping a folder of shards in step with a folder of images.

A file whose name, size and time are in a shard is not read again. The shards are the only record,
so a kill loses only those that were unfinished. The listing is compared with them on the disk.
"""

import secrets
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fewlabel.embedding.cache import Cache
from fewlabel.embedding.cluster import Cluster, lasting_embedder
from fewlabel.embedding.embedder import Embedder, Find
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.errors import FewLabelError, counted
from fewlabel.files.atomic import locked, remove_leftovers, require_writable
from fewlabel.files.folders import NoImages, walk_images
from fewlabel.files.images import AnyImage, describe_failure
from fewlabel.files.kinds import RAW_SUFFIXES, VIDEO_SUFFIXES
from fewlabel.files.vectors import Recipe
from fewlabel.progress import Progress
from fewlabel.shards.places import Place, stamp_of_entry
from fewlabel.shards.store import (
    DIGEST,
    LINEAGE,
    NAME,
    RECIPE,
    REQUESTS_AT_ONCE,
    STAMP,
    VECTOR,
    among,
    as_lists,
    parquet_at,
    parquet_files,
)
from fewlabel.shards.working_set import cache_folder_for
from fewlabel.threads import threaded_map

# Enough shards to keep a cluster busy and to lose little, and no more than their listing is worth.
_SHARDS_WANTED, _FEWEST_PER_SHARD, _MOST_PER_SHARD = 1000, 256, 16_384
_MOST_SKIPS_LISTED, _NAMES_PER_REPORT = 100_000, 10_000
_SCHEMA = """
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
    CREATE TABLE listed (name TEXT PRIMARY KEY, stamp TEXT, is_new DEFAULT 1) WITHOUT ROWID;
    CREATE TABLE stale (file TEXT, name TEXT);
    CREATE INDEX by_file ON stale (file);
"""


@dataclass
class Update:
    n_embedded: int = 0
    n_kept: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    """The reasons for the first of `n_skipped` files."""
    n_skipped: int = 0

    def skip(self, reasons: dict[str, str]) -> None:
        self.n_skipped += len(reasons)
        if len(self.skipped) < _MOST_SKIPS_LISTED:
            self.skipped |= reasons


class _Job(NamedTuple):
    file: Place
    stamps: dict[str, str]


def image_in(folder: Place, name: str) -> AnyImage:
    return (folder / name).read() if folder.is_remote else Path(folder.where, name)


def images_in(folder: Place, skipped: dict[str, str]) -> Iterator[tuple[str, Any]]:
    return walk_images(folder.where, skipped, lambda where: Place(where).entries())


def update_shards(
    images: Place,
    out: Place,
    recipe: Recipe,
    options: EmbeddingOptions,
    progress: Progress,
    *,
    may_replace_all: bool = True,
) -> Update:
    """Embed the images that `out` lacks, and drop the rows of those that are changed or gone."""
    update, scratch = Update(), cache_folder_for(out)
    refusal = f"Another fewlabel is embedding into {out}. Wait for it."
    with locked(scratch / "lock", refusal), _database(scratch / "listing.sqlite") as db:
        db.executemany("INSERT INTO listed VALUES (?, ?, 1)", _listing(images, update, progress))
        if not db.execute("SELECT 1 FROM listed").fetchone():
            raise NoImages(images)
        if not out.is_remote:
            require_writable(Path(out.where))
            remove_leftovers(Path(out.where))
        update.n_kept = _compare(db, out, recipe, progress)
        stale = [file for (file,) in db.execute("SELECT DISTINCT file FROM stale")]
        shared = "SELECT 1 FROM stale JOIN listed USING (name)"
        if stale and not (may_replace_all or update.n_kept or db.execute(shared).fetchone()):
            raise FewLabelError(f"{out} holds the vectors of other images. Change --out.")
        for done, file in enumerate(stale):
            progress.advance("Dropping changed images", done, len(stale))
            names = db.execute("SELECT name FROM stale WHERE file = ?", [file])
            _drop_rows(Place(file), [name for (name,) in names])

        [n_new] = db.execute("SELECT count(*) FROM listed WHERE is_new").fetchone()
        jobs, done = _jobs(db, out, n_new), 0
        with _embedding(images, recipe, options, progress, lambda: (done, n_new)) as embed_all:
            for n_read, reasons in embed_all(jobs) if n_new else ():
                update.n_embedded += n_read
                update.skip(reasons)
                progress.advance("Embedding", done := done + n_read + len(reasons), n_new)
    if not update.n_kept + update.n_embedded:
        name, reason = next(iter(update.skipped.items()))
        raise FewLabelError(f"No image in {images} can be read. {name}: {reason}.")
    kept = f", beside {update.n_kept:,} from before" if update.n_kept else ""
    progress.tell(f"Embedded {counted(update.n_embedded, 'image')}{kept}.")
    return update


@contextmanager
def _database(path: Path) -> Iterator[sqlite3.Connection]:
    path.unlink(missing_ok=True)
    try:
        with closing(sqlite3.connect(path)) as db:
            db.executescript(_SCHEMA)
            yield db
    except sqlite3.OperationalError as error:
        raise OSError(None, str(error), str(path)) from error
    finally:
        path.unlink(missing_ok=True)


def _listing(images: Place, update: Update, progress: Progress) -> Iterator[tuple[str, str]]:
    skipped: dict[str, str] = {}
    for done, (name, entry) in enumerate(images_in(images, skipped)):
        if done % _NAMES_PER_REPORT == 0:
            progress.advance("Listing the images", done)
            update.skip(skipped)
            skipped.clear()
        if images.is_remote and name.lower().endswith((*RAW_SUFFIXES, *VIDEO_SUFFIXES)):
            skipped[name] = "RAW files and videos are not read from object storage"
            continue
        try:
            yield name, stamp_of_entry(entry)
        except OSError as error:
            skipped[name] = describe_failure(error)
    update.skip(skipped)


def _compare(db: sqlite3.Connection, out: Place, recipe: Recipe, progress: Progress) -> int:
    """Marks what the shards hold, and notes their stale rows. Returns how many rows stay."""
    files, n_kept = [file for file, _ in parquet_files(out)], 0
    held = threaded_map(partial(_stamps_in, recipe), files, REQUESTS_AT_ONCE)
    marking = "UPDATE listed SET is_new = 0 WHERE name = ? AND stamp = ? AND is_new"
    for done, (file, rows) in enumerate(zip(files, held, strict=True)):
        progress.advance("Comparing with the shards", done, len(files))
        pairs = zip(rows[NAME].to_pylist(), rows[STAMP].to_pylist(), strict=True)
        stale = [(file.where, pair[0]) for pair in pairs if not db.execute(marking, pair).rowcount]
        db.executemany("INSERT INTO stale VALUES (?, ?)", stale)
        n_kept += len(rows) - len(stale)
    return n_kept


def _stamps_in(recipe: Recipe, file: Place) -> pa.Table:
    with parquet_at(file) as parquet:
        notes = parquet.schema_arrow.metadata or {}
        if RECIPE not in notes or STAMP not in parquet.schema_arrow.names:
            raise FewLabelError(f"{file} is not from `fewlabel embed`. Change --out.")
        if (made := Recipe.from_json(notes[RECIPE].decode())) != recipe:
            raise FewLabelError(
                f"{file} was made another way ({made.differences(recipe)}). Give the earlier "
                "options, or change --out."
            )
        return parquet.read([NAME, STAMP], use_threads=False)


def _drop_rows(file: Place, names: list[str]) -> None:
    with parquet_at(file) as parquet:
        rows = parquet.read()
    rows = rows.filter(pc.invert(among(rows[NAME], names)))
    _write(file, rows) if len(rows) else file.remove()


def _write(file: Place, rows: pa.Table) -> None:
    content = pa.BufferOutputStream()
    pq.write_table(rows, content, use_dictionary=False)
    file.write(content.getvalue())


def _jobs(db: sqlite3.Connection, out: Place, n_new: int) -> Iterator[_Job]:
    size = int(np.clip(n_new // _SHARDS_WANTED, _FEWEST_PER_SHARD, _MOST_PER_SHARD))
    new, started = db.execute("SELECT name, stamp FROM listed WHERE is_new"), time.time_ns()
    for number in count():
        if not (stamps := dict(new.fetchmany(size))):
            return
        yield _Job(out / f"part-{started}-{number:06}.parquet", stamps)


Outcome = tuple[int, dict[str, str]]
"""How many images a job read, and the reasons for the others."""


@dataclass
class _OfTheWhole(Progress):
    """Turns the count within a job into that of all jobs."""

    whole: Progress
    standing: Callable[[], tuple[int, int]]

    def note(self, message: str) -> None:
        self.whole.note(message)

    def advance(self, stage: str, done: int = 0, total: int | None = None) -> None:
        before, n_new = self.standing()
        if stage == Embedder.stage:
            done, total = before + done, n_new
        self.whole.advance(stage, done, total)


@contextmanager
def _embedding(
    images: Place,
    recipe: Recipe,
    options: EmbeddingOptions,
    progress: Progress,
    standing: Callable[[], tuple[int, int]],
) -> Iterator[Callable[[Iterator[_Job]], Iterator[Outcome]]]:
    with ExitStack() as stack:
        if options.ray:
            cluster = Cluster.join(options.ray, progress, options.device)
            own = cluster.options_for_workers(options)
            work = partial(_on_worker, images, own, recipe, cluster.cores_each)
            yield lambda jobs: stack.enter_context(closing(cluster.map(work, jobs)))
        else:
            cache = stack.enter_context(Cache(grows=False))
            embedder = Embedder(cache, options, _OfTheWhole(progress, standing), recipe)
            yield lambda jobs: (_embed(images, embedder, job) for job in jobs)


def _on_worker(
    images: Place, options: EmbeddingOptions, recipe: Recipe, n_cores: int, job: _Job
) -> Outcome:
    if not images.is_remote:
        Path(images.where).stat()  # or every image would count as unreadable
    return _embed(images, lasting_embedder(options, recipe, n_cores, False), job)


@contextmanager
def _finding(images: Place, names: list[str]) -> Iterator[Find]:
    """From object storage, files are fetched ahead and side by side, since each is a long wait."""
    if not images.is_remote:
        yield partial(image_in, images)
        return
    fetched, lock = dict[str, AnyImage](), threading.Lock()
    with closing(threaded_map(partial(image_in, images), names, REQUESTS_AT_ONCE)) as contents:
        coming = zip(names, contents, strict=False)

        def find(name: str) -> AnyImage:
            with lock:
                while name not in fetched and (pair := next(coming, None)):
                    fetched.update([pair])
                if name in fetched:
                    return fetched.pop(name)
            return image_in(images, name)  # another thread has met a failure

        yield find


def _embed(images: Place, embedder: Embedder, job: _Job) -> Outcome:
    names = list(job.stamps)
    with _finding(images, names) as find:
        outcomes = {names[place]: one for place, one in embedder.outcomes(find, names)}
    read = {name: one for name, one in outcomes.items() if not isinstance(one, str)}
    if read:
        columns = {
            NAME: list(read),
            VECTOR: as_lists(np.stack([one.vector for one in read.values()])),
            DIGEST: [one.digest for one in read.values()],
            STAMP: [job.stamps[name] for name in read],
        }
        notes = {RECIPE: embedder.recipe.to_json(), LINEAGE: str(secrets.randbits(32))}
        _write(job.file, pa.table(columns, metadata=notes))
    return len(read), {name: one for name, one in outcomes.items() if isinstance(one, str)}
