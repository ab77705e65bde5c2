"""robots.txt by RFC 9309. Every request goes to a server of the test's own, on loopback."""

import time

import pytest

from tamis.data.caches import cache_folder
from tamis.fetch import client, urls
from tamis.fetch.articles import fetch_articles

STORY = "The river rose overnight, and the ferry stayed in port for a second day. " * 5
CLOSED = b"User-agent: *\nDisallow: /\n"
FAILING = [408, 429, 500, 501, 503, 505, 511, 520, 522, 530, 599]


def fetch(link, *, allow_private=True):
    return dict(fetch_articles([link], allow_private=allow_private))[link]


@pytest.fixture
def link(site):
    return site.article("/a", "Flood", STORY)


@pytest.mark.parametrize(
    "answer",
    [*((status, {}, b"") for status in FAILING), (200, {"Content-Length": 99}, b"User-agent")],
)
def test_an_unreachable_file_closes_the_site_until_it_is_back(site, link, answer):
    site.pages["/robots.txt"] = answer
    refusal = fetch(link)
    assert (refusal.transient, "robots.txt" in str(refusal)) == (True, True)
    assert "/a" not in site.paths()
    site.pages["/robots.txt"] = b""
    assert fetch(link).title == "Flood"


@pytest.mark.parametrize("status", [400, 401, 403, 404, 410, 451])
def test_an_unavailable_file_allows_everything(site, link, status):
    site.pages["/robots.txt"] = status, {}, CLOSED
    assert fetch(link).title == "Flood"


@pytest.mark.parametrize("status", FAILING)
def test_a_failing_page_is_asked_for_again_next_time(site, link, status):
    page, site.pages["/a"] = site.pages["/a"], (status, {}, b"")
    assert fetch(link).transient
    site.pages["/a"] = page
    assert fetch(link).title == "Flood"


@pytest.mark.parametrize("answer", [CLOSED, (521, {}, b"")])
def test_five_redirects_are_followed_even_to_another_host(site, sites, link, answer):
    other = sites("127.0.0.2")
    site.pages["/robots.txt"] = 301, {"Location": f"{other.url}/1"}, b""
    other.pages |= {f"/{hop}": (302, {"Location": f"/{hop + 1}"}, b"") for hop in range(1, 5)}
    other.pages["/5"] = answer
    assert "robots.txt" in str(fetch(link))
    assert "/a" not in site.paths()


def test_endless_redirects_count_as_no_file(site, link):
    site.pages["/robots.txt"] = 302, {"Location": "/robots.txt"}, b""
    assert fetch(link).title == "Flood"


def test_a_robots_file_on_a_private_address_is_not_taken_as_permission(site, sites, monkeypatch):
    monkeypatch.setattr(urls, "is_public", lambda address: address == "127.0.0.2")
    outer = sites("127.0.0.2")
    outer.pages["/robots.txt"] = 302, {"Location": f"{site.url}/robots.txt"}, b""
    assert fetch(outer.article("/a", "Flood", STORY), allow_private=False).private_address
    assert (outer.paths(), site.paths()) == (["/robots.txt"], [])


def test_of_a_huge_file_the_whole_lines_of_the_first_500_kib_count(site, link, monkeypatch):
    monkeypatch.setattr(client, "MAX_BYTES", 10**6)
    start = (CLOSED + b"#").ljust(500 * 1024 - len(b"\nAllow: /a"), b"#")
    site.pages["/robots.txt"] = start + b"\nAllow: /archive\n" + b"#" * 2 * 10**6
    assert "asks programs not to" in str(fetch(link))


def test_a_refusal_is_kept_for_a_day(site, link, monkeypatch):
    site.pages["/robots.txt"] = CLOSED
    fetch(link)
    site.pages["/robots.txt"] = b""
    assert "asks programs not to" in str(fetch(link))
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 86_401)
    assert fetch(link).title == "Flood"


def test_a_page_that_is_damaged_in_the_cache_is_fetched_again(link):
    expected, path = fetch(link), cache_folder() / "pages.sqlite"
    assert b"ferry" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"ferry", b"berry"))
    assert fetch(link) == expected
