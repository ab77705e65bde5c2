import re

import tamis


def test_each_class_lists_its_real_words(command, model):
    classes = command("explain", model, "--json", "--top", 3).json["classes"]
    words = {one["label"]: [term["term"] for term in one["terms"]] for one in classes}
    assert {len(terms) for terms in words.values()} == {3}
    assert "refund" in words["request_refund"] and "pin" in words["change_pin"]


def test_one_prediction_is_explained_by_its_own_words(command, model):
    result = command("explain", model, "--json", "Give me a REFUND").json
    assert result["prediction"] == "request_refund"
    assert result["classes"][0]["terms"][0]["term"] == "refund"
    against = command("explain", model, "Give me a REFUND", "--class", "change_pin", "--json").json
    assert against["classes"][0]["terms"][0]["weight"] < 0


def test_fields_accents_and_edges_are_readable(command):
    data = {"text": ["Zoë", "Léo"], "by": ["Ann Lee", "Bo"], "label": ["f", "m"]}
    tamis.train(data, "m.tamis", category="by")
    out = command("explain", "m.tamis", "Zoë", "--field", "by=ann lee", "--top", 20).out
    assert all(term in out for term in ("text: zoë", "text: zo…", "text: …oë", "by: ann lee"))


def test_unknown_text_is_said_to_be_unknown(command, model):
    assert "No term is known" in command("explain", model, "中文").out


def test_terms_of_a_single_row_come_last(tickets):
    model = tamis.Classifier("fast", ngrams=1).fit(*tickets)
    terms = tamis.explain(model, label="change_pin", top=999).classes[0].terms
    rows = [set(re.findall(r"\w+|\S", text.lower())) for text in tickets[0]]
    lone = [sum(term.term in row for row in rows) == 1 for term in terms]
    assert lone == sorted(lone)
    assert terms[lone.index(True)].weight > terms[lone.index(True) - 1].weight
