"""Which titles a rule matches, and the history of the feed commands."""

import polars as pl
import pytest

import tamis
from tamis.errors import TamisError
from tamis.feeds.rules import find_matches, parse_rule


@pytest.mark.parametrize(
    ("kind", "value", "matched", "unmatched"),
    [
        (
            "words",
            "AI",
            ["ai", "An AI-made film", "AI's year", "新AI芯片", "AI가"],
            ["Ukraine", "AIR"],
        ),
        ("words", "ai", ["\uff21\uff29 now", "Acme AI™"], ["Aïda", "mai"]),
        ("words", "C++", ["C++26 is out", "Why c++?"], ["C is old", "Cats", "ABC++"]),
        ("words", "C", ["In C.", "C/Rust"], ["C++", "C#", "Cats"]),
        ("words", "open source", ["Open-source  it", "open   source"], ["reopen source", "open"]),
        ("words", "[video]", ["Talk [Video]"], ["A video"]),
        ("words", "a|b", ["a|b"], ["a", "b"]),
        ("words", "don't", ["Don\u2019t panic"], ["dont"]),
        ("words", "芯片", ["新的芯片发布"], ["芯的片"]),
        ("words", "мир", ["Мир!"], ["Владимир"]),
        ("regex", r"gpt-?\d", ["ChatGPT4"], ["GPT"]),
        ("pattern", "AI", ["Ukraine"], ["Peru"]),
    ],
)
def test_a_rule_matches_these_titles(kind, value, matched, unmatched):
    items = pl.DataFrame({"title": matched + unmatched})
    is_match = find_matches([parse_rule("block", kind, value)], items).to_series()
    assert items.filter(is_match)["title"].to_list() == matched


@pytest.mark.parametrize(("kind", "value"), [("words", "- -"), ("regex", "(a"), ("regex", "a*")])
def test_a_rule_for_nothing_or_everything_is_refused(kind, value):
    with pytest.raises(TamisError):
        parse_rule("block", kind, value)


def test_each_command_can_be_undone(site, command):
    def undo(number):
        assert command("history", "p", "--undo", str(number)).status == 0

    tamis.feed.add("p", site.feed("/rss", "AI", "Ukraine"), top="100%")
    tamis.feed.fetch("p")
    sources = tamis.feed.list("p").sources
    tamis.feed.rules("p", show_words="AI")
    assert [item["title"] for item in tamis.feed.rules("p", block_words="AI").hidden] == ["AI"]
    tamis.feed.remove("p", 1)
    undo(4)
    assert tamis.feed.list("p").sources == sources
    undo(3)
    assert [rule["text"] for rule in tamis.feed.rules("p").rules] == ["always show words AI"]
    undo(1)
    assert (tamis.feed.list("p").sources, tamis.feed.queue("p").unread) == ([], 2)
