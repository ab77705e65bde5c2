"""Every request here goes to a server of the test's own, on loopback."""

import gzip
import socket
import threading
import time
from email.utils import formatdate

import aiohttp
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis.fetch import client, urls
from tamis.fetch.articles import fetch_articles
from tamis.fetch.client import FetchError
from tamis.fetch.pool import fetch_each
from tamis.fetch.urls import canonical_url, host_of, is_public, parse_typed_url, to_web_url

STORY = "The river rose overnight, and the ferry stayed in port for a second day. " * 5


def get(*links, reach="named"):
    found = dict(fetch_each(lambda c, link: c.get(link, reach), links, lambda link: ""))
    return [found[link] for link in links] if len(links) > 1 else found[links[0]]


@pytest.fixture
def names(monkeypatch):
    """A resolver that knows only what the test tells it, and for which 127.0.0.2 is public."""
    real, known = socket.getaddrinfo, {}

    def look_up(host, *rest, **options):
        if host.endswith(".example"):
            if host not in known:
                raise socket.gaierror
            answers = known[host].pop(0) if len(known[host]) > 1 else known[host][0]
            return [one for address in answers for one in real(address, *rest, **options)]
        return real(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(urls, "is_public", lambda address: address == "127.0.0.2")
    return known


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "in.example"])
def test_links_from_content_do_not_reach_this_machine(site, names, host):
    names["in.example"], site.pages["/"] = [["127.0.0.1"]], b"secret"
    refused = get(f"http://{host}:{site.server_port}/", reach="public")
    assert isinstance(refused, FetchError)
    assert site.visits == []
    assert get(site.url, reach="any").content == b"secret"


@pytest.mark.parametrize("reach", ["public", "named"])
def test_a_public_site_cannot_redirect_to_a_private_one_or_a_file(sites, names, reach, folder):
    inner, outer = sites(), sites("127.0.0.2")
    (folder / "secret").write_text("secret")
    outer.pages["/in"] = 302, {"Location": inner.url}, b""
    outer.pages["/file"] = 302, {"Location": (folder / "secret").as_uri()}, b""
    private, file = get(outer.url + "/in", outer.url + "/file", reach=reach)
    assert private.private_address
    assert "no http or https address" in str(file)
    assert (inner.visits, len(outer.visits)) == ([], 2)


def test_the_address_that_was_checked_is_the_one_that_is_used(sites, names):
    outer = sites("127.0.0.2")
    outer.pages["/"] = b"public"
    names["turn.example"] = [["127.0.0.2"], ["127.0.0.1"]]
    names["both.example"] = [["127.0.0.2", "127.0.0.1"]]
    links = (f"http://{name}.example:{outer.server_port}/" for name in ("turn", "both", "none"))
    turning, both, missing = get(*links, reach="public")
    assert (turning.content, both.private_address, missing.transient) == (b"public", True, True)


def test_which_addresses_are_public():
    private = "127.0.0.1 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1"
    private += " ::1 :: fe80::1%eth0 fc00::1 fec0::1 ::ffff:127.0.0.1 64:ff9b::a00:1 2002:7f00:1::"
    assert [one for one in [*private.split(), "::127.0.0.1"] if is_public(one)] == []
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"]))


def test_no_more_than_four_requests_go_to_a_host_at_once(site):
    lock, counts = threading.Lock(), [0]

    def slow(visit):
        for change in (1, -1):
            with lock:
                counts.append(counts[-1] + change)
            time.sleep(0.05 * (change > 0))
        return b"ok"

    site.pages["/"] = slow
    assert {one.content for one in get(*(f"{site.url}/?{n}" for n in range(16)))} == {b"ok"}
    assert max(counts) == 4


def test_a_failing_server_is_tried_three_times(site):
    answers = [(503, {}, b""), (500, {}, b""), b"at last"]
    site.pages |= {"/flaky": lambda _: answers.pop(0), "/down": (502, {}, b"")}
    flaky, down, missing = get(*(f"{site.url}/{name}" for name in ("flaky", "down", "missing")))
    assert (flaky.content, down.transient, missing.transient) == (b"at last", True, False)
    assert (site.paths().count("/down"), site.paths().count("/missing")) == (3, 1)


def test_a_short_retry_after_is_waited_for(site):
    answers = [(429, {"Retry-After": "1"}, b""), b"now"]
    site.pages["/"] = lambda _: answers.pop(0)
    assert get(site.url).content == b"now"
    assert site.visits[1].time - site.visits[0].time >= 0.99


@pytest.mark.parametrize("form", [lambda: "3600", lambda: formatdate(time.time() + 3600)])
def test_a_long_retry_after_ends_the_attempt(site, form):
    site.pages["/"] = 503, {"Retry-After": form()}, b""
    assert get(site.url).until == pytest.approx(time.time() + 3600, abs=30)
    assert len(site.visits) == 1


