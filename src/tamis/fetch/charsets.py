"""The charset that a server names in its Content-Type header."""

import codecs
import re

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_DECLARED = re.compile(rb"(?i)<(?:\?xml|meta)\b[^<>]*(?:encoding|charset)\s*=\s*['\"]?+(?!utf-?8)")
_HEAD_BYTES = 2_048


def self_described(content: bytes, charset: str | None) -> bytes:
    """In UTF-8 with a byte order mark, if only the header tells how `content` is encoded.

    Many servers name one charset whatever they serve. So it yields to a byte order mark, to bytes
    that are valid UTF-8, and to another charset that the document declares.
    """
    if not charset or content.startswith(_MARKS) or _DECLARED.search(content[:_HEAD_BYTES]):
        return content
    try:
        content.decode()
    except UnicodeDecodeError:
        return _recoded(content, charset)
    return content


def _recoded(content: bytes, charset: str) -> bytes:
    try:
        # Browsers read Latin-1 as Windows-1252, which has quotes and dashes in its gaps.
        is_latin = codecs.lookup(charset).name == "iso8859-1"
        return content.decode("cp1252" if is_latin else charset).encode("utf-8-sig")
    except (LookupError, ValueError):
        return content
