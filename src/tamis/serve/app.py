"""The app of `serve`: plain ASGI, since a framework's routing costs more than a prediction."""

import asyncio
import secrets
import time
from collections import Counter
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import prometheus_client as prometheus
import pydantic_core
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from tamis.api.explain import explain
from tamis.data.cells import value_as_text
from tamis.data.column_names import look_up
from tamis.errors import TamisError, shortened
from tamis.model.classifier import to_classifier
from tamis.serve import schemas
from tamis.serve.live_model import Columns, Loaded, ModelWatcher
from tamis.serve.security import STRICT_HEADERS, foreign

MOST_EXPLAINED, _USUAL_TERMS = 100, 10
_JSON, _HERE = "application/json", Path(__file__).parent
_FILES = {
    "/": ("static/index.html", "text/html; charset=utf-8"),
    "/try.js": ("static/try.js", "text/javascript"),
    "/dom.js": ("static/dom.js", "text/javascript"),
    "/style.css": ("static/style.css", "text/css"),
    "/icon.svg": ("static/icon.svg", "image/svg+xml"),
}
_OPEN = (*_FILES, "/health", "/openapi.json")
_METHODS = dict.fromkeys((*_OPEN, "/model", "/metrics"), "GET")
_METHODS |= {"/predict": "POST", "/explain": "POST"}
_FOR_PAGES = [(name.lower().encode(), value.encode()) for name, value in STRICT_HEADERS.items()]
_FOR_DATA = [(b"x-content-type-options", b"nosniff")]
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


@dataclass(frozen=True)
class Limits:
    body: int
    batch: int


class PredictionApp:
    def __init__(
        self, served: ModelWatcher, limits: Limits, token: str | None, *, local: bool
    ) -> None:
        self._served, self._limits, self._local = served, limits, local
        self._token = token and f"Bearer {token}".encode()
        self._metrics = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self._seconds = prometheus.Histogram(
            "tamis_request_seconds",
            "Time to answer",
            ["path", "status"],
            registry=registry,
            buckets=_SECONDS,
        )
        self._answers = prometheus.Counter(
            "tamis_predictions", "Predictions by class", ["label"], registry=registry
        )
        for name, text, value in (
            ("loaded_timestamp_seconds", "When the model was loaded", lambda: served.model.time),
            ("reloads", "How often a new file has been loaded", lambda: served.reloads),
            ("stale", "1 if the latest file could not be loaded", lambda: bool(served.trouble)),
        ):
            prometheus.Gauge(f"tamis_model_{name}", text, registry=registry).set_function(value)
        self._uncounted = Counter[Any]()
        self._timers: dict[tuple[str, int], Any] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, path, status, kind = time.perf_counter(), scope["path"], 200, _JSON
        headers = _FOR_PAGES if path in _FILES else _FOR_DATA
        try:
            body, kind = await self._answer(scope, receive)
        except TamisError as error:
            status, body = 422, _error(str(error))
        except HTTPException as error:
            status, body, more = error.status_code, _error(error.detail), error.headers or {}
            headers = [*headers, *((name.encode(), value.encode()) for name, value in more.items())]
        about = (b"content-type", kind.encode()), (b"content-length", b"%d" % len(body))
        await send({"type": "http.response.start", "status": status, "headers": [*about, *headers]})
        await send({"type": "http.response.body", "body": body})
        if (key := (path if path in _METHODS else "other", status)) not in self._timers:
            self._timers[key] = self._seconds.labels(*key)
        self._timers[key].observe(time.perf_counter() - start)

    async def _answer(self, scope: Scope, receive: Receive) -> tuple[bytes, str]:
        path, headers, model = scope["path"], dict(scope["headers"]), self._served.model
        origin = headers[b"origin"].decode("latin-1") if b"origin" in headers else None
        if refusal := foreign(headers.get(b"host", b"").decode("latin-1"), origin, self._local):
            raise HTTPException(403, refusal)
        if (method := _METHODS.get(path)) is None:
            raise HTTPException(404, "There is no such path. See /openapi.json.")
        if scope["method"] != method and (scope["method"], method) != ("HEAD", "GET"):
            raise HTTPException(405, f"{path} takes {method}.", {"allow": method})
        given = headers.get(b"authorization", b"")
        if self._token and path not in _OPEN and not secrets.compare_digest(given, self._token):
            raise HTTPException(
                401, "Send the header Authorization: Bearer TOKEN.", {"www-authenticate": "Bearer"}
            )
        if method == "GET":
            return self._got(path, model)
        body = await self._body(int(headers.get(b"content-length", 0)), receive)
        most = self._limits.batch if path == "/predict" else min(self._limits.batch, MOST_EXPLAINED)
        asked = _asked(body, most)
        columns = _columns(asked.texts, model)
        if path == "/explain":
            found = await asyncio.to_thread(_explained, model, columns, asked.top)
            return pydantic_core.to_json(found), _JSON
        answers = await self._served.answers(model, columns, len(body), asked.top)
        for label in (one["prediction"] for one in answers):
            self._uncounted.update(label if isinstance(label, list) else [label])
        return pydantic_core.to_json({"predictions": answers}), _JSON

    async def _body(self, announced: int, receive: Receive) -> bytes:
        """One that is too large is refused before it is read, or else as soon as that shows."""
        parts, size, more = list[bytes](), 0, True
        while max(size, announced) <= self._limits.body:
            if not more:
                return b"".join(parts)
            message = await receive()
            parts.append(message.get("body", b""))
            size, more = size + len(parts[-1]), message.get("more_body", False)
        raise HTTPException(
            413, f"The body is over the limit of {self._limits.body:,} bytes. Send less at a time."
        )

    def _got(self, path: str, model: Loaded) -> tuple[bytes, str]:
        if path in _FILES:
            return (_HERE / _FILES[path][0]).read_bytes(), _FILES[path][1]
        if path == "/metrics":
            for label, count in self._uncounted.items():
                self._answers.labels(label).inc(count)
            self._uncounted.clear()
            return prometheus.generate_latest(self._metrics), prometheus.CONTENT_TYPE_PLAIN_0_0_4
        found: Any = schemas.Health(status="ok", loaded=model.time, warning=self._served.trouble)
        if path == "/openapi.json":
            found = schemas.description(version("tamis"), tokens=bool(self._token))
        elif path == "/model":
            found = schemas.About(
                classes=model.classifier.classes.tolist(),
                fields={field.column: field.kind for field in model.classifier.fields},
                calibrated=model.classifier.calibrated,
                max_body=self._limits.body,
                max_batch=self._limits.batch,
                max_explained=MOST_EXPLAINED,
            )
        return pydantic_core.to_json(found), _JSON


