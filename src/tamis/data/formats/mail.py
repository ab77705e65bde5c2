"""One e-mail, as mail programs save it: its subject and body, without attachments."""

import email
import re
from collections.abc import Iterator
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from pathlib import Path
from typing import cast

import polars as pl

from tamis.data.formats.sample import Sample
from tamis.data.limits import LARGEST_DOCUMENT
from tamis.data.source import Source
from tamis.errors import TamisError

_HEADERS = re.compile(r"(?:From \S+ .*\n)?((?:[!-9;-~]+:.*\n(?:[ \t].*\n)*)+)(?:\n|$)")
_NEXT_MESSAGE = re.compile(r"\n\nFrom \S+ .*\n[\w-]+: ")
_MIME_HEADER = re.compile(r"^(?:mime-version|content-transfer-encoding):", re.I | re.M)


def is_mime(text: str) -> bool:
    """Whether `text` is one message, whose body may be encoded."""
    found = _HEADERS.match(text)
    if found is None or not _MIME_HEADER.search(found[1]):
        return False
    return not (text.startswith("From ") and _NEXT_MESSAGE.search(text))


def is_mail(sample: Sample) -> bool:
    return is_mime(sample.start)


def read_mail(source: Source) -> Iterator[pl.DataFrame]:
    name = Path(source.name).name.encode(errors="replace").decode()
    yield pl.DataFrame({"file": [name], "text": [mail_text(source)]})


def mail_text(source: Source) -> str:
    with source.open(LARGEST_DOCUMENT) as file:
        content = source.whole(file).removeprefix(b"\xef\xbb\xbf").lstrip()
    try:
        # The default policy is slower, and raises on the malformed headers that real mail has.
        return _whole_text(email.message_from_bytes(content))
    except RecursionError:
        raise TamisError(f"{source.name} has parts nested too deeply. Leave it out.") from None


def _whole_text(message: Message) -> str:
    text = "\n".join(filter(None, [_subject(message), _body(message)]))
    return text.encode(errors="replace").decode()


def _subject(message: Message) -> str:
    subject = message.get("Subject", "")
    with suppress(HeaderParseError):
        words = decode_header(subject)
        subject = "".join(w if isinstance(w, str) else _decoded(w, name) for w, name in words)
    return " ".join(str(subject).split())


def _body(part: Message) -> str:
    if part.get_content_disposition() == "attachment":
        return ""
    kind = part.get_content_type()
    if part.is_multipart():
        parts = cast(list[Message], part.get_payload())
        if kind == "multipart/alternative":
            # Each says the same, and the plainest comes first.
            return next(filter(None, map(_body, parts)), "")
        return "\n".join(
            filter(None, map(_whole_text if kind == "message/rfc822" else _body, parts))
        )
    # A multipart message whose boundaries were lost is plain text.
    if kind not in ("text/plain", "text/html") and not kind.startswith("multipart/"):
        return ""
    text = _decoded(cast(bytes, part.get_payload(decode=True)), part.get_content_charset())
    if kind == "text/html":
        from tamis.data.html_text import fragment_text

        return fragment_text(text)
    return text.replace("\r\n", "\n").strip()


def _decoded(content: bytes, charset: str | None) -> str:
    """Senders often name no charset, or one that the bytes are not in."""
    with suppress(LookupError, ValueError):
        return content.decode(charset or "utf-8")
    from tamis.data.html_text import decode_html

    return decode_html(content)
