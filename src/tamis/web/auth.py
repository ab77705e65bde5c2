"""Who may ask what. On loopback that is any page of this app; beyond it, only a person's link."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tamis.errors import TamisError, quoted
from tamis.project.session import Session
from tamis.serve.security import STRICT_HEADERS, foreign

MOST_UPLOADED_BYTES = 2_000_000_000
_MOST_BYTES, _LONGEST_NAME = 1_000_000, 60


@dataclass(frozen=True)
class Person:
    name: str
    owner: bool
    """Whether they may give others a link."""


def validate_name(name: str) -> str:
    name = " ".join(name.split())
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise TamisError(
            f"{quoted([name])} cannot name a person. Give 1 to {_LONGEST_NAME} letters."
        )
    return name


def issue_token(session: Session, name: str, *, owner: bool = False) -> str:
    """It takes the place of the person's last one. The project keeps only its hash."""
    token = secrets.token_urlsafe(24)
    with session.write_transaction():
        entry = validate_name(name), _hashed(token), owner
        session.project.database.execute("REPLACE INTO tokens VALUES (?, ?, ?)", entry)
    return token


def person_by_token(session: Session, headers: Headers) -> Person:
    token = headers.get("authorization", "").removeprefix("Bearer ")
    with session.read_transaction():
        query = "SELECT person, owner FROM tokens WHERE hash = ?"
        found = session.project.database.execute(query, [_hashed(token)]).fetchone()
    if found is None:
        raise HTTPException(401, "This link is not valid. Ask whoever runs the project for yours.")
    return Person(found[0], bool(found[1]))


def person_by_name(usual: str, headers: Headers) -> Person:
    return Person(validate_name(unquote(headers.get("tamis-person", "")) or usual), True)


class Guard:
    """Refuses other sites' requests and oversized ones, and gives every answer a strict policy."""

    def __init__(self, app: ASGIApp, *, local: bool) -> None:
        self._app, self._local = app, local

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def strictly(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(STRICT_HEADERS)
            await send(message)

        app: Any = self._app
        if refusal := self._refusal(scope):
            app = JSONResponse({"error": refusal[1]}, refusal[0])
        await app(scope, receive, strictly)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        if refusal := foreign(headers.get("host", ""), headers.get("origin"), self._local):
            return 403, refusal
        if not scope["path"].startswith("/api/"):
            return None
        # No form, image or link can send this header, and no other site's script may.
        if "tamis-person" not in headers:
            return 403, "Requests need the header Tamis-Person. Use the app's own pages."
        if "transfer-encoding" in headers:
            return 411, "Requests need a Content-Length."
        most = MOST_UPLOADED_BYTES if scope["path"] == "/api/upload" else _MOST_BYTES
        if int(headers.get("content-length", 0)) > most:
            return 413, f"That is over the limit of {most // 10**6:,} MB. Send less at a time."
        return None


def _hashed(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
