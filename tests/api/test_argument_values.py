"""Defaults are never refused, and a value of the wrong type is refused by the option's name."""

import inspect
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import tamis
from tamis import Classifier, TamisError
from tamis.options.model import ModelOptions
from tamis.project.annotations import AnnotationLog
from tamis.project.store import Project

FUNCTIONS = {
    f"{prefix}{name}": getattr(module, name)
    for prefix, module in (("", tamis), ("feed.", tamis.feed))
    for name in module.__all__
    if inspect.isfunction(getattr(module, name))
}
TEXTS = ["my card is lost", "a lost card", "change my pin", "a new pin"]
LABELS = ["card", "card", "pin", "pin"]
DATA = {"text": TEXTS, "label": LABELS}


def required(function):
    declared = function.options.declared.items()
    return {name: "x" for name, option in declared if option.required and not option.variadic}


def defaults(function):
    parameters = inspect.signature(function).parameters.values()
    return {item.name: item.default for item in parameters if item.default is not item.empty}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_forwarding_every_default_or_none_is_like_passing_nothing(name):
    # A function sees only its options, so equal options give equal results.
    function = FUNCTIONS[name]
    arguments = [*required(function).values(), *(["hn"] if name == "feed.remove" else [])]
    plain = function.options(*arguments)
    nones = {key: None for key in defaults(function) if key != "threshold"}
    for keywords in (defaults(function), nones):
        forwarded = function.options(*arguments, **keywords)
        assert repr(forwarded.to_dict()) == repr(plain.to_dict())
        assert forwarded.given() == plain.given()


def test_forwarded_defaults_leave_a_projects_settings_and_typed_ones_change_them(folder):
    def stored():
        with Project("p.tamis.db") as project, project.read_transaction():
            return AnnotationLog(project).settings.preset

    tamis.add("p.tamis.db", DATA, preset="fast")
    tamis.add("p.tamis.db", **defaults(tamis.add))
    assert stored() == "fast"
    tamis.add("p.tamis.db", preset="balanced")
    assert stored() == "balanced"


def test_a_default_is_not_refused_where_it_has_no_effect(ticket_frame):
    rows = ticket_frame[:60].select(text="message", label="topic")
    assert tamis.train(rows, learner="svm", preset="balanced", score=False).learner == "svm"
    assert tamis.audit(rows, preset="fast", stratify=True, repeats=None).rows == 60
    assert tamis.curve(rows, "ngrams", [1], ngrams=2, preset="fast", folds=2).best == 1
    forwarded = tamis.train(rows, **defaults(tamis.train) | {"progress": None})
    assert forwarded.to_dict() == tamis.train(rows).to_dict()
    with pytest.raises(TamisError, match="--no-stratify has no effect on audit"):
        tamis.audit(rows, stratify=False)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_value_of_the_wrong_type_is_refused_by_the_options_name(name):
    function = FUNCTIONS[name]
    for key, option in function.options.declared.items():
        # No option takes a complex number, and only tables may be of an unforeseen type.
        is_table = "HasColumns" in str(option.type)
        for value in [1j] if is_table else [1j, object()]:
            with pytest.raises(TamisError, match=f"^{key} is "):
                option.check([value] if option.variadic else value)


@pytest.mark.parametrize("key", ModelOptions.declared)
def test_any_value_of_a_models_parameter_either_works_or_raises_a_tamis_error(key, folder):
    for value in (True, 3, [1.5, None], {"a": None}, np.array(["a", "my"]), pd.Series([1, 2])):
        try:
            Classifier("fast").set_params(**{key: value}).fit(TEXTS, LABELS).save("m.tamis")
        except TamisError as error:
            assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"progress": True}, "progress is True. Give a function"),
        ({"report": True}, "report is True. Give a path"),
        ({"encoding": 3}, "encoding is 3. Give a string"),
        ({"weight": np.arange(4)}, "weight is an array. Give the name of a column"),
        ({"label": pd.Series(LABELS, name="y")}, "label is a Series. Give the name of a column"),
        ({"test": 0.2}, "test is 0.2.* use holdout"),
        ({"class_weight": [1, 2]}, "class_weight is .* a weight for each class"),
        ({"class_weight": 3}, "class_weight is .* a weight for each class"),
        ({"class_weight": {"pin": "a"}}, "class_weight is a dict. Give a number"),
        ({"seed": 2**70}, "from 0 to 9,223,372,036,854,775,807"),
        ({"describe": {}}, 'Did you mean "descriptions"'),
        ({"feature": {}}, 'Did you mean "features"'),
        ({"no_score": True}, "Did you mean score=False"),
        ({"random_state": 0}, 'scikit-learn is "seed"'),
        ({"ngram_range": (1, 2)}, 'scikit-learn is "ngrams"'),
        ({"score": False, "folds": 3}, "--folds is the keyword folds, and --no-score is score=F"),
    ],
)
def test_the_message_says_what_to_pass(keywords, message):
    with pytest.raises(TamisError, match=message):
        tamis.train(DATA, **keywords)


