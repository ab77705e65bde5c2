"""The studies run from start to end, on small made-up sets of the real ones' shape."""

import os
import random
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

import polars as pl
import pytest

ROOT = Path(__file__).parent.parent
GROUPS = [
    *("talk.politics.guns", "talk.politics.misc", "talk.politics.mideast", "alt.atheism"),
    *("soc.religion.christian", "talk.religion.misc", "sci.crypt"),
]


def rows(classes, count, seed):
    rng = random.Random(seed)
    labels = rng.choices(classes, k=count)
    texts = [f"{label[-3:]} w{rng.randrange(30)} w{rng.randrange(900)}" for label in labels]
    return pl.DataFrame({"text": texts, "label": labels}).with_row_index("created_at")


@pytest.fixture
def data(folder):
    text = pl.col("text")
    for seed, split in enumerate(("train", "dev", "test")):
        sets = {
            "names": rows(["female", "man"], 100, seed),
            "discourse": rows(["Cause", "Contrast", "Manner"], 120, seed).with_columns(
                arg1=text, connective=pl.lit("so"), arg2=text.str.reverse(), type=pl.lit("Explicit")
            ),
            "hacker_news": rows(["other"] * 4 + ["popular"], 300, seed).with_columns(
                title=text, author=text.str.tail(1), url="http://h" + text.str.tail(2)
            ),
            "newsgroups20": rows(GROUPS, 35, seed).with_columns(
                text="Subject: " + text + "\n\n" + text
            ),
        }
        sets["land_conflict"] = rows(["other"] * 3 + ["conflict"], 120, seed)["text", "label"]
        for name, frame in sets.items():
            (folder / name).mkdir(exist_ok=True)
            frame.write_parquet(folder / name / f"{split}.parquet")
    others = {
        "extra_positives": rows(["conflict"], 30, 9)["text", "label"],
        "articles": pl.DataFrame({"text": ["Farmers lost land. They sued.", "The dam is done."]}),
        "policies": pl.DataFrame({"text": ["An act on the land of farmers.", "Rules for dams."]}),
    }
    for name, frame in others.items():
        frame.write_parquet(folder / "land_conflict" / f"{name}.parquet")
    return folder


@pytest.mark.parametrize("study", ["discourse", "hacker-news", "seven-classes", "land-conflict"])
def test_a_study_draws_every_chart_on_its_page(study, data, monkeypatch):
    ready = find_spec("transformers") and Path("/usr/share/wordnet").is_dir()
    if study == "land-conflict" and not (ready or os.environ.get("CI")):
        pytest.skip("needs the coref extra and WordNet")
    monkeypatch.setattr(sys, "argv", ["study", str(data), str(data / "charts")])
    runpy.run_path(str(ROOT / "examples" / f"study_{study.replace('-', '_')}.py"))
    shown = ROOT / "docs" / "studies" / study
    wanted = {path.relative_to(shown) for path in shown.rglob("*.svg")}
    assert wanted
    assert {path for path in wanted if not (data / "charts" / path).is_file()} == set()
