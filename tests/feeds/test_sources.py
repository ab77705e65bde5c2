import json
import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

import tamis

P = "news.tamis.db"
STORY = "The river rose overnight, and the ferry stayed in port for a second day. " * 5


def stored(*columns):
    table = tamis.export(P, predictions=False).table
    return table[columns].rows() if len(columns) > 1 else table[columns[0]].to_list()


def count(table):
    with closing(sqlite3.connect(P)) as database:
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


FORMATS = {
    "rss": """<?xml version="1.0" encoding="{}"?><rss version="2.0"><channel><title>Café</title>
        <item><title>Vec&lt;T&gt; at AT&T&nbsp;— née</title><link>/a?x=1&y=2</link>
        <author>al@a.example (Al)</author><pubDate>Wed, 03 Jan 2024 05:00:00 EST</pubDate>
        <description><![CDATA[<p>R&amp;D</p><p>two<script>no()</script></p>]]></description>
        </item></channel></rss>""",
    "atom": """<?xml version="1.0" encoding="{}"?><feed xmlns="http://www.w3.org/2005/Atom">
        <title>Café</title><entry><id>1</id><link rel="replies" href="/r"/>
        <title type="html">&lt;b>Vec&amp;lt;T>&lt;/b> at AT&amp;amp;T — née</title>
        <link rel="alternate" href="a?x=1&amp;y=2"/><author><name>Al</name></author>
        <updated>2024-01-03T12:00:00+02:00</updated>
        <summary>R&amp;D two</summary></entry></feed>""",
    "rdf": """<?xml version="1.0" encoding="{}"?><rdf:RDF xmlns="http://purl.org/rss/1.0/"
        xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
        xmlns:dc="http://purl.org/dc/elements/1.1/"><channel><title>Café</title></channel>
        <item><title>Vec&lt;T&gt; at AT&amp;T — née</title><link>/a?x=1&amp;y=2</link>
        <dc:creator>Al</dc:creator><dc:date>2024-01-03T10:00:00Z</dc:date>
        <description>R&amp;D two</description></item></rdf:RDF>""",
    "json": """{"version": "https://jsonfeed.org/version/1.1", "title": "Café", "items": [{"id": 1,
        "title": "Vec<T> at AT&T — née", "url": "/a?x=1&y=2", "authors": [{"name": "Al"}],
        "date_published": "2024-01-03T10:00:00Z", "content_html": "R&amp;D <i>two</i>"}]}""",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_and_encoding_gives_the_same_item(site, kind, encoding):
    site.pages["/f"] = FORMATS[kind].replace("{}", encoding.removesuffix("-sig")).encode(encoding)
    tamis.feed.add(P, site.url + "/f")
    assert tamis.feed.fetch(P).new == 1
    about = "Al", "Café", "2024-01-03T10:00:00+00:00", "R&D two"
    assert stored("title", "url", "author", "source", "published", "text") == [
        ("Vec<T> at AT&T — née", site.url + "/a?x=1&y=2", *about)
    ]


def test_xml_entities_in_a_feed_are_never_expanded(site, folder):
    (folder / "secret").write_text("secret")
    entities = f'<!ENTITY x SYSTEM "{(folder / "secret").as_uri()}"><!ENTITY e0 "ha">'
    entities += "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    item = "<item><title>a &x; &e12;</title><link>javascript:alert(1)</link></item>"
    site.pages["/f"] = f"<!DOCTYPE rss [{entities}]><rss><channel>{item}</channel></rss>".encode()
    tamis.feed.add(P, site.url + "/f")
    tamis.feed.fetch(P)
    assert stored("title", "url") == [("a &x; &e12;", None)]


def item(title, link="", guid="", **more):
    return {"title": title, "link": link and f"https://a.example/{link}", "guid": guid} | more


DAY = {"pubDate": "2024-01-01T00:00:00Z"}
NEXT = {"pubDate": "2024-01-02T00:00:00Z"}


@pytest.mark.parametrize(
    ("first", "second", "total"),
    [
        ([item("A", "a", "1")], [item("A", "a", "2")], 1),
        ([item("A", "a?utm_source=x", "1")], [item("A", "a/?utm_campaign=y&fbclid=z", "2")], 1),
        ([item("A", "a", "1")], [item("A, corrected", "a", "1")], 1),
        ([item("A", "a", "1", **DAY)], [item("A, corrected", "a", "2", **DAY)], 1),
        ([item("A", "a", "1")], [item("A", "moved", "1")], 1),
        ([item("A", guid="1")], [item("A", guid="2")], 1),
        ([item("A", guid="1", **DAY)], [item("A", guid="1", **NEXT)], 1),
        ([item("A", "a", "1"), item("A", "a", "1")], [], 1),
        ([item("A", "a", "1"), item("B", "b", "1")], [item("C", "c", "1")], 3),
        ([item("A", "a", "1")], [item("B", "b", "1")], 2),
        ([item("A", guid="1"), item("B", guid="1")], [item("B", guid="1"), item("C", guid="1")], 3),
        ([item("A", "home", "1"), item("B", "home", "2")], [item("C", "home", "3")], 3),
        ([item("A", "home", "1", **DAY)], [item("B", "home", "2", **NEXT)], 2),
        ([item("Open thread", "a", "1", **DAY)], [item("Open thread", "b", "1", **NEXT)], 2),
        ([item("A", "day#a", "1"), item("A", "day#b", "2")], [], 2),
    ],
)
def test_an_item_appears_once_and_distinct_items_all_appear(site, first, second, total):
    tamis.feed.add(P, site.feed("/f", *first))
    for items in (first, second, first, second):
        site.feed("/f", *items)
        tamis.feed.fetch(P)
    assert count("documents") == total


def test_the_same_link_from_two_sources_is_one_item(site):
    one = site.feed("/1", item("A study", "a?utm_source=1", "1"), item("Same GUID", "b", "2"))
    other = site.feed("/2", item("Scientists are stunned", "a", "x"), item("Same GUID", "c", "2"))
    tamis.feed.add(P, one, other)
    assert tamis.feed.fetch(P).new == 3


def test_a_second_fetch_is_conditional_and_stores_nothing(site):
    tamis.feed.add(P, site.feed("/f", "a", "b"))
    content, marks = (
        site.pages["/f"],
        {"ETag": '"7"', "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"},
    )
    site.pages["/f"] = lambda v: (
        (304, {}, b"") if v.headers["If-None-Match"] == '"7"' else (200, marks, content)
    )
    assert [tamis.feed.fetch(P).to_dict()[key] for key in ("new", "new", "failed")] == [2, 0, 0]
    assert site.visits[-1].headers["If-Modified-Since"] == marks["Last-Modified"]


@pytest.mark.parametrize(("status", "asked"), [(301, 1), (308, 1), (302, 2)])
def test_only_permanent_redirects_are_remembered(site, status, asked):
    tamis.feed.add(P, old := site.feed("/old", "a"))
    site.pages["/old"] = status, {"Location": site.feed("/new", "a")}, b""
    site.visits.clear()
    assert [tamis.feed.fetch(P).new for _ in range(2)] == [1, 0]
    assert site.paths().count("/old") == asked
    assert len(tamis.feed.add(P, old).sources) == 1
    assert tamis.feed.remove(P, old).sources == []


def test_a_broken_source_stops_no_other_and_backs_off_after_three_failures(site, command):
    tamis.feed.add(
        P, site.feed("/good", "a"), site.feed("/bad", title="Broken"), site.feed("/busy")
    )
    site.pages |= {"/bad": b"\x00\xff", "/busy": (429, {"Retry-After": "3600"}, b"")}
    site.pages["/busy"] = lambda _, answer=site.pages["/busy"]: time.sleep(0.1) or answer
    site.visits.clear()
    run = command("feed", "fetch", P)
    assert (run.status, run.out) == (0, "1 new item from 1 source. 2 sources failed.\n")
    assert "Broken" in run.err and "no RSS, Atom" in run.err
    assert "no RSS, Atom" in command("feed", "list", P).out
    for _ in range(4):
        tamis.feed.fetch(P)
    assert [site.paths().count(path) for path in ("/good", "/bad", "/busy")] == [5, 3, 1]
    site.feed("/bad", "b")
    assert (tamis.feed.fetch(P, force=True).new, site.paths().count("/busy")) == (1, 1)
    tamis.feed.remove(P, "1", "broken")
    assert command("feed", "fetch", P).status == 1
    assert stored("title") == ["a", "b"]


def test_a_site_leads_to_its_feed(sites):
    declared, silent = sites(), sites()
    links = [
        f'<link rel="alternate" type="application/rss+xml" href="{n}">'
        for n in ("comments", "gone", "rss")
    ]
    declared.pages["/blog/"] = f"<html><head>{''.join(links)}</head></html>".encode()
    declared.feed("/blog/comments", "x")
    silent.pages["/"] = b"<html><p>Hello</p></html>"
    wanted = [declared.feed("/blog/rss", "a"), silent.feed("/index.xml", "b")]
    assert [
        one.address for one in tamis.feed.add(P, declared.url + "/blog/", silent.url).sources
    ] == wanted


def test_opml_goes_in_and_comes_out(site, command):
    first, second = site.feed("/1", "a"), site.feed("/2", "b")
    Path("own.rss").write_bytes(site.pages["/1"].replace(b"/a<", b"/c<"))
    Path("subs.opml").write_text(
        f'<opml><body><outline text="Folder"><outline text="Q&A" xmlUrl="{first}?a=1&b=2"/>'
        "</outline>"
        f'<outline xmlurl="{second}"/><outline xmlUrl="{second}/"/>'
        '<outline xmlUrl="ftp://x"/></body></opml>'
    )
    assert "Skipped 1 item" in command("feed", "add", P, "subs.opml", "own.rss").err
    assert tamis.feed.fetch(P).new == 3
    tamis.feed.add(P, "hn")
    command("feed", "list", P, "-o", "out.opml")
    before = [(one.address, one.name) for one in tamis.feed.list(P).sources]
    assert before[0] == (first + "?a=1&b=2", "Q&A")
    assert [(one.address, one.name) for one in tamis.feed.add("b.db", "out.opml").sources] == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["add", P, "{}/missing"], "answered 404"),
        (["add", P, "{}/page"], "names none that works"),
        (["add", P, "subs.opml"], "no file or web address"),
        (["add", P, "table.csv"], "use tamis add"),
        (["add", P, "hn", "--positive", "good", "--encoder", "x"], "Only the semantic"),
        (["add", "hn"], "Name a project and then a source"),
        (["add", "table.csv", "hn"], "not a tamis project"),
        (["fetch", P], "Make one with tamis feed add"),
        (["queue", P, "--top", "many"], "a share such as 25%"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_project(site, command, arguments, cause):
    site.pages["/page"] = b"<html><p>Hello</p></html>"
    Path("table.csv").write_text("text\na")
    run = command("feed", *(one.format(site.url) for one in arguments))
    assert (run.status > 0, cause in run.err, run.err.count("\n")) == (True, True, 1), run.err
    assert not Path(P).exists()


def test_a_password_is_sent_and_never_shown(site, command):
    site.feed("/f", {"title": "a", "link": "/a"})
    run = command("feed", "add", P, site.url.replace("//", "//me:hunter2@") + "/f")
    said = run.out + command("feed", "fetch", P, "--json").out + command("feed", "list", P).out
    assert "hunter2" not in said + command("feed", "queue", P).out
    assert site.visits[-1].headers["Authorization"] == "Basic bWU6aHVudGVyMg=="


def algolia(stories):
    def answer(visit):
        query = {name: value for name, (value,) in parse_qs(urlsplit(visit.path).query).items()}
        hits = sorted(stories, key=lambda story: -story["created_at_i"])
        for sign, limit in re.findall(r"created_at_i([<>])(\d+)", query["numericFilters"]):
            hits = [
                h for h in hits if (h["created_at_i"] - int(limit)) * (1 if sign == ">" else -1) > 0
            ]
        assert query["tags"] == "story"
        return json.dumps(
            {"hits": hits[: min(int(query["hitsPerPage"]), 1_000)], "nbHits": len(hits)}
        ).encode()

    return answer


def story(number):
    link = f"https://a.example/{number}" if number % 10 else None
    when = {"created_at_i": 1_700_000_000 + number // 7 * 60}
    return {"objectID": str(number), "title": f"S{number}", "url": link, "author": "pg"} | when


def test_new_stories_are_paged_backwards_past_the_limit_of_a_query(site):
    stories = list(map(story, range(1_200)))
    site.pages["/v1/search_by_date"] = algolia(stories)
    tamis.feed.add(P, "hn", hn_algolia=site.url + "/v1")
    assert (tamis.feed.fetch(P).new, len(site.visits)) == (1_000, 1)
    stories += map(story, range(1_200, 3_700))
    assert tamis.feed.fetch(P).new == 2_500
    assert tamis.feed.fetch(P).new == 0
    found = dict(stored("title", "url"))
    assert found.keys() >= {f"S{number}" for number in range(210, 3_700)}
    assert found["S2000"] == "https://news.ycombinator.com/item?id=2000"


def test_a_fetch_that_fails_halfway_loses_no_story(site):
    stories = [story(0)]
    whole = site.pages["/search_by_date"] = algolia(stories)
    tamis.feed.add(P, "hn", hn_algolia=site.url)
    tamis.feed.fetch(P)
    stories += map(story, range(1, 1_500))
    site.pages["/search_by_date"] = lambda v: (500, {}, b"") if "%3C" in v.path else whole(v)
    assert tamis.feed.fetch(P).failed == 1
    site.pages["/search_by_date"] = whole
    assert tamis.feed.fetch(P).new == 1_499


def test_top_stories_survive_every_kind_of_item(site):
    items = {
        1: {"title": "Q&amp;A: it&#x27;s", "by": "pg", "url": "https://a.example/1", "time": 1},
        2: {"title": "Ask HN", "text": "One<p>two &amp; <i>three</i>"},
        3: {"title": "Gone", "deleted": True},
        4: {"title": "Dead", "dead": True},
        5: {},
    }
    site.pages = {
        f"/item/{n}.json": json.dumps({"id": n} | one).encode() for n, one in items.items()
    }
    site.pages |= {"/topstories.json": b"[1, 2, 3, 4, 5, 6, 7]", "/item/6.json": b"null"}
    tamis.feed.add(P, "hn:front", hn_firebase=site.url)
    tamis.feed.fetch(P)
    assert stored("title", "author", "text") == [
        ("Q&A: it's", "pg", None),
        ("Ask HN", None, "One two & three"),
    ]
    site.visits.clear()
    site.pages["/item/6.json"] = b'{"id": 6, "title": "Late"}'
    assert tamis.feed.fetch(P).new == 1
    assert sorted(site.paths()) == ["/item/6.json", "/item/7.json", "/topstories.json"]


def test_page_text_needs_permission_for_private_links_and_becomes_searchable(site):
    from tamis.project.full_text_search import search
    from tamis.project.session import Session

    links = [site.article(f"/{n}", "Flood", STORY) for n in range(2)]
    tamis.feed.add(
        P, site.feed("/f", *({"title": t, "link": u} for t, u in zip("ab", links, strict=True)))
    )
    refused = tamis.feed.fetch(P, pages=True)
    assert (refused.pages, "--allow-private" in refused.notes[0], "/0" in site.paths()) == (
        0,
        True,
        False,
    )
    tamis.feed.rules(P, block_pattern="b")
    with Session(P) as session:
        session.index_next_batch()
        assert [tamis.feed.fetch(P, pages=True, allow_private=True).pages for _ in "12"] == [1, 0]
        assert search(session.project, "ferry", 5)[1] == 1
    assert {title: "ferry" in (page or "") for title, page in stored("title", "page")} == {
        "a": True,
        "b": False,
    }


def test_a_folder_of_web_pages_reads_as_articles(site, folder):
    site.article("/a", "Café flood", STORY)
    (folder / "pages/news/a_files").mkdir(parents=True)
    (folder / "pages/news/a.HTML").write_bytes(
        b"<meta charset=cp1252>" + site.pages["/a"].decode().encode("cp1252")
    )
    (folder / "pages/news/a_files/advert.html").write_text("<p>Buy</p>")
    tamis.add(P, "pages")
    assert stored("text", "label") == [(f"Café flood\n{STORY.strip()}", "news")]