def test_methods_refuse_wrong_types_too():
    model = Classifier("fast").fit(TEXTS, LABELS)
    for call, message in [
        (lambda: model.save(None), "path is None"),
        (lambda: tamis.load(None), "path is None"),
        (lambda: tamis.explain(model, fields="a"), "fields is .* Give a dict"),
        (lambda: model.fit(TEXTS, LABELS, sample_weight="w"), "sample_weight"),
        (lambda: model.fit(sparse.eye(4).tocsr(), LABELS), "Leave out the vectoriser"),
        (lambda: Classifier(n_jobs=2), 'scikit-learn is "threads"'),
        (lambda: Classifier(C=1), 'scikit-learn is "l2"'),
    ]:
        with pytest.raises(TamisError, match=message):
            call()
    with pytest.raises(TypeError, match='Did you mean "wordNgrams"'):
        tamis.fasttext.train_supervised("train.txt", wordNgram=2)


def test_arrays_and_series_are_read_as_lists_and_dicts(folder):
    words = np.array(["a", "my"])
    model = Classifier("fast", stop_words=words, class_weight=pd.Series({"pin": 2}))
    model.fit(TEXTS, LABELS).save("m.tamis")
    assert "my" not in model.get_feature_names_out()
    assert tamis.load("m.tamis").get_params()["class_weight"] == {"pin": 2}
    assert "my" not in Classifier(stop_words=True).fit(TEXTS, LABELS).get_feature_names_out()
    options = tamis.compare.options(DATA, np.array(["nb", "svm"]), text=pd.Index(["a", "b"]))
    assert (options.learners, options.text) == (["nb", "svm"], ["a", "b"])


def test_charts_are_saved_only_in_formats_that_exist(ticket_frame, folder):
    result = tamis.train(
        ticket_frame[:60].select(text="message", label="topic"), preset="fast", folds=2
    )
    with pytest.raises(TamisError, match=r'formats is "pdf". Give one of png, svg'):
        result.save_charts("charts", ["svg", "pdf"])
    assert not Path("charts").exists()
    assert {path.suffix for path in result.save_charts("charts", "svg")} == {".svg"}


def test_the_documented_formula_gives_the_decision_function():
    model = Classifier("fast", edges=False).fit(TEXTS, LABELS)
    terms = model.get_feature_names_out().tolist()
    idf = dict(zip(terms, model.idf_, strict=True))
    assert idf["pin"] == pytest.approx(1 + np.log(5 / 3))
    assert idf["my pin"] == pytest.approx(0.6 * (1 + np.log(5 / 2)))
    values = np.isin(terms, ["change", "my", "pin", "change my", "my pin"]) * model.idf_
    values /= np.linalg.norm(values)
    expected = values @ model.coef_.T + model.intercept_
    assert model.decision_function(["change my pin"]) == pytest.approx(expected, abs=1e-4)
    assert model.feature_names_in_.tolist() == ["text"]


@pytest.mark.parametrize(
    ("sentences", "changes", "note"),
    [
        (
            ["Meine Rechnung ist leider falsch gewesen", "Das Paket wurde noch nicht geliefert"],
            {"with German stemming": "german", "dropping German stop words": "german"},
            "taken to be in German",
        ),
        (
            ["Moja faktura jest niestety błędna", "Paczka jeszcze nie została dostarczona"],
            {"dropping Polish stop words": "polish"},
            "taken to be in Polish",
        ),
        (
            ["제 청구서가 잘못되었습니다", "소포가 아직 배달되지 않았습니다"],
            {"dropping Korean stop words": "korean"},
            "no stemmer for Korean",
        ),
    ],
)
def test_ablate_tries_the_stemmer_and_stop_words_of_the_texts_language(sentences, changes, note):
    texts = [f"{sentences[row % 2]} {row}" for row in range(20)]
    result = tamis.ablate({"text": texts, "label": ["a", "b"] * 10}, preset="fast", folds=2)
    tried = {
        variant.name: variant.changes.get("stem") or variant.changes.get("stop_words")
        for variant in result.results
    }
    assert tried.items() >= changes.items()
    assert "english" not in tried.values()
    assert note in " ".join(result.notes)


def test_the_result_of_explore_can_be_pickled(ticket_frame):
    result = tamis.explore(ticket_frame[:60].select(text="message"), preset="fast", clusters=3)
    copy = pickle.loads(pickle.dumps(result))
    texts = result.table["text"]
    assert copy.survey.place(texts).tolist() == result.table["cluster"].to_list()
    assert copy.survey.points().shape == (60, 2)
