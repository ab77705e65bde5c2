"""The commands in the guides that keep running, and are therefore shown in `text` blocks."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

DOCS = Path(__file__).parents[2] / "docs" / "guides"


def typed(page, **stand_ins):
    """Each line of the page's `text` blocks, as words. Loopback stands in for the network."""
    blocks = re.findall(r"```text\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    text = "".join(blocks).replace("0.0.0.0", "127.0.0.2")
    for old, new in stand_ins.items():
        text = text.replace(old, new)
    return text.splitlines()


def words(line):
    return shlex.split(line.removeprefix("$ "), comments=True)


def test_each_way_to_start_labelling_works(start, ticket_frame):
    ticket_frame.write_csv("tickets.csv")
    records = (f"TY  - JOUR\nTI  - {text}\nER  - \n" for text in ticket_frame["message"][:50])
    Path("papers.ris").write_text("\n".join(records), "utf-8")
    states = []
    for line in typed("labelling.md"):
        app = start(*words(line)[2:])
        states.append(app.ask("state"))
        assert app.stop()[0] == 0
    assert [(one["project"], one.get("documents")) for one in states] == [
        (None, None),
        ("tickets.tamis.db", 600),
        ("papers.tamis.db", 50),
        ("papers.tamis.db", 50),
    ]
    assert states[-1]["settings"]["overlap"] == 0.2


def test_following_feeds_works(start, site, command):
    site.feed("/rss", "Compilers made simple")
    site.pages["/"] = b'<html><link rel="alternate" type="application/rss+xml" href="/rss">'
    other = site.feed("/other", "Knitting")
    Path("subscriptions.opml").write_text(f'<opml><body><outline xmlUrl="{other}"/></body></opml>')
    for line in typed("feeds.md", **{"hn https://example.org": site.url}):
        if words(line)[1] == "label":
            assert start(*words(line)[2:]).ask("feed/queue")["items"]
        else:
            assert command(*words(line)[1:]).status == 0
    assert "Compilers made simple" in Path("best.atom").read_text("utf-8")


def test_serving_answers_as_shown(folder, model):
    shutil.copy(model, "tickets.tamis")
    serve, curl, shown = typed("serving.md")
    _, address, _, body = words(curl)
    line = [sys.executable, "-m", *words(serve), "--port", "0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = httpx2.URL(server.stdout.readline().split()[-1]).port
            form = {"Content-Type": "application/x-www-form-urlencoded"}
            url = f"http://{address.replace('8000', str(port))}"
            answer = httpx2.post(url, content=body, headers=form, trust_env=False).json()
        finally:
            server.terminate()
    assert answer["predictions"] == [pytest.approx(json.loads(shown)["predictions"][0], abs=0.01)]