def _error(message: str) -> bytes:
    return pydantic_core.to_json({"error": shortened(message, 1_000)})


def _asked(body: bytes, most: int) -> schemas.Texts:
    try:
        # The texts are counted before they are checked, since each wrong one would get an error.
        given = pydantic_core.from_json(body, allow_inf_nan=False, cache_strings=False)
        texts = given.get("texts") if isinstance(given, dict) else None
        if isinstance(texts, list) and len(texts) > most:
            raise HTTPException(
                413, f"{len(texts):,} texts are over the limit of {most:,}. Send fewer at a time."
            )
        return schemas.Texts.model_validate(given)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        cause = f"{'.'.join(map(str, first['loc'][:2])) or 'body'}: {first['msg']}"
    except ValueError as error:
        cause = f"The body is not JSON ({error})"
    raise TamisError(f'{cause}. Send {{"texts": ["..."]}}.')


def _columns(texts: list[Any], model: Loaded) -> Columns:
    if not model.texts and any(isinstance(one, str) for one in texts):
        raise TamisError(f"The model reads no text. Send objects with {', '.join(model.columns)}.")
    columns: Columns = {name: [] for name in model.columns}
    for one in texts:
        if isinstance(one, str):
            cells = [one if name in model.texts else "" for name in columns]
        elif any(names := [look_up(one, name) for name in columns]) or not one:
            cells = [value_as_text(one.get(name)) or "" for name in names]
        else:
            raise TamisError(f"An object has none of the model's columns: {', '.join(columns)}.")
        for column, cell in zip(columns.values(), cells, strict=True):
            column.append(cell)
    return columns


def _explained(model: Loaded, columns: Columns, top: int) -> dict[str, Any]:
    explanations = []
    for cells in zip(*columns.values(), strict=True):
        row = dict(zip(columns, cells, strict=True))
        found = explain(
            to_classifier(model.classifier), fields=row, top=top or _USUAL_TERMS
        ).to_dict()
        explanations.append({key: found[key] for key in schemas.Explanation.model_fields})
    return {"explanations": explanations}
