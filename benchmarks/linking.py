"""`link` beside BM25 and embeddings alone. With --defaults, its constants on training rows."""

import measuring  # isort: split

import argparse
import os
from pathlib import Path

import numpy as np
import polars as pl

import tamis
from tamis.api import link
from tamis.discovery import search


def news(folder, split):
    rows = pl.read_parquet(folder / "ag_news" / f"{split}.parquet")
    bodies = [text.removeprefix(title) for title, text in rows["title", "text"].rows()]
    return rows["title"].to_list(), bodies, np.arange(rows.height), np.arange(rows.height)


def tasks(folder):
    """Queries, targets, and a key for each, which is equal where they belong together."""
    yield "ag_news", *(part[:1_500] for part in news(folder, "train"))
    rows = pl.read_parquet(folder / "screening_a/all.parquet").filter(pl.col("text") != "")[:600]
    yield "screening_a", rows["title"].to_list(), rows["text"].to_list(), *[np.arange(600)] * 2
    rows = pl.read_parquet(folder / "banking77/train.parquet").sample(
        fraction=1, shuffle=True, seed=0
    )
    asked, known = rows[-1_500:], rows[:-1_500].group_by("label", maintain_order=True).head(3)
    keys = (one["label"].rank("dense").to_numpy() for one in (asked, known))
    yield "banking77", asked["text"].to_list(), known["text"].to_list(), *keys


def best(queries, targets, **options):
    table = tamis.link(queries, targets, **options).table
    return table["target_row"].fill_null(-1).to_numpy(), table["score"].to_numpy()


def accuracy(found, wanted, keys):
    return float(((keys[found] == wanted) & (found >= 0)).mean())


def defaults(folder):
    shares = (0, 0.3, 0.4, 0.5, 0.6, 0.7, 1)
    thresholds = (0.1, 0.15, 0.2, 0.25, 0.3)
    mixes = (0.2, 0.4, 0.7, 1)
    by_share, by_mix, by_threshold = {}, {}, {}
    every, usual = list(tasks(folder)), search.BM25_SHARE
    for place, (name, queries, targets, wanted, keys) in enumerate(every):
        by_share[name], by_mix[name] = [], []
        for search.BM25_SHARE in shares:
            by_share[name].append(accuracy(best(queries, targets, threshold=0)[0], wanted, keys))
        search.BM25_SHARE, few = usual, slice(300)
        for link.RERANKER_SHARE in (0, *mixes):
            found = best(queries[few], targets, threshold=0, rerank=link.RERANKER_SHARE > 0)[0]
            by_mix[name].append(accuracy(found, wanted[few], keys))
        for preset in ("semantic", "fast"):
            found, scores = best(queries, targets, threshold=0, preset=preset)
            right = scores[keys[found] == wanted]
            strangers = best(every[place - 1][1], targets, threshold=0, preset=preset)[1]
            for kind, some in (("right links", right), ("unrelated texts", strangers)):
                by_threshold[f"{name}, {preset}, {kind}"] = [(some >= t).mean() for t in thresholds]
    measuring.print_means("Top-1 accuracy by the share of BM25", list(map(str, shares)), by_share)
    measuring.print_means("By the share of the reranker", ["none", *map(str, mixes)], by_mix)
    measuring.print_means("Kept, by threshold", list(map(str, thresholds)), by_threshold)


def beside_peers(folder):
    import bm25s
    import Stemmer
    from sentence_transformers import SentenceTransformer

    os.environ["TAMIS_CACHE_MB"] = "0"
    queries, targets, wanted, keys = news(folder, "test")
    model, found = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2"), {}

    def bm25():
        how = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
        index = bm25s.BM25()
        index.index(bm25s.tokenize(targets, **how), show_progress=False)
        return index.retrieve(bm25s.tokenize(queries, **how), k=1, show_progress=False)[0][:, 0]

    jobs = {
        "bm25s": bm25,
        "sentence-transformers": lambda: (model.encode(queries) @ model.encode(targets).T).argmax(
            1
        ),
        "`link --preset fast`": lambda: best(queries, targets, preset="fast")[0],
        "`link`": lambda: best(queries, targets)[0],
    }
    times = measuring.best_times({n: lambda n=n: found.update({n: jobs[n]()}) for n in jobs})
    name = "`link --rerank`"
    times |= measuring.best_times(
        {name: lambda: found.update({name: best(queries, targets, rerank=True)[0]})}, 1
    )
    rows = [[n, f"{accuracy(found[n], wanted, keys):.3f}", f"{times[n]:.2f} s"] for n in times]
    measuring.print_table("ag_news titles to descriptions", ["", "top-1 accuracy", "time"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of data sets")
    parser.add_argument("--defaults", action="store_true")
    given = parser.parse_args()
    (defaults if given.defaults else beside_peers)(given.folder)
