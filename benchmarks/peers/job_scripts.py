"""The script that people write today for each job. Usage: JOB, in the folder of data.csv.

Each job imports only what it needs, as a script of its own would.
"""

import sys

MODEL = "peer.joblib"
OUTPUT = "peer.csv"


def read_data():
    import pandas as pd

    return pd.read_csv("data.csv", dtype=str, keep_default_na=False)


def make_model(learner=None, **feature_options):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import Pipeline
    from sklearn.svm import LinearSVC

    tfidf = TfidfVectorizer(**{"ngram_range": (1, 2), "sublinear_tf": True} | feature_options)
    return Pipeline([("tfidf", tfidf), ("learner", learner or LinearSVC())])


def load_model():
    import joblib

    return joblib.load(MODEL)


def predict_out_of_fold(model, frame, **options):
    from sklearn.model_selection import cross_val_predict

    return cross_val_predict(model, frame["text"], frame["label"], n_jobs=-1, **options)


def train():
    import joblib
    from sklearn.metrics import classification_report

    frame = read_data()
    print(classification_report(frame["label"], predict_out_of_fold(make_model(), frame)))
    joblib.dump(make_model().fit(frame["text"], frame["label"]), MODEL)


def predict():
    frame = read_data()
    frame.assign(prediction=load_model().predict(frame["text"])).to_csv(OUTPUT)


def evaluate():
    from sklearn.metrics import classification_report

    frame = read_data()
    print(classification_report(frame["label"], load_model().predict(frame["text"])))


def compare():
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import MultinomialNB

    frame = read_data()
    for learner in (None, MultinomialNB(), LogisticRegression(C=100)):
        print((predict_out_of_fold(make_model(learner), frame) == frame["label"]).mean())


def curve():
    from sklearn.model_selection import learning_curve

    frame = read_data()
    print(learning_curve(make_model(), frame["text"], frame["label"], n_jobs=-1))


def tune():
    from sklearn.model_selection import GridSearchCV

    frame = read_data()
    search = GridSearchCV(make_model(), {"learner__C": [0.1, 1, 10]}, n_jobs=-1)
    print(search.fit(frame["text"], frame["label"]).best_params_)


def ablate():
    frame = read_data()
    changes = {"ngram_range": (1, 1)}, {"lowercase": False}, {"stop_words": "english"}
    for change in ({}, *changes, {"binary": True}):
        print((predict_out_of_fold(make_model(**change), frame) == frame["label"]).mean())


def audit():
    from cleanlab.filter import find_label_issues
    from sklearn.linear_model import LogisticRegression

    frame = read_data()
    model = make_model(LogisticRegression(C=10))
    probabilities = predict_out_of_fold(model, frame, method="predict_proba")
    codes, _ = frame["label"].factorize(sort=True)
    frame.assign(flagged=find_label_issues(codes, probabilities, n_jobs=1)).to_csv(OUTPUT)


def explore():
    from sklearn.cluster import KMeans
    from sklearn.decomposition import NMF, TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.metrics import silhouette_score
    from sklearn.preprocessing import normalize

    frame = read_data()
    tfidf = TfidfVectorizer(stop_words="english", min_df=2).fit_transform(frame["text"])
    vectors = normalize(TruncatedSVD(96).fit_transform(tfidf))
    candidates = [KMeans(k).fit_predict(vectors) for k in (2, 3, 4, 6, 8, 12, 20, 30, 45, 60)]
    best = max(candidates, key=lambda labels: silhouette_score(vectors, labels, sample_size=1_500))
    for cluster in set(best):
        NMF(7, init="random").fit(tfidf[best == cluster])
    frame.assign(cluster=best).to_csv(OUTPUT)


def link():
    import bm25s

    frame = read_data()
    tokens = bm25s.tokenize(list(frame["text"]), show_progress=False)
    index = bm25s.BM25()
    index.index(tokens, show_progress=False)
    targets, _ = index.retrieve(tokens, k=1, n_threads=-1, show_progress=False)
    frame.assign(target=targets[:, 0]).to_csv(OUTPUT)


def dedupe(data="data.csv", output=OUTPUT):
    import polars as pl
    from datasketch import MinHash, MinHashLSH

    frame = pl.read_csv(data)
    index = MinHashLSH(threshold=0.7, num_perm=128)
    word_lists = (text.lower().encode().split() for text in frame["text"])
    shingles = (words + list(map(bytes.__add__, words, words[1:])) for words in word_lists)
    kept = []
    for row, sketch in enumerate(MinHash.generator(shingles)):
        if not index.query(sketch):
            index.insert(row, sketch)
            kept.append(row)
    frame[kept].write_csv(output)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
