"""What people run today for each command's job: `peer_jobs.py JOB DATA FOLDER`.

Each job imports only what it needs, as a script of its own would.
"""

import sys
from pathlib import Path

job, data, place = sys.argv[1], sys.argv[2], Path(sys.argv[3])


def table():
    import pandas

    return pandas.read_csv(data, dtype=str, keep_default_na=False)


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

    return joblib.load(place / "peer.joblib")


def train():
    import joblib
    from sklearn.metrics import classification_report

    print(classification_report((frame := table())["label"], held_out(pipeline(), frame)))
    joblib.dump(pipeline().fit(frame["text"], frame["label"]), place / "peer.joblib")


def predict():
    (frame := table()).assign(prediction=stored().predict(frame["text"])).to_csv(place / "peer.csv")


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
    frame.assign(flagged=flagged).to_csv(place / "peer.csv")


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
    frame.assign(cluster=best).to_csv(place / "peer.csv")


def link():
    import bm25s

    words = bm25s.tokenize(list((frame := table())["text"]), show_progress=False)
    (index := bm25s.BM25()).index(words, show_progress=False)
    found, _ = index.retrieve(words, k=1, n_threads=-1, show_progress=False)
    frame.assign(target=found[:, 0]).to_csv(place / "peer.csv")


def add():
    import sqlite3

    (place / "peer.db").unlink(missing_ok=True)
    with sqlite3.connect(place / "peer.db") as database:
        table().drop_duplicates("text").to_sql("rows", database)


def export():
    import sqlite3

    import pandas

    pandas.read_sql("SELECT * FROM rows", sqlite3.connect(place / "peer.db")).to_csv(
        place / "o.csv"
    )


globals()[job]()
