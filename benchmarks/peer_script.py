"""What a scikit-learn user writes in place of the command.

Usage: train DATA.csv MODEL, or predict MODEL DATA.csv OUT.csv.
"""

import csv
import sys

import joblib

csv.field_size_limit(10**8)
action, *paths = sys.argv[1:]
with open(paths[action == "predict"], newline="", encoding="utf-8") as file:  # noqa: PTH123
    rows = list(csv.DictReader(file))
texts = [row["text"] for row in rows]

if action == "train":
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())
    joblib.dump(model.fit(texts, [row["label"] for row in rows]), paths[1])
else:
    predictions = joblib.load(paths[0]).predict(texts)
    with open(paths[2], "w", newline="", encoding="utf-8") as file:  # noqa: PTH123
        writer = csv.writer(file)
        writer.writerow([*rows[0], "prediction"])
        writer.writerows([*row.values(), p] for row, p in zip(rows, predictions, strict=True))
