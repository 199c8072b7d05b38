"""The page's web application. Everything lies under a secret path, and on loopback only."""

import hmac
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

from fewlabel.errors import FewLabelError
from fewlabel.files.given import Picked
from fewlabel.files.images import UnreadableImage
from fewlabel.report.pictures import as_jpeg
from fewlabel.review.session import Session

# Set here, since Windows may have `.js` on record as plain text.
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_SIZES = {"small": 256, "large": 1280, "full": 16_000}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def build_app(session: Session, port: int, token: str) -> Starlette:
    hosts = {f"{name}:{port}" for name in ("127.0.0.1", "localhost")}
    assets = {file.name: file for file in (files("fewlabel.review") / "static").iterdir()}
    assets["theme.css"] = files("fewlabel.report") / "assets" / "theme.css"
    actions = _actions(session)

    async def guard(request: Request, proceed: RequestResponseEndpoint) -> Response:
        host, origin = request.headers.get("host"), request.headers.get("origin")
        secret = request.scope["path"].lstrip("/").partition("/")[0]
        from_our_page = origin == f"http://{host}" or (origin is None and request.method == "GET")
        if not (
            host in hosts and from_our_page and hmac.compare_digest(secret.encode(), token.encode())
        ):
            return PlainTextResponse("Open the address that `fewlabel review` printed.", 403)
        response = await proceed(request)
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    def asset(request: Request) -> Response:
        if (name := request.path_params.get("name", "index.html")) not in assets:
            return Response(status_code=404)
        return Response(assets[name].read_bytes(), media_type=_MEDIA_TYPES[name.rpartition(".")[2]])

    def picture(request: Request) -> Response:
        image, size = request.path_params["image"], _SIZES.get(request.path_params["size"])
        if size is None or image >= len(session.source.names):
            return Response(status_code=404)
        try:
            content = as_jpeg(
                session.source.path / session.source.names[image], session.rendering, size
            )
        except UnreadableImage as error:
            return PlainTextResponse(error.reason, 415)
        return Response(
            content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"}
        )

    async def act(request: Request) -> Response:
        try:
            action, arguments = actions[request.path_params["action"]], await request.json()
            return JSONResponse(await run_in_threadpool(action, **arguments))
        except FewLabelError as error:
            return JSONResponse({"error": str(error)}, 409)
        except OSError as error:
            return JSONResponse(
                {"error": f"Cannot write to {session.folder}: {error.strerror}."}, 507
            )
        except (ValueError, LookupError, TypeError) as error:
            return JSONResponse({"error": f"The request was not understood ({error})."}, 400)

    routes = [
        Route("/", asset),
        Route("/picture/{size}/{image:int}", picture),
        Route("/api/{action}", act, methods=["POST"]),
        Route("/{name}", asset),
    ]
    return Starlette(
        routes=[Mount(f"/{token}", routes=routes)],
        middleware=[Middleware(BaseHTTPMiddleware, guard)],
    )


def _actions(session: Session) -> dict[str, Callable[..., Any]]:
    def name_of(image: int) -> str:
        if image not in range(len(session.source.names)):
            raise LookupError(f"no image {image}")
        return session.source.names[image]

    def text(value: Any) -> str:
        return str.encode(value).decode()  # refuses what is no text, and what could not be stored

    def label(images: list[int], label: str, picked: str | None = None) -> int:
        names, how = [name_of(image) for image in images], Picked(picked) if picked else None
        return session.change(lambda held: held.answer(names, text(label), how))

    def undo(event: int | None = None) -> dict[str, Any]:
        undone = session.change(lambda held: held.ledger.undo(event))
        answer, *others = undone.get("answers") or [{"name": undone.get("skip")}]
        if others or (name := answer["name"]) not in session.source.rows:
            return {}
        return {"image": session.source.rows[name], "name": name, "picked": answer.get("picked")}

    return {
        "state": session.state,
        "members": session.members,
        "label": label,
        "skip": lambda image: session.change(lambda held: held.ledger.skip(name_of(image))),
        "rename": lambda old, new: session.change(lambda held: held.ledger.rename(old, text(new))),
        "undo": undo,
        "finish": session.finish,
        "sort": session.sort_into_folders,
    }
