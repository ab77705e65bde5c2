"""Extract plain text from HTML: from a fragment, a title, or the article in a web page."""

import html
import logging
import re
import warnings
from typing import NamedTuple

import chardet
import lxml.html
from lxml import etree

_INLINE_TAG = re.compile(r"</?(?:a|b|i|u|em|strong|code|span|su[bp]|br|p|img)(?:\s[^<>]*)?/?>")
_BLOCK_TAG_START = re.compile(
    r"<(?=/?(?:p|br|div|li|h\d|t[dhr]|blockquote|pre|fig|d[dt])\w*[\s/>])", re.I
)
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Article(NamedTuple):
    """The main content of a web page."""

    title: str
    text: str

    @property
    def full_text(self) -> str:
        """The title and the text, without repeating a title that the text starts with."""
        return self.text if self.text.startswith(self.title) else f"{self.title}\n{self.text}"


def decode_html(content: bytes) -> str:
    """Decode a document in the encoding that it declares, unless its bytes contradict that."""
    # ASCII with a plus sign in base64 would be mistaken for UTF-7, which the web does not allow.
    detection = chardet.detect(
        content, max_bytes=len(content) + 1, prefer_superset=True, exclude_encodings=["utf-7"]
    )
    return content.decode(detection["encoding"] or "utf-8", "replace")


def one_line(text: str) -> str:
    """Collapse white space to single spaces, and remove control characters."""
    line = " ".join(text.split())
    return line if line.isprintable() else _UNPRINTABLE.sub("", line)


def title_text(title: str) -> str:
    """Return the plain text of a title that may or may not be HTML.

    Feeds do not say reliably which it is, and `Vec<T>` must survive in a plain title.
    """
    is_html = "</" in title or "/>" in title
    return one_line(html.unescape(_INLINE_TAG.sub("", title) if is_html else title))


def fragment_text(fragment: str) -> str:
    """Return the text of a fragment of HTML on one line, without scripts and styles."""
    if "<" not in fragment:
        return one_line(html.unescape(fragment))
    # A space before each block tag keeps the words of neighbouring blocks apart.
    page = "<body>" + _BLOCK_TAG_START.sub(" <", fragment)
    body = etree.fromstring(page.encode(errors="replace"), lxml.html.HTMLParser(encoding="utf-8"))
    etree.strip_elements(body, "script", "style", with_tail=False)
    return one_line(etree.tostring(body, method="text", encoding="unicode"))


def extract_article(page: bytes) -> Article:
    """Return a page's article, without menus, adverts and comments. It may be empty."""
    # trafilatura tries an import that makes urllib3 warn.
    with warnings.catch_warnings(action="ignore"):
        import trafilatura

    logging.getLogger("trafilatura").setLevel(logging.CRITICAL)
    tree = trafilatura.load_html(decode_html(page))
    if tree is None:
        return Article("", "")
    title = trafilatura.metadata.extract_title(tree) or ""
    text = trafilatura.extract(tree, include_comments=False, fast=True) or ""
    return Article(one_line(title), _UNPRINTABLE.sub("", text))
