"""`link` against BM25 alone and embeddings alone, from titles of ag_news to their descriptions."""

import os
import time
from functools import partial

import numpy as np
import Stemmer

from benchmarks.common.datasets import folder_parser
from benchmarks.common.link_tasks import LinkTask, read_news_task
from benchmarks.common.tables import print_table
from benchmarks.common.timing import best_times
from benchmarks.peers.baselines import load_sentence_transformer


def link_with_bm25(task: LinkTask) -> np.ndarray:
    import bm25s

    stemmer = Stemmer.Stemmer("english")
    tokenise = partial(bm25s.tokenize, stopwords="en", stemmer=stemmer, show_progress=False)
    index = bm25s.BM25()
    index.index(tokenise(task.targets), show_progress=False)
    target_rows, _ = index.retrieve(tokenise(task.queries), k=1, show_progress=False)
    return target_rows[:, 0]


def link_with_embeddings(task: LinkTask, encoder) -> np.ndarray:
    similarities = encoder.encode(task.queries) @ encoder.encode(task.targets).T
    return similarities.argmax(axis=1)


def main() -> None:
    task = read_news_task(folder_parser(__doc__).parse_args().folder, "test")
    os.environ["TAMIS_CACHE_MB"] = "0"
    jobs = {
        "bm25s": partial(link_with_bm25, task),
        "sentence-transformers": partial(link_with_embeddings, task, load_sentence_transformer()),
        "`link --preset fast`": lambda: task.link(preset="fast")[0],
        "`link`": lambda: task.link()[0],
    }
    results = [(name, jobs[name](), seconds) for name, seconds in best_times(jobs).items()]
    # Reranking is slow, so it runs only once.
    start = time.perf_counter()
    reranked, _ = task.link(rerank=True)
    results.append(("`link --rerank`", reranked, time.perf_counter() - start))
    rows = [
        [name, f"{task.is_correct(target_rows).mean():.3f}", f"{seconds:.2f} s"]
        for name, target_rows, seconds in results
    ]
    print_table("ag_news titles to descriptions", ["", "top-1 accuracy", "time"], rows)


if __name__ == "__main__":
    main()
