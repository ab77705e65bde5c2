"""`embed` against sentence-transformers, and the accuracy of `semantic` and `distill`."""

import os
import sys
from unittest.mock import patch

import numpy as np

import tamis
from benchmarks.common.datasets import Split, parse_sets, read_splits
from benchmarks.common.tables import print_with_means
from benchmarks.common.timing import best_times
from benchmarks.peers.baselines import (
    load_sentence_transformer,
    make_minilm_logistic,
    make_tfidf_svm,
)

TEACHER_LABELS = 500
TIMED_CHARACTERS = 100_000
# Texts are cut to about one window of the encoder, because the peer reads no further.
MAX_TEXT_LENGTH = 1_000
HEADERS = {
    "Embedding": ["texts a second", "times faster", "mean cosine"],
    "All labels": ["scikit-learn", "MiniLM, logistic", "`balanced`", "`semantic`"],
    "distill": ["`balanced`", "teacher", "student", "times faster"],
}


def measure_embedding(peer, texts: list[str]) -> list[float]:
    shuffled = np.random.default_rng(0).permutation(texts).tolist()
    texts = list(dict.fromkeys(text[:MAX_TEXT_LENGTH] for text in shuffled))
    texts = texts[: np.searchsorted(np.cumsum(list(map(len, texts))), TIMED_CHARACTERS)]
    jobs = {
        "tamis": lambda: tamis.embed(texts),
        "peer": lambda: peer.encode(texts, normalize_embeddings=True),
    }
    with patch.dict(os.environ, TAMIS_CACHE_MB="0"):
        best = best_times(jobs, rounds=2)
    cosine = (jobs["tamis"]() * jobs["peer"]()).sum(axis=1).mean()
    return [len(texts) / best["tamis"], best["peer"] / best["tamis"], cosine]


def measure_accuracy(train: Split, test: Split) -> list[float]:
    """Score each model. The logistic regression uses tamis's vectors, which are quicker to get."""
    peers = make_tfidf_svm(), make_minilm_logistic()
    presets = tamis.Classifier("balanced"), tamis.Classifier("semantic")
    return [model.fit(*train).score(*test) for model in (*peers, *presets)]


def measure_distillation(train: Split, test: Split) -> list[float]:
    frame = train.to_frame()
    labelled = frame.sample(TEACHER_LABELS, seed=0)
    baseline = tamis.Classifier("balanced").fit(*labelled)
    teacher = tamis.Classifier("semantic").fit(*labelled)
    student = tamis.distill(teacher, frame.select("text"))
    return [*(model.score(*test) for model in (baseline, teacher, student.model)), student.speed_up]


def main() -> None:
    folders = parse_sets(__doc__)
    peer = load_sentence_transformer()
    tables = {title: {} for title in HEADERS}
    for folder in folders:
        print(folder.name, file=sys.stderr)
        train, test = read_splits(folder)
        tables["Embedding"][folder.name] = measure_embedding(peer, test.texts)
        tables["All labels"][folder.name] = measure_accuracy(train, test)
        tables["distill"][folder.name] = measure_distillation(train, test)
    for title, results in tables.items():
        print_with_means(title, HEADERS[title], results)


if __name__ == "__main__":
    main()
