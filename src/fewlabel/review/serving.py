"""What `fewlabel review` does."""

import secrets
import socket
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import uvicorn
from filelock import FileLock, Timeout

from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.errors import FewLabelError
from fewlabel.files.given import GivenLabels
from fewlabel.progress import SILENT, Progress
from fewlabel.review.server import build_app
from fewlabel.review.session import Session
from fewlabel.workflow import run_folder
from fewlabel.workflow.inputs import Labels, Source, require_outside, require_something_unlabelled


def serve(
    images: Path,
    labels: Labels,
    out: Path,
    *,
    port: int,
    on_ready: Callable[[str], None],
    file_column: str | None,
    label_column: str | None,
    progress: Progress,
    **embedding: Any,
) -> None:
    """Serve the page until interrupted. `on_ready` gets its address."""
    source = Source.open(images)
    if source.stored:
        raise FewLabelError(
            "The page shows pictures. Give the folder of images, not their vectors."
        )
    require_outside(images, out)
    start = _labels_so_far(source, labels, out, (file_column, label_column), progress)
    run_folder.prepare_run_folder(out)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(out / ".review.lock", timeout=0))
            listener = stack.enter_context(socket.create_server(("127.0.0.1", port)))
        except Timeout:
            raise FewLabelError(
                f"Another `fewlabel review` is using {out}. Go on in its page."
            ) from None
        except (OSError, OverflowError) as error:
            raise FewLabelError(
                f"Cannot listen on port {port} ({error}). Leave --port out."
            ) from None
        # Otherwise each small reply waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        session = stack.enter_context(
            closing(Session(source, start, out, EmbeddingOptions(**embedding), progress))
        )
        port, token = listener.getsockname()[1], secrets.token_urlsafe(16)
        config = uvicorn.Config(
            build_app(session, port, token), log_level="warning", lifespan="off"
        )
        on_ready(f"http://127.0.0.1:{port}/{token}/")
        uvicorn.Server(config).run([listener])


def _labels_so_far(
    source: Source,
    labels: Labels,
    run: Path,
    columns: tuple[str | None, str | None],
    progress: Progress,
) -> GivenLabels:
    """Those of the run's table and of `labels`. Where the two differ, the newer file wins."""
    table = run / run_folder.LABELS
    if not table.is_file():
        given = source.given_labels(labels, *columns, progress)
        if labels is None:
            require_something_unlabelled(given, source.names)
        return given
    kept = source.given_labels(table, None, None, progress)
    if not isinstance(labels, Path):
        return kept
    added = source.given_labels(labels, *columns, SILENT)
    older, newer = (
        (kept, added) if labels.stat().st_mtime > table.stat().st_mtime else (added, kept)
    )
    kept.labels, kept.picked = older.labels | newer.labels, older.picked | newer.picked
    kept.merge_spellings()
    return kept
