"""Score the constants of `link`: the weights of BM25 and of the reranker, and the threshold."""

from pathlib import Path

import polars as pl

from benchmarks.common.constants import override
from benchmarks.common.datasets import folder_parser, shuffle
from benchmarks.common.link_tasks import LinkTask, read_news_task
from benchmarks.common.tables import print_with_means
from tamis.api import link
from tamis.discovery import search

QUERIES = 1_500
ABSTRACTS = 600
RERANKED_QUERIES = 300
BM25_SHARES = {
    str(share): override(search, "BM25_SHARE", share) for share in (0, 0.3, 0.4, 0.5, 0.6, 0.7, 1)
}
RERANKER_SHARES = {
    str(share): override(link, "RERANKER_SHARE", share) for share in (0.2, 0.4, 0.7, 1)
}
THRESHOLDS = (0.1, 0.15, 0.2, 0.25, 0.3)


def read_tasks(folder: Path) -> dict[str, LinkTask]:
    """Link titles to descriptions, titles to abstracts, and questions to others of their intent."""
    papers = pl.read_parquet(folder / "screening_a/all.parquet")
    papers = papers.filter(pl.col("text") != "").head(ABSTRACTS)
    questions = shuffle(pl.read_parquet(folder / "banking77/train.parquet"), seed=0)
    queries = questions[-QUERIES:]
    targets = questions[:-QUERIES].group_by("label", maintain_order=True).head(3)
    return {
        "ag_news": read_news_task(folder, "train", QUERIES),
        "screening_a": LinkTask.from_pairs(papers["title"].to_list(), papers["text"].to_list()),
        "banking77": LinkTask(
            queries["text"].to_list(),
            targets["text"].to_list(),
            queries["label"].to_numpy(),
            targets["label"].to_numpy(),
        ),
    }


def accuracy(task: LinkTask, **options: object) -> float:
    target_rows, _ = task.link(threshold=0, **options)
    return task.is_correct(target_rows).mean()


def score_variants(task: LinkTask, variants: dict, **options: object) -> list[float]:
    accuracies = []
    for variant in variants.values():
        with variant:
            accuracies.append(accuracy(task, **options))
    return accuracies


def score_reranker(task: LinkTask) -> list[float]:
    first = slice(RERANKED_QUERIES)
    task = task._replace(queries=task.queries[first], query_keys=task.query_keys[first])
    return [accuracy(task), *score_variants(task, RERANKER_SHARES, rerank=True)]


def score_thresholds(tasks: dict[str, LinkTask]) -> dict[str, list[float]]:
    """Return the share that each threshold keeps of right links, and of another task's queries."""
    results = {}
    for index, (name, task) in enumerate(tasks.items()):
        unrelated = task._replace(queries=list(tasks.values())[index - 1].queries)
        for preset in ("semantic", "fast"):
            target_rows, scores = task.link(threshold=0, preset=preset)
            groups = {
                "right links": scores[task.is_correct(target_rows)],
                "unrelated texts": unrelated.link(threshold=0, preset=preset)[1],
            }
            for group, values in groups.items():
                results[f"{name}, {preset}, {group}"] = [(values >= t).mean() for t in THRESHOLDS]
    return results


def main() -> None:
    tasks = read_tasks(folder_parser(__doc__).parse_args().folder)
    by_bm25 = {name: score_variants(task, BM25_SHARES) for name, task in tasks.items()}
    print_with_means("Top-1 accuracy by the share of BM25", list(BM25_SHARES), by_bm25)
    by_reranker = {name: score_reranker(task) for name, task in tasks.items()}
    print_with_means("By the share of the reranker", ["none", *RERANKER_SHARES], by_reranker)
    print_with_means("Kept, by threshold", list(map(str, THRESHOLDS)), score_thresholds(tasks))


if __name__ == "__main__":
    main()
