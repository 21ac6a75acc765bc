"""The page's addresses. Each turns a request into one call on the session."""

import tempfile
from collections.abc import Callable, Mapping
from importlib.resources import files
from pathlib import Path

import numpy as np
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from twoview.aliases import Json
from twoview.data.labels import Class
from twoview.data.writing import write_columns
from twoview.errors import InputError, choose
from twoview.messages import VERBOSE
from twoview.page.background import Background
from twoview.page.guard import Guard
from twoview.run.editing import ConflictError

PAGE_SIZE, AHEAD = 48, 12
THUMBNAIL, LARGEST_SIDE = 256, 2048
LONGEST_TEXTS = 400, 100_000  # In a grid, and alone
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


class Api:
    """`given` is a request's JSON, or its query."""

    def __init__(self, background: Background) -> None:
        self.background, self.session = background, background.session

    def _known(self, name: str) -> Json:
        state, row = self.session.state, self.session.row(name)
        guesses = [(str(label), chance) for label, chance in self.session.guess(name)]
        return {
            "id": name,
            "label": state.label(row),
            "check": state.hidden(row),
            "guesses": guesses,
        }

    def _shown(self, name: str, whole: bool) -> Json:
        try:
            # A picture has an address of its own, so here it is enough to know that there is one.
            sample = self.session.item(name, 1000 if whole else 100)
        except InputError as error:
            return self._known(name) | {"text": str(error)}
        longest = LONGEST_TEXTS[whole]
        return self._known(name) | {
            "text": sample.text[:longest] + "…" * (len(sample.text) > longest),
            "cells": [
                (column, cell[:longest]) for column, cell in sample.cells[: None if whole else 8]
            ],
            "lines": [] if sample.lines is None else sample.lines.astype(float).round(2).tolist(),
            "names": sample.names,
            "picture": sample.picture is not None,
            "sound": self.session.plays,
        }

    def state(self, given: Json) -> Json:
        session, background = self.session, self.background
        labels, checks = session.refresh().data.labels, session.checks()
        accuracy, change = background.accuracy, session.change
        waiting = [name for name, label in checks.items() if not label]
        queue = [*filter(session.is_open, background.queue)]
        return {
            "pooled": session.sizes[0],
            "items": session.sizes[1],
            "numbers": labels.classes is None if labels else session.state.kept.target == "numbers",
            "target": session.state.kept.target,
            "counts": [*session.counts().items()],
            "queue": queue[:AHEAD],
            "exhausted": not background.queue,
            "checks": {"drawn": len(checks), "waiting": waiting},
            "known": [*map(self._known, {*given.get("ids", ()), *queue[:AHEAD]})],
            "change": change and change._asdict(),
            "accuracy": accuracy and vars(accuracy),
            "relearning": background.relearned != background.digest,
            "assessing": background.assessed != background.digest,
            "problem": background.problem,
        }

    def items(self, given: Json) -> Json:
        return {"items": [self._shown(name, True) for name in given["ids"][:PAGE_SIZE]]}

    def _changed(self, given: Json) -> Json:
        self.background.wake()
        return self.state(given)

    def label(self, given: Json) -> Json:
        self.session.label({given["id"]: given["label"]}, {given["id"]: given["was"]})
        return self._changed(given)

    def skip(self, given: Json) -> Json:
        self.session.skip(given["id"])
        return self._changed(given)

    def rename(self, given: Json) -> Json:
        self.session.rename(given["old"], given["new"])
        return self._changed(given)

    def undo(self, given: Json) -> Json:
        undone = self.session.undo()
        return self._changed({"ids": [*given.get("ids", ()), *undone[:1]]}) | {"undone": undone[:2]}

    def draw(self, given: Json) -> Json:
        self.session.draw_checks()
        return self._changed(given)

    def topics(self, given: Json) -> Json:
        return {
            "topics": [
                {"size": topic.size, "words": topic.words}
                | {"items": [self._shown(name, False) for name in topic.examples[:4]]}
                for topic in self.session.topics
            ]
        }

    def grid(self, given: Json) -> Json:
        session, name, likelier = self.session, str(given.get("name", "")), dict[str, Class]()
        lists: dict[str, Callable[[], list[str]]] = {
            "topic": lambda: session.topics[int(name)].examples,
            "search": lambda: session.search(name),
            "alike": lambda: session.alike(name),
            "class": lambda: session.predicted_as(name),
            "surest": lambda: session.predicted_as(name)[::-1],
            "unsure": session.unsure,
            "labelled": session.labelled,
            "suspects": lambda: [*likelier],
        }
        likelier |= session.suspects() if given["list"] == "suspects" else {}
        ids, seen = choose("list", given["list"], lists)(), {*given.get("seen", ())}
        page = [name for name in ids if name not in seen][: PAGE_SIZE + 1]
        items = [self._shown(one, False) | {"likelier": str(likelier.get(one, ""))} for one in page]
        return {"count": len(ids), "items": items[:PAGE_SIZE], "more": len(page) > PAGE_SIZE}

    def picture(self, given: Json) -> Response:
        from imagecodecs import png_encode

        side = int(np.clip(int(given.get("side", THUMBNAIL)), 1, LARGEST_SIDE))
        if (picture := self.session.item(given["id"], side).picture) is None:
            raise InputError("This item has no picture.")
        content = png_encode(np.ascontiguousarray(picture), level=1)
        return Response(bytes(content), media_type="image/png")

    def sound(self, given: Json) -> Response:
        return Response(self.session.sound(given["id"]), media_type="audio/mpeg")

    def predictions(self, given: Json) -> Response:
        return _table(self.session.predictions())

    def labels(self, given: Json) -> Response:
        return _table(self.session.labels())


def _table(columns: Mapping[str, object]) -> Response:
    with tempfile.TemporaryDirectory() as folder:
        write_columns(path := Path(folder, "table.csv"), columns)
        return Response(path.read_bytes(), media_type="text/csv")


def _route(work: Callable[[Json], Json | Response], method: str) -> Route:
    async def endpoint(request: Request) -> Response:
        VERBOSE.set(False)
        try:
            given = await request.json() if method == "POST" else dict(request.query_params)
            found = await run_in_threadpool(work, given)
        except (InputError, OSError) as error:
            return JSONResponse({"error": str(error)}, 409 if type(error) is ConflictError else 400)
        except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
            return JSONResponse({"error": f"The request failed: {error!r}"}, 400)
        return found if isinstance(found, Response) else JSONResponse(found)

    return Route(f"/{work.__name__}", endpoint, methods=[method])


def _static() -> list[Route]:
    """Read once, so that no request names a file."""
    return [
        Route(
            "/" + file.name.removesuffix("index.html"),
            Response(file.read_bytes(), media_type=_TYPES[Path(file.name).suffix]),
            methods=["GET"],
        )
        for file in files(__package__).joinpath("static").iterdir()
        if Path(file.name).suffix in _TYPES
    ]


def application(background: Background, secret: str) -> ASGIApp:
    api = Api(background)
    posts = api.state, api.items, api.label, api.skip, api.rename, api.undo, api.draw, api.topics
    routes = [
        *_static(),
        *(_route(work, "POST") for work in (*posts, api.grid)),
        *(_route(work, "GET") for work in (api.picture, api.sound, api.predictions, api.labels)),
    ]
    return Guard(Starlette(routes=[Mount(f"/{secret}", routes=routes)]), secret)
