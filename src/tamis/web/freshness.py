"""The headers by which a page knows which project, and which version of it, an answer is about."""

import secrets
from contextlib import suppress

from fastapi import HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tamis.project.connection import StorageError
from tamis.web.state import AppState, CurrentState


class FreshnessMiddleware:
    """Adds `Tamis-Project`, `Tamis-Version` and `Tamis-Run` to the API's successful answers.

    An answer reflects at least its version. For a GET that is the version before the request, and
    for a write the version after it. Versions are comparable only within one run of the server.
    """

    def __init__(self, app: ASGIApp, app_state: AppState) -> None:
        self._app = app
        self._app_state = app_state
        self._run_id = secrets.token_hex(8)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope["path"].startswith("/api/"):
            await self._app(scope, receive, send)
            return
        before = await run_in_threadpool(self._headers) if scope["method"] == "GET" else None

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] < 400:
                headers = before or await run_in_threadpool(self._headers)
                MutableHeaders(scope=message).update(headers)
            await send(message)

        await self._app(scope, receive, send_with_headers)

    def _headers(self) -> dict[str, str]:
        headers = {"Tamis-Run": self._run_id}
        project_id = self._app_state.project_id()
        if project_id is not None:
            headers["Tamis-Project"] = project_id
            # The route reports a file that cannot be read.
            with suppress(StorageError):
                headers["Tamis-Version"] = str(self._app_state.version())
        return headers


async def require_same_project(app: CurrentState, request: Request) -> None:
    """Refuse a request that was made for another project, as after a restart on the same port."""
    expected = request.headers.get("tamis-project")
    if expected and expected != app.project_id():
        raise HTTPException(412, "The server no longer has this project open.")
