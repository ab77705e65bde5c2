import os
from importlib.util import find_spec

import polars as pl
import pytest

import tamis
from tamis.rewrite import pronouns
from tamis.rewrite.pronouns import replace_pronouns

pytestmark = pytest.mark.skipif(
    not (find_spec("transformers") or os.environ.get("CI")), reason="needs the coref extra"
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Maria Lopez sold her farm. She moved away.",
            "Maria Lopez sold Maria Lopez's farm. Maria Lopez moved away.",
        ),
        (
            "Anna called Peter because he had asked her to.",
            "Anna called Peter because Peter had asked Anna to.",
        ),
        (
            "A farmer lost his cow. He was sad.",
            "A farmer lost the farmer's cow. The farmer was sad.",
        ),
        (
            "Villagers blocked the road. They're angry.",
            "Villagers blocked the road. The villagers are angry.",
        ),
        (
            "Siemens said on Monday that it would close a plant.",
            "Siemens said on Monday that Siemens would close a plant.",
        ),
        (
            "\U0001f600 Zoë Müller hurt herself, so she stayed home.",
            "\U0001f600 Zoë Müller hurt herself, so Zoë Müller stayed home.",
        ),
    ],
)
def test_pronouns_become_what_they_stand_for(text, expected):
    assert replace_pronouns(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "The match was called off because it was raining.",
        "The court said that it is important to hear both sides.",
        "It seems that the company knew. It took years to prove.",
        "She said it was fine.",
        "The bank runs IT for the council.",
        "",
    ],
)
def test_pleonastic_and_ambiguous_pronouns_are_kept(text):
    assert replace_pronouns(text) == text


def test_a_long_text_is_resolved_to_its_end_and_nothing_else_changes():
    filler = "Prices rose again in the spring, and the roads stayed closed.\n" * 12
    text = "".join(
        f"{filler}{name} said that she would appeal. "
        for name in ("Asha", "Bella", "Carla", "Dora")
    )
    expected = text
    for name in ("Asha", "Bella", "Carla", "Dora"):
        expected = expected.replace(" she ", f" {name} ", 1)
    assert replace_pronouns(text) == expected


def test_prepare_rewrites_the_text_alone_and_a_second_run_reads_the_cache(command, monkeypatch):
    frame = pl.DataFrame(
        {"text": ["Omar sold his shop.", None], "note": ["Omar sold his shop.", "x"]}
    )
    frame.write_parquet("in.parquet")
    for _ in range(2):
        options = "--text", "text", "--resolve-pronouns", "-o", "out.parquet"
        assert command("prepare", "in.parquet", *options).status == 0
        assert pl.read_parquet("out.parquet").equals(
            frame.with_columns(text=pl.Series(["Omar sold Omar's shop.", None]))
        )
        monkeypatch.setattr(pronouns, "replace_pronouns", None)


def test_a_model_of_resolved_texts_resolves_when_it_predicts(folder):
    # The words and their pairs are the same in both classes until "he" has a name.
    places = ["Rome", "Oslo", "Lima", "Cairo", "Paris", "Delhi"]
    texts = [
        f"Anna met Peter in {place}, and {who} won." for place in places for who in ("he", "she")
    ]
    tamis.Classifier("fast", resolve_pronouns=True).fit(texts, ["him", "her"] * 6).save("m.tamis")
    model = tamis.load("m.tamis")
    asked = ["Peter met Anna, and she won.", "Peter met Anna, and Anna won."]
    first, second = model.predict_proba(asked)
    assert (first.tolist(), model.predict(asked)[0]) == (second.tolist(), "her")
    assert "anna won" in str(tamis.explain(model, asked[0]))
    ablation = tamis.ablate(
        {"text": texts, "label": ["him", "her"] * 6}, preset="fast", resolve_pronouns=True
    )
    assert "without resolving pronouns" in [one.name for one in ablation.results]
