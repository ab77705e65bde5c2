"""Read one e-mail, as mail programs save it: its subject and body, without attachments."""

import codecs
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

from tamis.data.cells import replace_surrogates
from tamis.data.formats.sample import Sample
from tamis.data.source import Source
from tamis.errors import TamisError

# A block of header lines, perhaps after the "From " line of the mbox format.
_HEADER_BLOCK = re.compile(r"(?:From \S+ .*\n)?((?:[!-9;-~]+:.*\n(?:[ \t].*\n)*)+)(?:\n|$)")
_NEXT_MBOX_MESSAGE = re.compile(r"\n\nFrom \S+ .*\n[\w-]+: ")
_MIME_HEADER = re.compile(r"^(?:mime-version|content-transfer-encoding):", re.I | re.M)


def is_mime(text: str) -> bool:
    """Return whether a text is one MIME message, whose body may be encoded."""
    headers = _HEADER_BLOCK.match(text)
    if headers is None or not _MIME_HEADER.search(headers[1]):
        return False
    is_mailbox = text.startswith("From ") and _NEXT_MBOX_MESSAGE.search(text)
    return not is_mailbox


def is_mail(sample: Sample) -> bool:
    """Return whether a file is one MIME message."""
    return is_mime(sample.text)


def read_mail(source: Source) -> Iterator[pl.DataFrame]:
    """Read a message as a table of one row."""
    name = replace_surrogates(Path(source.name).name)
    yield pl.DataFrame({"file": [name], "text": [extract_text(source)]})


def extract_text(source: Source) -> str:
    """Return a message's subject and body."""
    content = source.read_bytes().removeprefix(codecs.BOM_UTF8).lstrip()
    try:
        # `email.policy.default` is slower, and raises on the malformed headers of real mail.
        return _message_text(email.message_from_bytes(content))
    except RecursionError:
        raise TamisError(f"{source.name} has parts nested too deeply. Leave it out.") from None


def _message_text(message: Message) -> str:
    parts = [_subject_text(message), _body_text(message)]
    return replace_surrogates("\n".join(filter(None, parts)))


def _subject_text(message: Message) -> str:
    subject = message.get("Subject", "")
    with suppress(HeaderParseError):
        subject = "".join(
            part if isinstance(part, str) else _decode(part, charset)
            for part, charset in decode_header(subject)
        )
    return " ".join(str(subject).split())


def _body_text(part: Message) -> str:
    if part.get_content_disposition() == "attachment":
        return ""
    content_type = part.get_content_type()
    if part.is_multipart():
        children = cast(list[Message], part.get_payload())
        if content_type == "multipart/alternative":
            # The alternatives say the same, and the plainest comes first.
            return next(filter(None, map(_body_text, children)), "")
        extract = _message_text if content_type == "message/rfc822" else _body_text
        return "\n".join(filter(None, map(extract, children)))
    # A multipart message whose boundaries were lost is treated as plain text.
    is_text = content_type in ("text/plain", "text/html") or content_type.startswith("multipart/")
    if not is_text:
        return ""
    text = _decode(cast(bytes, part.get_payload(decode=True)), part.get_content_charset())
    if content_type == "text/html":
        from tamis.data.html_text import fragment_text

        return fragment_text(text)
    return text.replace("\r\n", "\n").strip()


def _decode(content: bytes, charset: str | None) -> str:
    """Decode in the declared charset, or else detect one: it is often missing or wrong."""
    with suppress(LookupError, ValueError):
        return content.decode(charset or "utf-8")
    from tamis.data.html_text import decode_html

    return decode_html(content)
