"""Repairing the markup of real feeds: XML with stray ampersands, and text that may be HTML."""

import re
from html.entities import html5

from lxml.html.defs import tags

from tamis.data.html_text import decode_html, fragment_text

# A CDATA section, which is left alone, or an ampersand that starts none of XML's own entities.
_STRAY_AMPERSAND = re.compile(
    r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)(\w{1,32};)?", re.S
)
_START_TAG = re.compile(r"<(?![/?]|![-\[\w])(?:([A-Za-z][\w:-]*+)((?:\s[^<>]*+)?/?)>)?")
_END_TAG = re.compile(r"</([A-Za-z][\w:-]*)")


def repair_xml(content: bytes) -> bytes:
    """Convert a feed to UTF-8, and escape the stray ampersands at which a parser drops text."""
    text = re.sub(r"^<\?xml[^>]*>", "", decode_html(content).lstrip("\ufeff \t\r\n"))
    is_json = text.startswith("{")
    if not is_json:
        text = _STRAY_AMPERSAND.sub(_escape_ampersand, text)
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


def _escape_ampersand(match: re.Match[str]) -> str:
    """Turn an HTML entity into character references, and any other ampersand into `&amp;`."""
    if match[0].startswith("<"):
        return match[0]
    if match[1] in html5:
        return "".join(f"&#{ord(character)};" for character in html5[match[1]])
    return "&amp;" + match[0][1:]
