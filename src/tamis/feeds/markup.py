"""The markup of feeds as it is really written: XML with stray ampersands, and doubtful HTML."""

import re
from html.entities import html5

from lxml.html.defs import tags

from tamis.data.html_text import decode_html, fragment_text

_AMPERSAND = re.compile(
    r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)(\w{1,32};)?", re.S
)
_OPENING = re.compile(r"<(?![/?]|![-\[\w])(?:([A-Za-z][\w:-]*+)((?:\s[^<>]*+)?/?)>)?")
_CLOSING = re.compile(r"</([A-Za-z][\w:-]*)")


def as_xml(content: bytes) -> bytes:
    """In UTF-8. The ampersands that XML forbids, and at which a parser drops text, are escaped."""
    text = re.sub(r"^<\?xml[^>]*>", "", decode_html(content).lstrip("\ufeff \t\r\n"))
    if not text.startswith("{"):
        text = _AMPERSAND.sub(_escaped, text)
    return text.encode(errors="replace")


def html_text(fragment: str) -> str:
    """Feeds also put plain text where HTML belongs, so `a<b` and `Vec<T>` are kept as text."""
    closed = set(_CLOSING.findall(fragment))

    def checked(found: re.Match[str]) -> str:
        name, rest = found[1] or "", found[2] or ""
        bare = name.lower() in tags and not rest.strip()
        is_tag = bare or name in closed or "=" in rest or rest.endswith("/")
        return found[0] if is_tag else "&lt;" + found[0][1:]

    return fragment_text(_OPENING.sub(checked, fragment))


def _escaped(found: re.Match[str]) -> str:
    if found[0][0] == "<":
        return found[0]
    if found[1] in html5:
        return "".join(f"&#{ord(character)};" for character in html5[found[1]])
    return "&amp;" + found[0][1:]
