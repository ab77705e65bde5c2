"""Repairing the markup of real feeds: XML that is not well-formed, and text that may be HTML."""

import re
import sys
from html.entities import html5

from lxml.html.defs import tags

from tamis.data.html_text import decode_html, fragment_text

_DAMAGE = re.compile(
    # A CDATA section is matched only so as to leave its content alone.
    r"<!\[CDATA\[.*?(?:\]\]>|\Z)"
    # Character references that are large enough to be surrogates, or beyond Unicode.
    r"|(?P<references>(?:&#(?:\d{5,}|x[\da-fA-F]{4,});)+)"
    # An ampersand that starts none of XML's own entities.
    r"|(?P<ampersand>&)(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)(?P<entity>\w{1,32};)?"
    # A "<" that starts no tag, as in "a<b</title>".
    r"|(?P<less_than><)(?![!?])(?=[^<>=]*+<)",
    re.S,
)
_MAX_CODE_POINT_DIGITS = 7
_REPLACEMENT_CHARACTER = "\ufffd"
_START_TAG = re.compile(r"<(?![/?]|![-\[\w])(?:([A-Za-z][\w:-]*+)((?:\s[^<>]*+)?/?)>)?")
_END_TAG = re.compile(r"</([A-Za-z][\w:-]*)")


def repair_xml(content: bytes) -> bytes:
    """Convert a feed to UTF-8, and repair the characters at which a parser drops text or fails."""
    text = re.sub(r"^<\?xml[^>]*>", "", decode_html(content).lstrip("\ufeff \t\r\n"))
    is_json = text.startswith("{")
    if not is_json:
        text = _DAMAGE.sub(_repair, text)
    return text.encode(errors="replace")


def html_text(fragment: str) -> str:
    """Return the text of an HTML fragment.

    Feeds also put plain text where HTML belongs, so `a<b` and `Vec<T>` are kept as text.
    """
    closed_tags = set(_END_TAG.findall(fragment))

    def escape_unless_tag(match: re.Match[str]) -> str:
        name = match[1] or ""
        attributes = match[2] or ""
        is_bare_html_tag = name.lower() in tags and not attributes.strip()
        is_tag = (
            is_bare_html_tag or name in closed_tags or "=" in attributes or attributes.endswith("/")
        )
        return match[0] if is_tag else "&lt;" + match[0][1:]

    return fragment_text(_START_TAG.sub(escape_unless_tag, fragment))


def _repair(match: re.Match[str]) -> str:
    if match["references"]:
        return _to_references(_decode_references(match["references"]))
    if match["entity"] in html5:
        return _to_references(html5[match["entity"]])
    if match["ampersand"]:
        return "&amp;" + match[0][1:]
    if match["less_than"]:
        return "&lt;"
    return match[0]


def _to_references(text: str) -> str:
    return "".join(f"&#{ord(character)};" for character in text)


def _decode_references(references: str) -> str:
    """Decode character references. Surrogate pairs are joined, and invalid ones are replaced."""
    characters = []
    for hex_prefix, digits in re.findall(r"&#(x?)0*(\w+);", references):
        is_short = len(digits) <= _MAX_CODE_POINT_DIGITS
        code = int(digits, 16 if hex_prefix else 10) if is_short else sys.maxunicode + 1
        characters.append(chr(code) if code <= sys.maxunicode else _REPLACEMENT_CHARACTER)
    return "".join(characters).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
