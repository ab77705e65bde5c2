"""Embedding speed, the `semantic` preset and `distill`, beside sentence-transformers."""

import measuring  # isort: split

import os
import sys
import tempfile
import time
from statistics import fmean

import numpy as np
import polars as pl
from peers import scikit_learn
from sentence_transformers import SentenceTransformer
from sets import Split, chosen_sets, read_split
from sklearn.linear_model import LogisticRegression

import tamis
from tamis.encoders.cache import bypassed

SHOTS, DRAWS, TEACHER_LABELS = 8, 5, 500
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
    with bypassed():
        best = measuring.best_times(jobs, rounds=2)
    cosine = (found["ours"] * found["peer"]).sum(axis=1).mean()
    return [len(texts) / best["ours"], best["peer"] / best["ours"], cosine]


def accuracies(train: Split, test: Split) -> dict[str, list[float]]:
    """The logistic regression gets tamis's vectors, which `speed` compares with the peer's."""
    frame, vectors = pl.DataFrame(train, schema=["text", "label"]), tamis.embed(test.texts)

    def ours(rows: pl.DataFrame, preset: str = "semantic", **more: object) -> tamis.Classifier:
        return tamis.Classifier(preset).fit(rows["text"], rows["label"], **more)

    def logistic(rows: pl.DataFrame) -> float:
        peer = LogisticRegression(C=10, max_iter=1000).fit(tamis.embed(rows["text"]), rows["label"])
        return peer.score(vectors, test.labels)

    every = [scikit_learn().fit(*train).score(*test), logistic(frame), ours(frame).score(*test)]
    draws = []
    for seed in range(DRAWS):
        few = (
            frame.sample(fraction=1, shuffle=True, seed=seed)
            .group_by("label", maintain_order=True)
            .head(SHOTS)
        )
        helped = ours(few, unlabelled=frame["text"])
        draws.append([logistic(few), ours(few).score(*test), helped.score(*test)])
    named = tamis.train(frame.select("text"), classes=sorted(set(train.labels))).model
    some = frame.sample(TEACHER_LABELS, seed=0)
    teacher = ours(some)
    student = tamis.distill(teacher, frame.select("text"))
    low, high, middle = (m.score(*test) for m in (ours(some, "balanced"), teacher, student.model))
    return {
        "All labels": every,
        "Few labels": [*np.mean(draws, axis=0), named.score(*test)],
        "distill": [low, high, middle, student.speed_up],
    }


HEADERS = {
    "Embedding": ["texts a second", "times faster", "mean cosine"],
    "All labels": ["scikit-learn", "MiniLM, logistic", "`semantic`"],
    "Few labels": ["MiniLM, logistic", "`semantic`", "with unlabelled rows", "names alone"],
    "distill": ["`balanced`", "teacher", "student", "times faster"],
}

if __name__ == "__main__":
    peer = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    results: dict[str, dict[str, list[float]]] = {title: {} for title in HEADERS}
    with tempfile.TemporaryDirectory() as os.environ["TAMIS_CACHE"]:
        for folder in chosen_sets(__doc__):
            start, (train, test) = time.time(), (read_split(folder, s) for s in ("train", "test"))
            found = {"Embedding": speed(peer, test.texts)}
            # Reading all of a set of long texts takes ten minutes, so those are only timed.
            found |= accuracies(train, test) if fmean(map(len, train.texts)) < LONGEST else {}
            for title, cells in found.items():
                results[title][folder.name] = cells
            print(folder.name, f"{time.time() - start:.0f} s", file=sys.stderr)
    for title, rows in results.items():
        rows["**mean**"] = list(map(fmean, zip(*rows.values(), strict=True)))
        cells = [
            [name, *(f"{x:,.{3 if x < 1 else 1 if x < 20 else 0}f}" for x in row)]
            for name, row in rows.items()
        ]
        measuring.print_table(title, ["set", *HEADERS[title]], cells)
