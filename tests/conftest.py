import json
import os
import random
import shutil
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest
from hypothesis import HealthCheck, settings

import tamis
from tamis.cli.main import run

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=80,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of vectors."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TAMIS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parent.parent / "examples"


@pytest.fixture(scope="session")
def tickets(examples):
    frame = pl.read_csv(examples / "tickets.csv")
    return frame["message"].to_list(), frame["topic"].to_list()


@pytest.fixture(scope="session")
def checked(examples):
    frame = pl.read_csv(examples / "checked.csv")
    return frame["message"].to_list(), frame["topic"].to_list()


@pytest.fixture(scope="session")
def model(examples, tmp_path_factory):
    """The path of a model trained on the example tickets."""
    path = tmp_path_factory.mktemp("model") / "tickets.tamis"
    tamis.train(examples / "tickets.csv", path, score=False)
    return path


@pytest.fixture(params=["fast", "balanced"])
def preset(request):
    return request.param


@pytest.fixture(scope="session")
def noisy():
    """Makes two overlapping classes, "rare" and "usual", with a known share of the first."""

    def make(rows, share, seed=0):
        rng = random.Random(seed)
        labels = ["rare" if rng.random() < share else "usual" for _ in range(rows)]
        leaning = {"rare": [3] * 10 + [1] * 90, "usual": [1] * 100}
        words = [f"w{number}" for number in range(100)]
        return [" ".join(rng.choices(words, leaning[label], k=10)) for label in labels], labels

    return make


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def command(capfd, folder):
    """Runs the command in this process."""

    def call(*arguments):
        capfd.readouterr()
        return Outcome(run(list(map(str, arguments))), *capfd.readouterr())

    return call


@pytest.fixture(scope="module")
def browser():
    names = "chromium", "chromium-browser", "google-chrome"
    chromium = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    if chromium is None:
        assert not os.environ.get("CI"), "Chromium is needed"
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield (launched := playwright.chromium.launch(executable_path=chromium))
        launched.close()


@pytest.fixture(scope="session")
def pile(examples):
    """The example tickets, of which 1 in 8 or so is about changing a PIN."""
    return pl.read_csv(examples / "tickets.csv").select("message", "topic")


@pytest.fixture
def finding(pile, folder):
    """The path of a project that looks for tickets about PINs, and has no label yet."""
    tamis.add("pins.tamis.db", pile.select("message"), description="change my pin")
    return folder / "pins.tamis.db"
