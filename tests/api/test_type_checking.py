"""A type checker catches a user's mistakes, and passes correct code."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import tamis

CORRECT = """\
from pathlib import Path
from typing import Any, assert_type

import numpy as np

import tamis

trained = tamis.train("d.csv", Path("m.tamis"), text=["a", "b"], label="c", preset="fast", l2=1)
assert_type(trained, tamis.TrainResult)
assert_type(trained.accuracy, float | Any)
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
print(trained.accuracy > 0.9, tamis.predict("m.tamis", "d.csv", top=np.int64(2)).table.head())
tamis.Classifier(ngrams=np.int64(2), l2=np.float32(1), keep_case=np.True_, stop_words={"a"})
tamis.Classifier(features={"digit": "[0-9]", "length": lambda text: len(text)})
tamis.train("d.csv", folds=np.int64(3), positive=np.int64(1), text=np.array(["a"]))
tamis.curve("d.csv", "l2", np.logspace(0, 1, 3))
tamis.tune("d.csv", grid={"ngrams": np.arange(1, 3)})
"""
MISTAKES = {
    'tamis.train("d.csv", lable="c")': 'Unexpected keyword argument "lable".*mean "label"',
    'tamis.train("d.csv", ngrams="two")': 'Argument "ngrams" .* expected "SupportsIndex"',
    'tamis.train("d.csv", values="tf")': 'Argument "values" ',
    'tamis.train("d.csv", "m.tamis", True)': "Too many positional arguments",
    'tamis.train("d.csv").acuracy': 'no attribute "acuracy"',
    'tamis.predict("m.tamis")': 'Missing positional argument "data"',
    'tamis.predict("m.tamis", "d.csv", folds=3)': 'Unexpected keyword argument "folds"',
    'tamis.feed.add("p.tamis.db", "hn", page=True)': 'Unexpected keyword argument "page"',
    'tamis.feed.queue("p.tamis.db").item': 'no attribute "item"',
    'tamis.serve("m.tamis", prot=80)': 'Unexpected keyword argument "prot"',
    "tamis.Classifier(ngram=1)": 'Unexpected keyword argument "ngram"',
    'tamis.train("d.csv", folds=2.5)': 'Argument "folds" ',
    'tamis.train("d.csv").accuracy.upper()': 'no attribute "upper"',
    "tamis.trian": 'no attribute "trian"',
}


@pytest.mark.skipif(not (find_spec("mypy") or "CI" in os.environ), reason="needs mypy")
def test_mypy_flags_each_mistake_and_nothing_else(folder):
    Path("correct.py").write_text(CORRECT)
    Path("wrong.py").write_text("\n".join(["import tamis", *MISTAKES]))
    # Only tamis and NumPy are made visible, since checking all dependencies would take minutes.
    Path("site").mkdir()
    Path("site/tamis").symlink_to(Path(tamis.__file__).parent)
    Path("site/numpy").symlink_to(Path(np.__file__).parent)
    flags = "--strict --no-site-packages --follow-imports=silent --no-pretty --cache-dir=cache"
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", *flags.split(), "correct.py", "wrong.py"],
        env=os.environ | {"MYPYPATH": "site"},
        capture_output=True,
        text=True,
    )
    # Errors in NumPy's own stubs, which lie in a folder, are not matched.
    errors = re.findall(r"^(\w+\.py):(\d+): error: (.*)", checked.stdout, re.MULTILINE)
    lines = [("wrong.py", str(number)) for number in range(2, len(MISTAKES) + 2)]
    assert [error[:2] for error in errors] == lines, (errors, checked.stderr)
    for (*_, message), expected in zip(errors, MISTAKES.values(), strict=True):
        assert re.search(expected, message)
