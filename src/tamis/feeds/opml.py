"""OPML, the format in which feed readers export and import their subscriptions."""

from collections.abc import Iterable

from lxml import etree

from tamis.data.html_text import one_line
from tamis.feeds.markup import repair_xml


def read_opml(content: bytes) -> list[tuple[str, str]] | None:
    """Return the URL and title of each feed in any folder, or None if this is not OPML."""
    parser = etree.XMLParser(recover=True, resolve_entities=False)
    try:
        root = etree.fromstring(repair_xml(content), parser)
    except etree.LxmlError:
        return None
    if root is None or str(root.tag).rpartition("}")[2].lower() != "opml":
        return None
    feeds = []
    for outline in root.iter("{*}outline"):
        attributes = {str(name).lower(): value for name, value in outline.items()}
        if url := attributes.get("xmlurl", "").strip():
            feeds.append((url, one_line(attributes.get("title") or attributes.get("text") or "")))
    return feeds


def as_opml(title: str, feeds: Iterable[tuple[str, str]]) -> bytes:
    """Return (URL, title) pairs as an OPML 2.0 document."""
    root = etree.Element("opml", version="2.0")
    head = etree.SubElement(root, "head")
    etree.SubElement(head, "title").text = one_line(title)
    body = etree.SubElement(root, "body")
    for url, name in feeds:
        etree.SubElement(body, "outline", type="rss", text=name, title=name, xmlUrl=url)
    return bytes(etree.tostring(root, xml_declaration=True, encoding="utf-8", pretty_print=True))
