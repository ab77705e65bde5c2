import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

import tamis
from tamis.feeds.markup import html_text
from tamis.feeds.parser import read_feed
from tamis.fetch.client import FetchError

P = "news.tamis.db"
BASE = "https://a.example/feeds/all.xml"
HELD = Path(__file__).parent / "earlier_reader"
XHTML = '<div xmlns="http://www.w3.org/1999/xhtml">Tea <em>&amp;</em> x&lt;y</div>'
MEDIA = 'xmlns:media="http://search.yahoo.com/mrss/"'
CAPTION = "<media:description>A caption</media:description>"


def rss(*items):
    body = "".join(f"<item>{item}</item>" for item in items)
    return f'<rss version="2.0" {MEDIA}><channel><title>News</title>{body}</channel></rss>'


def atom(entry):
    return f'<feed xmlns="http://www.w3.org/2005/Atom" {MEDIA}><entry>{entry}</entry></feed>'


def only(feed, base=BASE):
    (entry,) = read_feed(feed.encode(), base).entries
    return entry


def stored(column):
    return tamis.export(P, predictions=False).table[column].to_list()


def test_rss_0_90_has_its_items_beside_the_channel():
    entry = only(
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" '
        'xmlns="http://my.netscape.com/rdf/simple/0.9/"><channel><title>News</title></channel>'
        "<item><title>Tides</title><link>https://a.example/tides</link></item></rdf:RDF>"
    )
    assert (entry.title, entry.link) == ("Tides", "https://a.example/tides")


def test_xml_base_nests_and_ends_with_its_element():
    feed = b"""<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/blog/">
        <entry xml:base="2024/"><link xml:base="may/" href="a"/></entry>
        <entry xml:base="https://b.example/"><link href="b"/></entry>
        <entry><link href="c"/></entry></feed>"""
    assert [entry.link for entry in read_feed(feed, BASE).entries] == [
        "https://a.example/blog/2024/may/a",
        "https://b.example/b",
        "https://a.example/blog/c",
    ]


def test_a_files_relative_links_start_from_the_feeds_own_link():
    feed = rss("<link>one</link>").replace("<item>", "<link>https://a.example/blog/</link><item>")
    assert only(feed, "").link == "https://a.example/blog/one"
    assert only(rss("<title>A</title><link>one</link>"), "").link == ""


@pytest.mark.parametrize("element", ["summary", "content"])
@pytest.mark.parametrize(
    ("kind", "written", "text"),
    [
        ("xhtml", XHTML, "Tea & x<y"),
        ("html", "&lt;cite>Tea&lt;/cite> &amp;amp; x&amp;lt;y", "Tea & x<y"),
        ("text", "Use &lt;b>x&lt;/b> or &amp;lt;", "Use <b>x</b> or &lt;"),
    ],
)
def test_atom_texts_are_read_as_their_type_says(element, kind, written, text):
    parts = (f'<{name} type="{kind}">{written}</{name}>' for name in ("title", element))
    entry = only(atom("".join(parts)))
    assert (entry.title, html_text(entry.summary)) == (text, text)


@pytest.mark.parametrize(
    "text", ["if a<b and c>d, stop", "x < 3, y<z", "a Vec<T> is", "ask <al@a.example>", "I <3 it"]
)
def test_plain_text_keeps_its_angle_brackets(text):
    escaped = text.replace("<", "&lt;")
    entry = only(rss(f"<title>{escaped}</title><description>{escaped}</description>"))
    assert (entry.title, html_text(entry.summary)) == (text, text)
    feed = {"version": "https://jsonfeed.org/version/1", "items": [{"content_text": f"<p>{text}"}]}
    assert html_text(only(json.dumps(feed)).summary) == f"<p>{text}"


@pytest.mark.parametrize(
    ("feed", "text"),
    [
        (atom(f"<title>A</title><media:group>{CAPTION}</media:group>"), "A caption"),
        (rss(CAPTION), "A caption"),
        (rss(f"<description>Own</description>{CAPTION}"), "Own"),
        (rss(f"{CAPTION}<description>Own</description>"), "Own"),
    ],
)
def test_a_media_description_is_the_text_only_where_there_is_no_other(feed, text):
    assert only(feed).summary == text


