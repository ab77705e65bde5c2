import os
import random
import zipfile
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tamis
from tamis.rewrite import wordnet
from tamis.rewrite.columns import make_synonym_copies
from tamis.rewrite.tagger import load_brill_rules, load_textblob

SYSTEM = Path("/usr/share/wordnet")
pytestmark = pytest.mark.skipif(
    not (SYSTEM.is_dir() or os.environ.get("CI")), reason="needs Debian's wordnet-base"
)


def variants(text):
    return set(make_synonym_copies([text], 20, 0, None)[0])


def test_synonyms_keep_the_part_of_speech_and_the_form():
    assert variants("the cars") == {"the autos", "the automobiles"}
    assert "an automobile" in variants("a car")
    assert "they purchased it" in variants("they bought it")
    assert "a big one" in variants("a large one")


def test_names_negations_and_addresses_stay():
    text = "Bill Gates didn't buy a large house in Reading, never at https://a.example/car or @car"
    found = variants(text)
    assert len(found - {text}) > 1
    for one in found:
        assert one.startswith("Bill Gates didn't ")
        assert one.endswith(" in Reading, never at https://a.example/car or @car")


def test_copies_are_marked_and_depend_on_the_seed_alone(ticket_frame):
    first, again, other = (
        tamis.prepare(ticket_frame[:50], augment=2, seed=seed).table for seed in (0, 0, 1)
    )
    assert (first.equals(again), first.equals(other), first[:50, :2].equals(ticket_frame[:50])) == (
        True,
        False,
        True,
    )
    copies = first.filter("augmented")
    sources = ticket_frame[copies["source_row"]]
    assert copies.height > 40 and (copies["message"] != sources["message"]).all()
    assert copies["topic"].equals(sources["topic"])
    with pytest.raises(tamis.TamisError, match="already"):
        tamis.prepare(first, augment=1)


@pytest.fixture(scope="module")
def noise(ticket_frame):
    """Only a leak can score above chance on these labels."""
    return ticket_frame[:300].select(
        "message", label=pl.Series(random.Random(0).choices("ab", k=300))
    )


def test_copies_in_a_file_stay_with_their_source_and_are_never_scored(noise, folder):
    table = tamis.prepare(noise.with_row_index("id"), augment=5).table.sample(
        fraction=1, shuffle=True, seed=0
    )
    table.rename({"label": "kind"}).write_csv("more.csv")
    result = tamis.train("more.csv")
    assert (result.scores.rows, result.trained_rows) == (300, table.height)
    assert result.accuracy < 0.6
    assert abs(result.model.predict_proba(["my card has not come"])[0, 0] - 0.5) < 0.2
    assert tamis.evaluate(result.model, "more.csv").scores.rows == 300


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"preset": "semantic"},
        {"learner": "maxent", "early_stopping": 0.2},
        {"resample": "smote"},
    ],
)
def test_augmenting_in_training_leaks_nothing(noise, options):
    result = tamis.train(
        noise[:150], augment=2, unlabelled=None if options else noise[150:], **options
    )
    assert (result.scores.rows, result.accuracy < 0.63) == (150, True)


def test_a_model_learns_from_the_copies_and_predicts_without_wordnet(folder, ticket_frame):
    texts, labels = ["the cars", "the doctors"], ["thing", "person"]
    tamis.Classifier("fast", augment=4, wordnet=SYSTEM).fit(texts, labels).save("m.tamis")
    model = tamis.load("m.tamis")
    assert (model.predict(["autos", "physicians"]).tolist(), model.wordnet) == (labels, None)
    names = [one.name for one in tamis.ablate(ticket_frame[:100], preset="fast", augment=1).results]
    assert "without augmenting" in names


def test_wordnet_is_downloaded_once_or_the_error_says_what_to_do(folder, monkeypatch):
    calls = []

    # NLTK refuses servers on loopback, so this stands in for its download.
    def download(name, place, **_):
        calls.append(name)
        if len(calls) == 1:
            raise ValueError("Error loading wordnet")
        Path(place, "corpora").mkdir()
        with zipfile.ZipFile(Path(place, "corpora", "wordnet.zip"), "w") as archive:
            archive.writestr("wordnet/index.noun", "nouns")

    monkeypatch.setenv("TAMIS_CACHE", str(folder))
    monkeypatch.setattr(wordnet, "_SYSTEM_FOLDERS", ())
    monkeypatch.setattr("nltk.download", download)
    with pytest.raises(tamis.TamisError, match="--wordnet"):
        wordnet.find_wordnet(None)
    for _ in range(2):
        assert Path(wordnet.find_wordnet(None), "index.noun").read_text() == "nouns"
    assert calls == ["wordnet"] * 2
    Path(wordnet.find_wordnet(None), "index.noun").write_text("no\0\0s")
    assert Path(wordnet.find_wordnet(None), "index.noun").read_text() == "nouns"


@given(st.randoms(use_true_random=False))
def test_indexed_brill_rules_give_the_same_tags_as_textblob(rng):
    context = load_textblob().lexicon.context
    rules = rng.sample(list(context), 4)
    cells = [cell for rule in rules for cell in (rule[0], *rule[3:]) if cell != "STAART"]
    draw = random.Random(rng.random()).choice
    tagged = [[draw(cells), draw(cells)] for _ in range(rng.randrange(300))]
    assert load_brill_rules().retag(tagged) == [tag for _, tag in context.apply(tagged)]
