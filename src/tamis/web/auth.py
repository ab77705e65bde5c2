"""Authentication, and the middleware that guards every request.

On loopback, annotators just state their name. On other hosts, each needs a link with a token.
"""

from dataclasses import dataclass
from urllib.parse import unquote

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tamis.errors import TamisError, quoted
from tamis.project import people
from tamis.project.session import Session
from tamis.serve.security import SECURITY_HEADERS, cross_site_error
from tamis.web.messages import PageResponse

_MAX_UPLOAD_BYTES = 2_000_000_000
_MAX_BODY_BYTES = 1_000_000
_MAX_NAME_LENGTH = 60


@dataclass(frozen=True)
class Annotator:
    """The person who sent a request."""

    name: str
    is_owner: bool
    """Whether they may invite and remove others, and undo their actions."""


def validate_name(name: str) -> str:
    """Return an annotator's name with single spaces, or raise an error if it is unusable."""
    name = " ".join(name.split())
    if not (0 < len(name) <= _MAX_NAME_LENGTH and name.isprintable()):
        raise TamisError(
            f"{quoted([name])} cannot name a person. Give 1 to {_MAX_NAME_LENGTH} letters."
        )
    return name


def issue_token(session: Session, name: str, *, owner: bool = False) -> str:
    """Return a new token for an annotator. Their earlier ones keep working."""
    token = people.create_token()
    with session.write_transaction():
        people.add_link(session.project, validate_name(name), token, owner=owner)
    return token


def annotator_from_token(session: Session, headers: Headers) -> Annotator:
    """Identify the annotator by the request's bearer token, or answer 401."""
    token = headers.get("authorization", "").removeprefix("Bearer ")
    with session.quick_read() as project:
        link = people.find_link(project, token)
        is_valid = link is not None and not people.is_removed(project, link[0])
    if link is None or not is_valid:
        raise HTTPException(401, "This link is not valid. Ask whoever runs the project for yours.")
    return Annotator(*link)


def annotator_from_header(default_name: str, headers: Headers) -> Annotator:
    """Identify a local annotator by the name in the Tamis-Person header."""
    name = unquote(headers.get("tamis-person", "")) or default_name
    return Annotator(validate_name(name), is_owner=True)


class SecurityMiddleware:
    """Refuses cross-site and oversized requests, and adds security headers to every response."""

    def __init__(self, app: ASGIApp, *, local: bool) -> None:
        self._app = app
        self._local = local

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        app = self._app
        if refusal := self._check_request(scope):
            status, message = refusal
            app = PageResponse({"error": message}, status)
        await app(scope, receive, send_with_headers)

    def _check_request(self, scope: Scope) -> tuple[int, str] | None:
        """Return the status and the message with which to refuse a request, if it is refused."""
        headers = Headers(scope=scope)
        if error := cross_site_error(headers.get("host", ""), headers.get("origin"), self._local):
            return 403, error
        if not scope["path"].startswith("/api/"):
            return None
        # This prevents cross-site request forgery: forms, images and links cannot send a custom
        # header, and browsers do not let another site's script send one.
        if "tamis-person" not in headers:
            return 403, "Requests need the header Tamis-Person. Use the app's own pages."
        if "transfer-encoding" in headers:
            return 411, "Requests need a Content-Length."
        max_bytes = _MAX_UPLOAD_BYTES if scope["path"] == "/api/upload" else _MAX_BODY_BYTES
        if int(headers.get("content-length", 0)) > max_bytes:
            return 413, f"That is over the limit of {max_bytes // 10**6:,} MB. Send less at a time."
        return None
