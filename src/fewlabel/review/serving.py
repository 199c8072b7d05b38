"""What `fewlabel review` does."""

import secrets
import socket
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import uvicorn

from fewlabel.errors import FewLabelError
from fewlabel.progress import Progress
from fewlabel.review.background import Background
from fewlabel.review.server import build_app
from fewlabel.review.session import Session
from fewlabel.runs.open_run import open_run
from fewlabel.runs.source import Source, require_outside

if TYPE_CHECKING:
    from fewlabel.runs.large.open_run import ShardedRun
    from fewlabel.runs.large.source import ShardedSource


def serve(
    images: Path,
    labels: Any,
    out: Path,
    *,
    start_over: bool,
    port: int,
    on_ready: Callable[[str], None],
    file_column: str | None,
    label_column: str | None,
    progress: Progress,
    pictures: Path | None = None,
    **settings: Any,
) -> None:
    """Serve the page until interrupted. `on_ready` gets its address."""
    source = Source.open(images, progress)
    if pictures and not (source.is_sharded and source.holds_vectors):
        raise FewLabelError("--images goes with vectors in Parquet files. Leave it out.")
    if pictures:
        source = cast("ShardedSource", source).with_pictures(pictures)
        require_outside(pictures, out)
    if not source.has_pictures and source.is_sharded:
        raise FewLabelError("The page shows pictures. Give their folder as --images.")
    if not source.has_pictures:
        raise FewLabelError(
            "The page shows pictures. Give the folder of images, not their vectors."
        )
    with ExitStack() as stack:
        run = stack.enter_context(
            open_run(out, source, settings, start_over=start_over, progress=progress)
        )
        if source.is_sharded:
            cast("ShardedRun", run).widen(to_learn=True, to_measure=True)
        run.give(labels, file_column, label_column)
        run.begin()
        try:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", port)))
        except (OSError, OverflowError) as error:
            raise FewLabelError(
                f"Cannot listen on port {port} ({error}). Leave --port out."
            ) from None
        # Otherwise each small reply waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        session = Session(run, out)
        background = stack.enter_context(closing(Background(session)))
        port, token = listener.getsockname()[1], secrets.token_urlsafe(16)
        config = uvicorn.Config(
            build_app(session, background, port, token), log_level="warning", lifespan="off"
        )
        on_ready(f"http://127.0.0.1:{port}/{token}/")
        uvicorn.Server(config).run([listener])
