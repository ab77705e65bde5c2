"""Embedding speed, the `semantic` preset and `distill`, beside sentence-transformers."""

import measuring  # isort: split

import sys

import numpy as np
import polars as pl
from peers import minilm_logistic, scikit_learn
from sentence_transformers import SentenceTransformer
from sets import Split, chosen_sets, read_split

import tamis
from tamis.encoders.cache import bypass_cache

TEACHER_LABELS = 500
# Speed is timed on this much text. Texts are cut to one window, past which the peer reads nothing.
TIMED_CHARACTERS, LONGEST = 100_000, 1_000


def speed(peer: SentenceTransformer, texts: list[str]) -> list[float]:
    texts = list(
        {text[:LONGEST]: 0 for text in np.random.default_rng(0).permutation(texts).tolist()}
    )
    texts = texts[: np.searchsorted(np.cumsum(list(map(len, texts))), TIMED_CHARACTERS)]
    found = {}
    jobs = {
        "ours": lambda: found.update(ours=tamis.embed(texts)),
        "peer": lambda: found.update(peer=peer.encode(texts, normalize_embeddings=True)),
    }
    with bypass_cache():
        best = measuring.best_times(jobs, rounds=2)
    cosine = (found["ours"] * found["peer"]).sum(axis=1).mean()
    return [len(texts) / best["ours"], best["peer"] / best["ours"], cosine]


def accuracies(train: Split, test: Split) -> dict[str, list[float]]:
    """The logistic regression gets tamis's vectors, which `speed` compares with the peer's."""
    models = scikit_learn(), minilm_logistic(), tamis.Classifier(), tamis.Classifier("semantic")
    frame = pl.DataFrame(train, schema=["text", "label"])
    some = frame.sample(TEACHER_LABELS, seed=0)
    alone, teacher = (tamis.Classifier(name).fit(*some) for name in ("balanced", "semantic"))
    student = tamis.distill(teacher, frame.select("text"))
    return {
        "All labels": [model.fit(*train).score(*test) for model in models],
        "distill": [*(m.score(*test) for m in (alone, teacher, student.model)), student.speed_up],
    }


HEADERS = {
    "Embedding": ["texts a second", "times faster", "mean cosine"],
    "All labels": ["scikit-learn", "MiniLM, logistic", "`balanced`", "`semantic`"],
    "distill": ["`balanced`", "teacher", "student", "times faster"],
}

if __name__ == "__main__":
    peer = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    results: dict[str, dict[str, list[float]]] = {title: {} for title in HEADERS}
    for folder in chosen_sets(__doc__):
        train, test = (read_split(folder, name) for name in ("train", "test"))
        found = {"Embedding": speed(peer, test.texts), **accuracies(train, test)}
        for title, cells in found.items():
            results[title][folder.name] = cells
        print(folder.name, found, file=sys.stderr)
    for title, rows in results.items():
        measuring.print_means(title, HEADERS[title], rows)
