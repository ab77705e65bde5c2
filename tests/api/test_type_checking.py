"""A type checker catches a user's mistakes, and passes correct code."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import tamis

CORRECT = """\
from pathlib import Path
from typing import assert_type

import tamis

trained = tamis.train("d.csv", Path("m.tamis"), text=["a", "b"], label="c", preset="fast", l2=1)
assert_type(trained, tamis.TrainResult)
assert_type(trained.accuracy, float | None)
assert_type(trained.model, tamis.Classifier)
assert_type(tamis.evaluate(trained.model, {"text": ["a"], "label": ["b"]}).accuracy, float)
assert_type(tamis.predict("m.tamis", ["a text"], "out.csv", top=2).rows, int)
assert_type(tamis.curve("d.csv", "l2", [0.1, 1], term_values="count").points[0].test, float)
assert_type(tamis.compare("d.csv", ["svm", "nb"], folds=3).results[0], tamis.LearnerScores)
assert_type(tamis.tune("d.csv", grid={"l2": [1, 2]}).macro_f1, float)
assert_type(tamis.link("a.csv", "b.csv", "links.csv").unmatched, int)
assert_type(tamis.load("m.tamis"), tamis.Classifier)
assert_type(tamis.feed.add("p.tamis.db", "hn", "hn:front", top=20), tamis.feed.SourcesResult)
assert_type(tamis.feed.list("p.tamis.db").notes, list[str])
tamis.serve("m.tamis", port=0)
tamis.label(browser=False)
"""
MISTAKES = {
    'tamis.train("d.csv", lable="c")': 'Unexpected keyword argument "lable".*mean "label"',
    'tamis.train("d.csv", ngrams="two")': 'Argument "ngrams" .* expected "int"',
    'tamis.train("d.csv", values="tf")': 'Argument "values" ',
    'tamis.train("d.csv", "m.tamis", True)': "Too many positional arguments",
    'tamis.train("d.csv").acuracy': 'no attribute "acuracy"',
    'tamis.predict("m.tamis")': 'Missing positional argument "data"',
    'tamis.predict("m.tamis", "d.csv", folds=3)': 'Unexpected keyword argument "folds"',
    'tamis.feed.add("p.tamis.db", "hn", page=True)': 'Unexpected keyword argument "page"',
    'tamis.feed.queue("p.tamis.db").item': 'no attribute "item"',
    'tamis.serve("m.tamis", prot=80)': 'Unexpected keyword argument "prot"',
    "tamis.Classifier(ngram=1)": 'Unexpected keyword argument "ngram"',
    "tamis.trian": 'no attribute "trian"',
}


@pytest.mark.skipif(not (find_spec("mypy") or "CI" in os.environ), reason="needs mypy")
def test_mypy_flags_each_mistake_and_nothing_else(folder):
    Path("correct.py").write_text(CORRECT)
    Path("wrong.py").write_text("\n".join(["import tamis", *MISTAKES]))
    # Only tamis is made visible, since checking its dependencies would take minutes.
    Path("site").mkdir()
    Path("site/tamis").symlink_to(Path(tamis.__file__).parent)
    flags = "--strict --no-site-packages --follow-imports=silent --no-pretty --cache-dir=cache"
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", *flags.split(), "correct.py", "wrong.py"],
        env=os.environ | {"MYPYPATH": "site"},
        capture_output=True,
        text=True,
    )
    errors = re.findall(r"^(\S+):(\d+): error: (.*)", checked.stdout, re.MULTILINE)
    lines = [("wrong.py", str(number)) for number in range(2, len(MISTAKES) + 2)]
    assert [error[:2] for error in errors] == lines, checked.stdout + checked.stderr
    for (*_, message), expected in zip(errors, MISTAKES.values(), strict=True):
        assert re.search(expected, message)
