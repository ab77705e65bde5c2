"""Lists of subscriptions, as feed readers export and import them."""

from collections.abc import Iterable

from lxml import etree

from tamis.data.html_text import one_line
from tamis.feeds.markup import as_xml


def read_opml(content: bytes) -> list[tuple[str, str]] | None:
    """Each feed's address and title, from all folders. None if this is not OPML."""
    parser = etree.XMLParser(recover=True, resolve_entities=False)
    try:
        root = etree.fromstring(as_xml(content), parser)
    except etree.LxmlError:
        return None
    if root is None or str(root.tag).rpartition("}")[2].lower() != "opml":
        return None
    outlines = ({str(k).lower(): v for k, v in one.items()} for one in root.iter("{*}outline"))
    return [
        (one["xmlurl"].strip(), one_line(one.get("title") or one.get("text") or ""))
        for one in outlines
        if one.get("xmlurl", "").strip()
    ]


def as_opml(title: str, feeds: Iterable[tuple[str, str]]) -> bytes:
    root = etree.Element("opml", version="2.0")
    etree.SubElement(etree.SubElement(root, "head"), "title").text = one_line(title)
    body = etree.SubElement(root, "body")
    for address, name in feeds:
        etree.SubElement(body, "outline", type="rss", text=name, title=name, xmlUrl=address)
    return bytes(etree.tostring(root, xml_declaration=True, encoding="utf-8", pretty_print=True))
