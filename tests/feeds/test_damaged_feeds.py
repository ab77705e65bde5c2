"""For each kind of damage to a feed of three entries: which survive, and what is reported."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tamis
from tamis.feeds.parser import UnreadableFeedError, read_feed
from tamis.fetch.client import FetchError

ONE, TWO, THREE = STORIES = [
    (f"Story {name}", f"https://a.example/{name}", f"About {name}")
    for name in ("one", "two", "three")
]
ITEM = "<item><title>{}</title><link>{}</link><description>{}</description></item>"
ENTRY = '<entry><title>{}</title><link href="{}"/><summary>{}</summary></entry>'
LAYOUTS = {
    "rss": ('<rss version="2.0"><channel><title>News</title>', ITEM, "</channel></rss>"),
    "atom": ('<feed xmlns="http://www.w3.org/2005/Atom"><title>News</title>', ENTRY, "</feed>"),
    "rdf": (
        '<rdf:RDF xmlns="http://purl.org/rss/1.0/" '
        'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        "<channel><title>News</title></channel>",
        ITEM,
        "</rdf:RDF>",
    ),
}
JSON_FEED = json.dumps(
    {
        "version": "https://jsonfeed.org/version/1.1",
        "items": [
            {"title": title, "url": url, "content_text": text} for title, url, text in STORIES
        ],
    }
)
each_xml_format = pytest.mark.parametrize("kind", LAYOUTS)


def xml_feed(kind, damage=lambda entry: entry):
    """Return the feed, with `damage` applied to its second entry."""
    head, template, tail = LAYOUTS[kind]
    first, second, third = (template.format(*story) for story in STORIES)
    return head + first + damage(second) + third + tail


def read(text):
    """Return the title, link and summary of each entry, and the number reported as lost."""
    feed = read_feed(text.encode(), "https://a.example/feed")
    lost = int(feed.error.split()[0]) if feed.error else 0
    return [(entry.title, entry.link, entry.summary) for entry in feed.entries], lost


@each_xml_format
@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("a & b", "a & b"),
        ("a < b", "a < b"),
        ("a<b c", "a<b c"),
        ("a ]]> b", "a ]]> b"),
        ("caf&eacute;", "café"),
        ("a\x00b", "ab"),
        ("a&#0;b", "ab"),
        ("a&#55357;&#56832;b", "a\U0001f600b"),
        ("a&#xD800;b", "a\ufffdb"),
        ("a&#99999999999;b", "a\ufffdb"),
        ("a</b> c", "a c"),
    ],
)
def test_bad_characters_in_a_title_lose_no_entry(kind, written, expected):
    feed = xml_feed(kind, lambda entry: entry.replace("Story two", written))
    assert read(feed) == ([ONE, (expected, *TWO[1:]), THREE], 0)


@each_xml_format
@pytest.mark.parametrize(
    ("damage", "survivors", "lost"),
    [
        pytest.param(lambda entry: entry[: entry.rindex("<")], STORIES, 0, id="no end tag"),
        pytest.param(lambda entry: "<item/>" + entry, STORIES, 0, id="an empty entry"),
        pytest.param(lambda entry: "junk]]>" + entry, STORIES, 0, id="text between entries"),
        pytest.param(lambda entry: entry.partition(">")[2], [ONE, THREE], 1, id="no start tag"),
        pytest.param(lambda entry: entry.replace("</title>", ""), [ONE, THREE], 1, id="open title"),
        pytest.param(lambda entry: entry.replace("Story", "<!--"), [ONE], 2, id="open comment"),
        pytest.param(lambda entry: entry.replace("Story", "<![CDATA["), [ONE], 2, id="open CDATA"),
    ],
)
def test_broken_structure_loses_only_entries_that_are_reported(kind, damage, survivors, lost):
    assert read(xml_feed(kind, damage)) == (survivors, lost)


@each_xml_format
def test_an_unclosed_tag_does_not_spoil_the_entries_after_it(kind):
    entries, _ = read(xml_feed(kind, lambda entry: entry.replace("<title>", "title>")))
    assert (entries[0], entries[-1]) == (ONE, THREE)


@each_xml_format
def test_a_servers_output_around_a_feed_is_ignored(kind):
    feed = f"<b>Warning</b>: in feed.php\n{xml_feed(kind)}<script>track()</script>"
    assert read(feed) == (STORIES, 0)


def test_an_unusable_link_is_dropped_and_its_entry_is_kept():
    without_link = [ONE, ("Story two", "", "About two"), THREE]
    assert read(xml_feed("atom", lambda entry: entry.replace('"/>', "/>"))) == (without_link, 0)
    for feed in (*map(xml_feed, LAYOUTS), JSON_FEED):
        assert read(feed.replace(TWO[1], "javascript:go()")) == (without_link, 0)


@each_xml_format
def test_a_feed_cut_at_any_point_gives_exactly_its_complete_entries(kind):
    feed = xml_feed(kind)
    entries = [LAYOUTS[kind][1].format(*story) for story in STORIES]
    start_tag = entries[0][: entries[0].index(">") + 1]
    for end in range(len(feed)):
        text = feed[:end]
        complete = [story for story, entry in zip(STORIES, entries, strict=True) if entry in text]
        unfinished = text.count(start_tag) - len(complete)
        if complete:
            assert read(text) == (complete, unfinished), text
        else:
            with pytest.raises(FetchError):
                read(text)


def test_an_entry_that_was_cut_off_is_stored_whole_by_the_next_fetch(site):
    feed = xml_feed("rss")
    site.pages["/f"] = feed[: feed.index("example/three")].encode()
    tamis.feed.add("news.tamis.db", site.url + "/f")
    (result,) = tamis.feed.fetch("news.tamis.db").polled
    assert result.new == 2
    assert result.source.error == "1 item of this feed cannot be read. Tell its publisher."
    site.pages["/f"] = feed.encode()
    assert tamis.feed.fetch("news.tamis.db").new == 1
    table = tamis.export("news.tamis.db", predictions=False).table
    assert sorted(table["title", "url", "text"].rows()) == sorted(STORIES)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Story two", "Story\ntwo"),
        ("Story two", "Story \x00two"),
        ("[", "[null, "),
        ("]}", "]}<p>"),
    ],
)
def test_a_json_feed_with_harmless_damage_loses_no_entry(old, new):
    assert read(JSON_FEED.replace(old, new)) == (STORIES, 0)


@pytest.mark.parametrize(
    "text", [JSON_FEED[:-1], JSON_FEED[:120], JSON_FEED.replace("Story two", 'a "b')]
)
def test_a_json_feed_with_broken_syntax_is_refused_as_damaged(text):
    with pytest.raises(UnreadableFeedError, match="JSON feed is damaged"):
        read(text)


@each_xml_format
@given(data=st.data())
def test_random_damage_to_one_entry_spares_the_others(kind, data):
    size = len(LAYOUTS[kind][1].format(*TWO))
    start = data.draw(st.integers(0, size))
    stop = data.draw(st.integers(start, size))
    junk = data.draw(st.sampled_from(["", "<", "&#0;", "null", "[", '"', "\x00", "<item/>", "]]>"]))
    entries, _ = read(xml_feed(kind, lambda entry: entry[:start] + junk + entry[stop:]))
    assert entries[0] == ONE
    assert entries[-1] == THREE