def test_the_size_is_capped_after_unpacking(site):
    packed = {"Content-Encoding": "gzip"}
    site.pages["/small"] = 200, packed, gzip.compress(b"a" * 1_000)
    site.pages["/bomb"] = 200, packed, gzip.compress(bytes(10**7)) * 100
    small, bomb = get(site.url + "/small", site.url + "/bomb")
    assert (small.content, str(bomb)) == (b"a" * 1_000, "It is over the limit of 20 MB.")


def test_timeouts_redirect_loops_and_truncated_responses_are_errors(site, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT", aiohttp.ClientTimeout(total=0.5))
    site.pages["/silent"] = lambda _: time.sleep(1) or b""
    site.pages["/loop"] = 302, {"Location": "/loop"}, b""
    site.pages["/cut"] = 200, {"Content-Length": 99}, b"short"
    silent, loop, cut = map(str, get(*(site.url + path for path in site.pages)))
    assert ("too long" in silent, "redirects" in loop, "connection" in cut) == (True,) * 3


def test_pages_obey_robots_even_after_a_redirect_and_are_fetched_once(site):
    site.pages["/robots.txt"] = b"User-agent: *\nDisallow: /closed*"
    site.pages["/away"] = 301, {"Location": "/closed"}, b""
    site.pages["/picture"] = 200, {"Content-Type": "image/png"}, b"\x89PNG"
    links = [site.article(path, "Flood", STORY) for path in ("/open", "/closed")]
    links += [site.url + "/away", site.url + "/picture"]
    for _ in range(2):
        found = dict(fetch_articles(links * 2, allow_private=True))
        assert (found[links[0]].title, STORY.strip() in found[links[0]].text) == ("Flood", True)
        assert "Subscribe" not in found[links[0]].text
        assert ["robots.txt" in str(found[link]) for link in links[1:]] == [True, True, False]
        assert sorted(site.paths()) == ["/away", "/open", "/picture", "/robots.txt"]
    # What was fetched with leave is not served from the cache without it.
    assert dict(fetch_articles(links[:1], allow_private=False))[links[0]].private_address


def test_a_failing_robots_txt_closes_the_site_for_now(site):
    site.pages["/robots.txt"], link = (500, {}, b""), site.article("/a", "Flood", STORY)
    assert dict(fetch_articles([link], allow_private=True))[link].transient
    assert "/a" not in site.paths()
    site.pages["/robots.txt"] = 404, {}, b""
    assert dict(fetch_articles([link], allow_private=True))[link].title == "Flood"


def test_links_that_differ_only_in_tracking_are_the_same():
    same = (
        "https://www.A.example/p/?id=1&b=2",
        "http://a.example:80/p?b=2&utm_source=x&id=1&fbclid=y",
    )
    assert (
        canonical_url(same[0]) == canonical_url(same[1]) == canonical_url(same[0] + "#xtor=RSS-1")
    )
    others = ["?id=2&b=2", "?id=1&b=2#a1", "?id=1&b=2&reference=3", "x?id=1&b=2"]
    assert canonical_url(same[0]) not in [
        canonical_url(f"https://a.example/p{end}") for end in others
    ]
    assert to_web_url("/x y", "https://me:secret@a.example/feed") == "https://a.example/x%20y"
    assert parse_typed_url("feed://a.example/rss") == "https://a.example/rss"


@given(st.lists(st.sampled_from([*"/:@[]#?. \na9%é", "http://", "javascript:", "file:", "::1"])))
def test_any_link_is_either_dropped_or_usable(parts):
    if link := to_web_url("".join(parts), "https://a.example/"):
        assert link.lower().startswith(("http://", "https://"))
        assert host_of(link) in canonical_url(link)


def test_a_table_of_links_becomes_a_table_of_texts_and_resumes(site, command):
    links = [site.article("/a", "Flood", STORY), site.url + "/late", "file:///etc/hostname", None]
    site.pages["/late"] = 503, {}, b""
    pl.DataFrame({"Link": links, "label": list("abcd")}).write_csv("in.csv")
    arguments = "prepare", "in.csv", "--fetch", "link", "-o", "out.csv", "--json"
    assert (command(*arguments).json["fetched"], site.visits) == (0, [])
    assert command(*arguments, "--allow-private").json["failed"] == 2
    site.article("/late", "Drought", STORY)
    assert command(*arguments, "--allow-private").json["fetched"] == 2
    table = pl.read_csv("out.csv")
    assert table["text"].str.head(5).to_list() == ["Flood", "Droug", None, None]
    assert table["fetch_error"].is_null().to_list() == [True, True, False, True]
    assert site.paths().count("/a") == 1
