"""The page's web application. Everything lies under a secret path, and on loopback only."""

import hmac
import threading
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

from pydantic import TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

from fewlabel.errors import FewLabelError
from fewlabel.files.images import AnyImage, UnreadableImage, decode
from fewlabel.inference.heat import around_hottest, tinted
from fewlabel.report.pictures import as_jpeg
from fewlabel.review.answering import Answering
from fewlabel.review.background import Background
from fewlabel.review.drawing import draw
from fewlabel.review.finishing import finish, sort_into_folders
from fewlabel.review.session import NoSuchImage, Session
from fewlabel.review.showing import Showing

# Set here, since Windows may have `.js` on record as plain text.
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_WITH_HEAT = {"heat": 1280, "subject": 1280}
_SIZES = {"small": 256, "medium": 640, "large": 1280, "full": 16_000} | _WITH_HEAT
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def build_app(session: Session, background: Background, port: int, token: str) -> Starlette:
    hosts = {f"{name}:{port}" for name in ("127.0.0.1", "localhost")}
    assets = {file.name: file for file in (files("fewlabel.review") / "static").iterdir()}
    assets["theme.css"] = files("fewlabel.report") / "assets" / "theme.css"
    heat_lock = threading.Lock()  # a map of a whole frame runs the network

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
        image, kind = request.path_params["image"], request.path_params["kind"]
        if kind not in _SIZES or image >= len(session.source.names):
            return Response(status_code=404)
        name, size, judged = session.source.names[image], _SIZES[kind], background.current
        source: AnyImage = session.source.find(name)
        lasts = kind not in _WITH_HEAT
        try:
            if not lasts:
                if judged is None or judged.row_of(image) is None:
                    raise FewLabelError("The model has not come to this image yet.")
                with heat_lock:
                    heat, cool, hot = judged.result.thumbnails.heat_in_range(name)
                whole = decode(source, session.rendering, size if kind == "heat" else None)
                source = (
                    tinted(whole, heat, cool, hot, size)
                    if kind == "heat"
                    else around_hottest(whole, heat)
                )
            content = as_jpeg(source, session.rendering, size)
        except UnreadableImage as error:
            return PlainTextResponse(error.reason, 415)
        except FewLabelError as error:
            return PlainTextResponse(str(error), 409)
        headers = {"Cache-Control": "private, max-age=3600"} if lasts else {}
        return Response(content, media_type="image/jpeg", headers=headers)

    showing, answering = Showing(session, background), Answering(session)
    api: dict[str, Callable[..., Any]] = {
        "state": showing.state,
        "members": showing.members,
        "beside": showing.beside,
        "why": showing.why,
        "draw": partial(draw, session, background),
        "label": answering.label,
        "skip": answering.skip,
        "rename": answering.rename,
        "delete": answering.delete,
        "goal": answering.set_goal,
        "undo": answering.undo,
        "finish": partial(finish, session, background),
        "sort": partial(sort_into_folders, session),
    }
    routes = [
        Route("/", asset),
        Route("/picture/{kind}/{image:int}", picture),
        *(_endpoint(f"/api/{name}", function, session) for name, function in api.items()),
        Route("/{name}", asset),
    ]
    return Starlette(
        routes=[Mount(f"/{token}", routes=routes)],
        middleware=[Middleware(BaseHTTPMiddleware, guard)],
    )


def _endpoint(path: str, function: Callable[..., Any], session: Session) -> Route:
    """The request's JSON must fit the function's signature, types and all."""
    typed = TypeAdapter[Any](function)  # type: ignore[arg-type]

    async def respond(request: Request) -> Response:
        try:
            body = await request.body()
            return JSONResponse(await run_in_threadpool(typed.validate_json, body, strict=True))
        except FewLabelError as error:
            return JSONResponse({"error": str(error)}, 409)
        except OSError as error:
            cause = f"Cannot write to {session.folder}: {error.strerror}."
            return JSONResponse({"error": cause}, 507)
        except (ValidationError, NoSuchImage) as error:
            return JSONResponse({"error": f"The request was not understood ({error})."}, 400)

    return Route(path, respond, methods=["POST"])
