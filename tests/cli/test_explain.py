import re

import pytest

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


def test_terms_of_fewer_than_three_rows_are_not_listed(tickets):
    model = tamis.Classifier("fast", ngrams=1).fit(*tickets)
    terms = tamis.explain(model, label="change_pin", top=999).classes[0].terms
    rows = [set(re.findall(r"\w+|\S", text.lower())) for text in tickets[0]]
    assert min(sum(term.term in row for row in rows) for term in terms) == 3


def listed(texts, labels, label):
    model = tamis.Classifier("fast", edges=False).fit(texts, labels)
    return [term.term for term in tamis.explain(model, label=label, top=50).classes[0].terms]


def test_lists_leave_out_punctuation_and_stop_words_but_a_text_keeps_them():
    texts = [f"of the , {word} n{n} !" for n in range(20) for word in ("goal", "match")]
    texts += [f"bank n{n}" for n in range(40)]
    labels = ["sport"] * 40 + ["money"] * 40
    terms = set(listed(texts, labels, "sport"))
    assert {"goal", "match"} <= terms
    assert not terms & {"of", "the", "of the", "the ,", ",", "!"}
    explained = tamis.explain(tamis.Classifier().fit(texts, labels), "of the , goal", top=50)
    assert {"of", "the", ",", "goal"} <= {term.term for term in explained.classes[0].terms}


def test_a_question_word_that_is_the_signal_is_listed_first():
    texts = [f"{word} is the n{n} ?" for n in range(20) for word in ("who", "where")]
    assert listed(texts, ["person", "place"] * 20, "person")[0] == "who"


def test_stop_words_are_those_of_the_texts_language():
    texts = [f"die mannschaft war mit dem ball und der n{n}" for n in range(20)]
    texts += [f"eine bank ist nicht n{n}" for n in range(20)]
    words = {term for term in listed(texts, [0] * 20 + [1] * 20, 0) if term.isalpha()}
    assert words == {"mannschaft", "ball"}
    texts = [f"{words} n{n}" for words in ("they die in the war", "a bank") for n in range(20)]
    assert {"die", "war"} <= set(listed(texts, [0] * 20 + [1] * 20, 0))


def test_a_class_with_no_term_to_list_is_named_with_the_remedy(command):
    texts = ["refund a", "refund b", "refund c", "stolen wallet"]
    tamis.Classifier(edges=False).fit(texts, ["money"] * 3 + ["theft"]).save("m.tamis")
    said = command("explain", "m.tamis")
    assert "refund" in said.out and "stolen" not in said.out
    assert 'No term is listed for "theft"' in said.out + said.err
    assert "stolen" in command("explain", "m.tamis", "it was stolen").out


def test_a_text_or_an_encoder_that_the_model_cannot_use_is_refused(command, model):
    assert "no text field left" in command("explain", model, "a", "--field", "message=b").err
    assert "has no encoder" in command("explain", model, "a", "--encoder", ".").err
    with pytest.raises(tamis.TamisError, match="Leave it out"):
        tamis.explain(tamis.load(model), "a", encoder=".")
