"""Results have real attributes, tables, and JSON keys that the reference lists."""

import dataclasses
import re
from pathlib import Path

import polars as pl
import pytest

import tamis

REFERENCE = Path(__file__).parents[2] / "docs/reference/commands.md"
FAST = {"preset": "fast", "folds": 2}


@pytest.fixture(scope="module")
def results(examples, tmp_path_factory):
    """One result of each command that has a table, by the command's name."""
    folder = tmp_path_factory.mktemp("results")
    rows = pl.read_csv(examples / "tickets.csv").select(text="message", label="topic")[:200]
    trained = tamis.train(rows, **FAST)
    project = folder / "p.tamis.db"
    feeds = folder / "feeds.tamis.db"
    item = "<item><title>Post {0}</title><link>https://example.org/{0}</link></item>"
    items = "".join(map(item.format, range(8)))
    (folder / "news.xml").write_text(f'<rss version="2.0"><channel>{items}</channel></rss>')
    return {
        "train": trained,
        "predict": tamis.predict(trained.model, rows, keep="change_pin"),
        "evaluate": tamis.evaluate(trained.model, examples / "checked.csv", metric="top_2"),
        "explain": tamis.explain(trained.model, top=2),
        "compare": tamis.compare(rows, ["svm", "nb"], folds=2),
        "curve": tamis.curve(rows, "char_ngrams", ["0", "2-3"], **FAST),
        "ablate": tamis.ablate(rows, **FAST),
        "tune": tamis.tune(rows, grid={"l2": [0.5, 2], "keep_case": [True]}, **FAST),
        "audit": tamis.audit(rows, **FAST),
        "simulate": tamis.simulate(rows, positive="change_pin", budget=20),
        "explore": tamis.explore(rows, preset="fast", clusters=3, keep=[0]),
        "link": tamis.link(rows[:5], rows, preset="fast"),
        "prepare": tamis.prepare(rows, dedupe=True),
        "add": tamis.add(project, rows),
        "history": tamis.history(project),
        "export": tamis.export(project, predictions=False),
        "feed add": tamis.feed.add(feeds, folder / "news.xml"),
        "feed fetch": tamis.feed.fetch(feeds),
        "feed list": tamis.feed.list(feeds),
        "feed queue": tamis.feed.queue(feeds, top=3),
        "feed rules": tamis.feed.rules(feeds, block_pattern="Post 1|Post 2"),
        "feed quality": tamis.feed.quality(feeds),
    }


def test_every_result_is_an_exported_type_with_a_table_for_polars_and_pandas(results):
    for name, result in results.items():
        home = tamis.feed if name.startswith("feed") else tamis
        assert getattr(home, type(result).__name__) is type(result)
        assert isinstance(result.table, pl.DataFrame)
        frame = result.to_pandas()
        assert (list(frame.columns), frame.shape) == (result.table.columns, result.table.shape)
        # There are no labels for the queue's model to learn from.
        assert result.table.height or name == "feed quality"
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.notes = []


def test_tables_hold_what_the_json_holds(results):
    def without(records, *keys):
        return [{key: record[key] for key in record if key not in keys} for record in records]

    json = {name: result.to_dict() for name, result in results.items()}
    table = {name: result.table for name, result in results.items()}
    for name in ("train", "evaluate"):
        assert table[name].to_dicts() == json[name]["per_class"]
    assert table["compare"].to_dicts() == without(json["compare"]["results"], "test", "train")
    assert table["curve"]["value"].to_list() == ["0", "2-3"]
    assert table["curve"]["test"].to_list() == [point["test"] for point in json["curve"]["points"]]
    intervals = [tuple(variant["change_interval"]) for variant in json["ablate"]["results"]]
    assert table["ablate"].select("change_low", "change_high").rows() == intervals
    assert table["tune"].columns == ["l2", "keep_case", "score", "spread"]
    assert table["tune"].row(0, named=True).items() >= json["tune"]["best"].items()
    first = json["explain"]["classes"][0]
    assert table["explain"].row(0, named=True) == {"label": first["label"], **first["terms"][0]}
    assert table["feed fetch"].select("items", "new").rows() == [(8, 8)]
    assert table["feed list"].to_dicts() == json["feed list"]["sources"]
    assert table["feed queue"]["title"].to_list() == [
        i["title"] for i in json["feed queue"]["items"]
    ]
    assert table["feed rules"].row(0)[1:4] == ("block", "pattern", "Post 1|Post 2")
    assert table["feed rules"]["items"].to_list() == [2]


def test_every_score_is_an_attribute_that_dir_lists(results):
    for result in (results["train"], results["evaluate"], results["tune"]):
        for field in dataclasses.fields(tamis.Scores):
            assert field.name in dir(result)
            assert getattr(result, field.name) == getattr(result.scores, field.name)
        assert isinstance(result.model, tamis.Classifier)
        assert not hasattr(result, "acuracy")


def test_json_keys_are_attributes_and_dir_lists_no_internals(results):
    for name, result in results.items():
        # The rows themselves are in `table`.
        assert result.to_dict().keys() - {"predictions", "links"} <= set(dir(result)), name
        assert not {"TITLE", "blocks", "origin", "fitted", "experiment"} & set(dir(result))
    assert "Attributes: accuracy, accuracy_interval," in tamis.TrainResult.__doc__


def test_a_model_that_was_not_scored_has_no_scores_and_an_empty_table():
    result = tamis.train({"text": ["good", "bad"], "label": ["a", "b"]}, score=False)
    assert (result.accuracy, result.per_class, result.mistakes) == (None, None, [])
    assert result.to_pandas().shape == (0, 5)


def test_the_reference_lists_every_json_key(results):
    sections = dict(
        re.findall(r"^## ([^\n]+)\n(.*?)(?=^## )", REFERENCE.read_text("utf-8"), re.M | re.S)
    )
    for name, result in results.items():
        text = sections[name] + (sections["evaluate"] if name in ("train", "tune") else "")
        assert [key for key in result.to_dict() if f"`{key}`" not in text] == [], name
