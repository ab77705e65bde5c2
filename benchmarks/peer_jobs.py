"""What people run today for each job: `peer_jobs.py JOB`, in the folder of the inputs.

Each job imports only what it needs, as a script of its own would.
"""

import sys
from pathlib import Path


def table(name="data.csv"):
    import pandas

    return pandas.read_csv(name, dtype=str, keep_default_na=False)


def pipeline(learner=None, **features):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import Pipeline
    from sklearn.svm import LinearSVC

    terms = TfidfVectorizer(**{"ngram_range": (1, 2), "sublinear_tf": True} | features)
    return Pipeline([("terms", terms), ("learner", learner or LinearSVC())])


def held_out(model, frame, **options):
    from sklearn.model_selection import cross_val_predict

    return cross_val_predict(model, frame["text"], frame["label"], n_jobs=-1, **options)


def stored():
    import joblib

    return joblib.load("peer.joblib")


def train():
    import joblib
    from sklearn.metrics import classification_report

    print(classification_report((frame := table())["label"], held_out(pipeline(), frame)))
    joblib.dump(pipeline().fit(frame["text"], frame["label"]), "peer.joblib")


def predict():
    (frame := table()).assign(prediction=stored().predict(frame["text"])).to_csv("peer.csv")


def evaluate():
    from sklearn.metrics import classification_report

    print(classification_report((frame := table())["label"], stored().predict(frame["text"])))


def explain():
    terms, learner = stored().named_steps.values()
    print(terms.get_feature_names_out()[learner.coef_.argsort()[:, -10:]])


def compare():
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import MultinomialNB

    frame = table()
    for learner in (None, MultinomialNB(), LogisticRegression(C=100)):
        print((held_out(pipeline(learner), frame) == frame["label"]).mean())


def curve():
    from sklearn.model_selection import learning_curve

    print(learning_curve(pipeline(), (frame := table())["text"], frame["label"], n_jobs=-1))


def tune():
    from sklearn.model_selection import GridSearchCV

    search = GridSearchCV(pipeline(), {"learner__C": [0.1, 1, 10]}, n_jobs=-1)
    print(search.fit((frame := table())["text"], frame["label"]).best_params_)


def ablate():
    frame = table()
    changes = {"ngram_range": (1, 1)}, {"lowercase": False}, {"stop_words": "english"}
    for change in ({}, *changes, {"binary": True}):
        print((held_out(pipeline(**change), frame) == frame["label"]).mean())


def audit():
    from cleanlab.filter import find_label_issues
    from sklearn.linear_model import LogisticRegression

    frame = table()
    shares = held_out(pipeline(LogisticRegression(C=10)), frame, method="predict_proba")
    flagged = find_label_issues(frame["label"].factorize(sort=True)[0], shares, n_jobs=1)
    frame.assign(flagged=flagged).to_csv("peer.csv")


def explore():
    from sklearn.cluster import KMeans
    from sklearn.decomposition import NMF, TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.metrics import silhouette_score
    from sklearn.preprocessing import normalize

    terms = TfidfVectorizer(stop_words="english", min_df=2).fit_transform(
        (frame := table())["text"]
    )
    rows = normalize(TruncatedSVD(96).fit_transform(terms))
    tried = [KMeans(k).fit_predict(rows) for k in (2, 3, 4, 6, 8, 12, 20, 30, 45, 60)]
    best = max(tried, key=lambda labels: silhouette_score(rows, labels, sample_size=1_500))
    for cluster in set(best):
        NMF(7, init="random").fit(terms[best == cluster])
    frame.assign(cluster=best).to_csv("peer.csv")


def link():
    import bm25s

    words = bm25s.tokenize(list((frame := table())["text"]), show_progress=False)
    (index := bm25s.BM25()).index(words, show_progress=False)
    found, _ = index.retrieve(words, k=1, n_threads=-1, show_progress=False)
    frame.assign(target=found[:, 0]).to_csv("peer.csv")


def add():
    import sqlite3

    Path("peer.db").unlink(missing_ok=True)
    with sqlite3.connect("peer.db") as database:
        table().drop_duplicates("text").to_sql("rows", database)


def export():
    import sqlite3

    import pandas

    pandas.read_sql("SELECT * FROM rows", sqlite3.connect("peer.db")).to_csv("peer.csv")


def backup():
    import sqlite3

    Path("peer-copy.db").unlink(missing_ok=True)
    sqlite3.connect("project").backup(sqlite3.connect("peer-copy.db"))


def distill():
    import joblib

    texts = table()["text"]
    joblib.dump(pipeline().fit(texts, stored().predict(texts)), "peer-student.joblib")


def simulate():
    """ASReview's default model, without ASReview's own bookkeeping."""
    import numpy as np
    from sklearn.svm import LinearSVC

    frame = table("screening.csv")
    terms = pipeline(max_df=0.95)[0].fit_transform(frame["text"])
    relevant = (frame["label"] == "yes").to_numpy()
    read = [relevant.argmax(), relevant.argmin()]
    while len(read) < 300:
        found = relevant[read]
        weights = np.where(found, 1, found.sum() / (9.8 * (~found).sum()))
        learner = LinearSVC(C=0.11).fit(terms[read], found, weights / weights.mean())
        scores = learner.decision_function(terms)
        scores[read] = -np.inf
        read.append(scores.argmax())


def dedupe(data="data.csv", output="peer.csv"):
    import polars
    from datasketch import MinHash, MinHashLSH

    frame, index, kept = polars.read_csv(data), MinHashLSH(0.7, 128), []
    words = (text.lower().encode().split() for text in frame["text"])
    terms = (w + list(map(bytes.__add__, w, w[1:])) for w in words)
    for row, sketch in enumerate(MinHash.generator(terms)):
        if not index.query(sketch):
            index.insert(row, sketch)
            kept.append(row)
    frame[kept].write_csv(output)


def augment():
    """Synonym replacement as in Wei and Zou 2019: a tenth of the words, by any of their senses."""
    import random

    from nltk.corpus import wordnet

    def changed(text):
        words = text.split()
        wanted = max(len(words) // 10, 1)
        for at in random.sample(range(len(words)), len(words)):
            names = {name for sense in wordnet.synsets(words[at]) for name in sense.lemma_names()}
            if others := sorted(names - {words[at].lower()}):
                words[at], wanted = random.choice(others), wanted - 1
            if not wanted:
                break
        return " ".join(words)

    (frame := table()).assign(copy=frame["text"].map(changed)).to_csv("peer.csv")


def fetch():
    import feedparser

    print(len(feedparser.parse("feed.rss").entries))


def queue():
    from sklearn.linear_model import LogisticRegression

    past, new = table("likes.csv"), table()
    model = pipeline(LogisticRegression(C=0.1), ngram_range=(1, 1), binary=True)
    scores = model.fit(past["title"], past["label"]).decision_function(new["text"][-10_000:])
    print(scores.argsort()[-20:])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
