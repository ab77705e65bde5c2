"""What a scikit-learn user writes in place of `tamis train` and `tamis predict`.

Usage: train DATA.csv MODEL, or predict MODEL DATA.csv OUT.csv.
"""

import csv
import sys
from pathlib import Path

import joblib


def read_rows(path):
    csv.field_size_limit(10**8)
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def train(data, model_path):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    rows = read_rows(data)
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())
    model.fit([row["text"] for row in rows], [row["label"] for row in rows])
    joblib.dump(model, model_path)


def predict(model_path, data, output):
    rows = read_rows(data)
    predictions = joblib.load(model_path).predict([row["text"] for row in rows])
    with Path(output).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([*rows[0], "prediction"])
        writer.writerows(
            [*row.values(), label] for row, label in zip(rows, predictions, strict=True)
        )


if __name__ == "__main__":
    {"train": train, "predict": predict}[sys.argv[1]](*sys.argv[2:])
