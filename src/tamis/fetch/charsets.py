"""Applying the charset that a server names in its Content-Type header."""

import codecs
import re

_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_DECLARES_OTHER_CHARSET = re.compile(
    rb"(?i)<(?:\?xml|meta)\b[^<>]*(?:encoding|charset)\s*=\s*['\"]?+(?!utf-?8)"
)
_HEAD_BYTES = 2_048


def apply_header_charset(content: bytes, charset: str | None) -> bytes:
    """Convert `content` to UTF-8 with a byte order mark, if only the header tells its encoding.

    Many servers name the same charset whatever they serve. The header is therefore ignored if the
    content has a byte order mark, is valid UTF-8, or declares a charset other than UTF-8.
    """
    if not charset or content.startswith(_BOMS):
        return content
    if _DECLARES_OTHER_CHARSET.search(content[:_HEAD_BYTES]):
        return content
    try:
        content.decode()
    except UnicodeDecodeError:
        return _transcode(content, charset)
    return content


def _transcode(content: bytes, charset: str) -> bytes:
    try:
        # Browsers read Latin-1 as Windows-1252, which has quotes and dashes in its gaps.
        is_latin_1 = codecs.lookup(charset).name == "iso8859-1"
        return content.decode("cp1252" if is_latin_1 else charset).encode("utf-8-sig")
    except (LookupError, ValueError):
        return content