@pytest.mark.parametrize(
    ("attribute", "guid", "link"),
    [
        (' isPermaLink="false"', "https://a.example/?p=1", ""),
        (' isPermaLink="true"', "https://a.example/?p=1", "https://a.example/?p=1"),
        ("", "https://a.example/?p=1", "https://a.example/?p=1"),
        ("", "12", ""),
    ],
)
def test_only_a_permalink_stands_in_for_the_link(attribute, guid, link):
    entry = only(rss(f"<title>A</title><guid{attribute}>{guid}</guid>"))
    assert (entry.guid, entry.link, entry.published) == (guid, link, None)


@pytest.mark.parametrize(
    "date",
    [
        "Wed, 03 Jan 2024 15:30:00 +05:30",
        "Wed, 03 Jan 2024 15:30:00 GMT+0530",
        "Wed, 03 Jan 2024 06:30:00 -0330",
        "Wed, 03 Jan 2024 12:00:00 +02",
        "Wed, 03 Jan 24 11:00 CET",
        "2024-01-03T15:30:00+0530",
        "January 3, 2024 10:00 AM",
    ],
)
def test_dates_keep_their_zones(date):
    entry = only(rss(f"<title>A</title><pubDate>{date}</pubDate>"))
    assert entry.published == datetime(2024, 1, 3, 10, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("title", "encoding", "named", "declared"),
    [
        ("Łódź", "iso-8859-2", "iso-8859-2", ""),
        ("Да", "koi8-r", "KOI8-R", '<?xml version="1.0" encoding="utf-8"?>'),
        ("“Né”", "cp1252", "iso-8859-1", ""),
        ("Łódź", "utf-8", "iso-8859-1", ""),
        ("Да", "cp1251", "iso-8859-1", '<?xml version="1.0" encoding="windows-1251"?>'),
        ("PHA+SGlzdG9yeSBvZiB0aGUgJmx0O2JsaW5rJmd0OyB0YWc8L3A+", "ascii", "none", ""),
    ],
)
def test_the_servers_charset_counts_where_the_feed_tells_none(
    site, title, encoding, named, declared
):
    content = (declared + rss(f"<title>{title}</title>")).encode(encoding)
    site.pages["/f"] = 200, {"Content-Type": f"text/xml; charset={named}"}, content
    tamis.feed.add(P, site.url + "/f")
    tamis.feed.fetch(P)
    assert stored("title") == [title]


def test_a_feed_whose_items_cannot_be_read_is_an_error_and_an_empty_one_is_not(site, command):
    tamis.feed.add(P, site.feed("/f"))
    assert tamis.feed.fetch(P).failed == 0
    site.pages["/f"] = site.pages["/other"] = rss(*["<headline>A</headline>"] * 2).encode()
    for arguments in (("fetch", P), ("add", P, site.url + "/other")):
        run = command("feed", *arguments)
        assert run.status == 1 and "2 items of this feed cannot be read" in run.err


def test_items_lost_to_damage_are_reported_and_the_rest_are_stored(site):
    feed = rss("<title>A</title>", "<title>B</title><![CDATA[", "<title>C</title>")
    site.pages["/f"] = feed.encode()
    tamis.feed.add(P, site.url + "/f")
    (polled,) = tamis.feed.fetch(P).polled
    assert polled.new == 2 and "1 item of this feed cannot be read" in polled.source.error


def test_content_that_names_a_file_or_an_address_is_not_opened(site, folder):
    (folder / "feed.xml").write_text(rss("<title>A</title>"))
    for content in (str(folder / "feed.xml"), site.feed("/f", "a")):
        with pytest.raises(FetchError, match="no RSS"):
            read_feed(content.encode(), "")
    assert only(f'<!DOCTYPE rss SYSTEM "{site.url}/f">' + rss("<title>A</title>")).title == "A"
    assert site.visits == []


def test_items_that_the_earlier_reader_misread_are_not_stored_again(folder):
    shutil.copytree(HELD, folder, dirs_exist_ok=True)
    held = stored("title")
    # It found nothing in the RSS 0.90 feed.
    assert [tamis.feed.fetch(P).new for _ in range(2)] == [1, 0]
    assert stored("title") == [*held, "Tides"]
