"""Plain text from what the web serves: a fragment of HTML, a title, or the article in a page."""

import html
import logging
import re
import warnings
from typing import NamedTuple

import chardet
import lxml.html
from lxml import etree

_INLINE = re.compile(r"</?(?:a|b|i|u|em|strong|code|span|su[bp]|br|p|img)(?:\s[^<>]*)?/?>")
_BLOCK = re.compile(r"<(?=/?(?:p|br|div|li|h\d|t[dhr]|blockquote|pre|fig|d[dt])\w*[\s/>])", re.I)
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Article(NamedTuple):
    title: str
    text: str

    @property
    def full_text(self) -> str:
        return self.text if self.text.startswith(self.title) else f"{self.title}\n{self.text}"


def decode_html(content: bytes) -> str:
    """chardet goes by the document's own declaration, unless the bytes say otherwise."""
    # ASCII with a plus sign in base64 would be taken for UTF-7, which the web does not allow.
    found = chardet.detect(
        content, max_bytes=len(content) + 1, prefer_superset=True, exclude_encodings=["utf-7"]
    )
    return content.decode(found["encoding"] or "utf-8", "replace")


def one_line(text: str) -> str:
    line = " ".join(text.split())
    return line if line.isprintable() else _UNPRINTABLE.sub("", line)


def title_text(title: str) -> str:
    """Feeds do not say reliably whether a title is HTML, and `Vec<T>` must survive if it is not."""
    marked = "</" in title or "/>" in title
    return one_line(html.unescape(_INLINE.sub("", title) if marked else title))


def fragment_text(fragment: str) -> str:
    if "<" not in fragment:
        return one_line(html.unescape(fragment))
    page = "<body>" + _BLOCK.sub(" <", fragment)
    body = etree.fromstring(page.encode(errors="replace"), lxml.html.HTMLParser(encoding="utf-8"))
    etree.strip_elements(body, "script", "style", with_tail=False)
    return one_line(etree.tostring(body, method="text", encoding="unicode"))


def extract_article(page: bytes) -> Article:
    """Without menus, adverts and comments. Both parts are empty if the page has none."""
    with warnings.catch_warnings(action="ignore"):
        # It tries an import that urllib3 warns of.
        import trafilatura

    logging.getLogger("trafilatura").setLevel(logging.CRITICAL)
    tree = trafilatura.load_html(decode_html(page))
    if tree is None:
        return Article("", "")
    title = trafilatura.metadata.extract_title(tree) or ""
    text = trafilatura.extract(tree, include_comments=False, fast=True) or ""
    return Article(one_line(title), _UNPRINTABLE.sub("", text))
