"""What a codebook adds to training, to the likeliest classes and to active learning.

The definitions in this file are model-written, from the classes' names alone. Those of occupations
are O*NET's own, and banking77 has only its names.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import tamis
from benchmarks.common.datasets import folder_parser, read_review, shuffle
from benchmarks.common.tables import print_table
from tamis.data.codebook_entry import CodebookEntry
from tamis.project.active_learning.feature_matrix import build_feature_matrix
from tamis.project.active_learning.query_strategy import QueryStrategy
from tamis.project.active_learning.simulation import simulate_labelling
from tamis.project.settings import Settings

FIELDS = {"text": "text"}
SCORED_ROWS = 800
POOL_ROWS = 2_500
OCCUPATIONS = 100
SEEDS = range(3)
# For each set, in the alphabetical order of its classes.
DEFINITIONS = {
    "ag_news": [
        "Companies, markets, stocks, profits, prices, oil, trade, jobs and the economy.",
        ("Science and technology: computers, software, the internet, phones, space and research."),
        "Games, matches, teams, players, coaches, championships and results in any sport.",
        (
            "International news: politics, governments, elections, war, conflict, diplomacy and"
            " disasters."
        ),
    ],
    "tweet_emotion": [
        "The writer is angry, furious, annoyed, offended or outraged, or insults someone.",
        "The writer is happy, amused, delighted or excited, laughs or loves something.",
        "The writer is hopeful or encouraging about the future, or gives motivating advice.",
        "The writer is sad, depressed, unhappy, lonely, grieving or disappointed.",
    ],
    "sst2": [
        "The reviewer dislikes the film: bad, dull, boring, a mess, fails.",
        "The reviewer likes the film: good, funny, moving, beautiful, worth seeing.",
    ],
    "trec": [
        "Asks for an abbreviation, or what one stands for.",
        "Asks for a definition, description, reason or manner: what is, why, how.",
        "Asks for a thing: an animal, colour, food, product, film, sport or term.",
        "Asks who: a person, group or organisation.",
        "Asks where: a city, country, state, mountain or other place.",
        "Asks for a number: how many, how much, when, a date, year, distance or price.",
    ],
}
REVIEWS = {
    "ADHD": (
        "Trials that compare the effectiveness or safety of drugs for attention deficit "
        "hyperactivity disorder, such as methylphenidate, amphetamine or atomoxetine."
    ),
    "Triptans": (
        "Randomised trials that compare oral triptans, such as sumatriptan, rizatriptan or "
        "zolmitriptan, for migraine in adults."
    ),
    "NSAIDS": (
        "Trials that compare the efficacy or safety of NSAIDs or COX-2 inhibitors, such as "
        "celecoxib, rofecoxib or naproxen, in arthritis or back pain."
    ),
    "Opiods": (
        "Trials that compare long-acting opioids, such as morphine, oxycodone or "
        "transdermal fentanyl, for chronic non-cancer pain."
    ),
}


def read_sets(folder: Path) -> Iterator[tuple[str, pl.DataFrame, dict[str, str]]]:
    """Yield each set's name, its distinct training rows and the text of each class."""
    for name in (*DEFINITIONS, "banking77", "occupations"):
        frame = pl.read_parquet(folder / name / "train.parquet", columns=["text", "label"])
        frame = frame.unique("text", maintain_order=True)
        labels = frame["label"].unique().sort()
        if name == "occupations":
            chosen = labels.sample(OCCUPATIONS, seed=0).to_list()
            frame = frame.filter(pl.col("label").is_in(chosen))
            classes = pl.read_parquet(folder / name / "classes.parquet")
            rows = classes.select("label", pl.format("{}: {}", "name", "description")).rows()
            yield name, frame, {label: text for label, text in rows if label in chosen}
        else:
            texts = DEFINITIONS.get(name, labels.str.replace_all("_", " "))
            yield name, frame, dict(zip(labels, texts, strict=True))


def accuracy(train: pl.DataFrame, scored: pl.DataFrame, texts: dict[str, str] | None) -> float:
    descriptions = texts and {label: texts[label] for label in train["label"]}
    return tamis.Classifier(descriptions=descriptions).fit(*train).score(*scored)


def measure(frame: pl.DataFrame, texts: dict[str, str], seed: int) -> list[list[float]]:
    """Return a pair of results, without and with the codebook, for each column of the table."""
    frame = shuffle(frame, seed)
    scored = frame.tail(SCORED_ROWS)
    pool = frame.head(-SCORED_ROWS).head(POOL_ROWS)
    pairs = [
        [accuracy(pool.head(size), scored, given) for given in (None, texts)]
        for size in (20, 100, 400, 2_000)
    ]
    ids = {label: number for number, label in enumerate(texts)}
    truth = [(ids[label],) for label in pool["label"]]
    codebook = {ids[label]: CodebookEntry(label, description=texts[label]) for label in texts}
    settings = Settings(fields=FIELDS, seed=seed)
    matrix = build_feature_matrix(pool, settings)
    top = 5 if len(texts) > 10 else 1
    taught = []
    listed = []
    for entries in (None, codebook):
        order = simulate_labelling(matrix, truth, [], settings, 60, 5, ignore, codebook=entries)
        rows = [selection.document for selection in order]
        taught.append(accuracy(pool[rows], scored, entries and texts))
        strategy = QueryStrategy(matrix, settings, codebook=entries)
        # Every document is ranked, so that the sample is not only the uncertain ones.
        is_judged = np.arange(pool.height) < pool.height - 300
        strategy.rank(dict(enumerate(truth[:100])), is_judged, 300)
        likeliest = strategy.likeliest_classes.items()
        listed.append(np.mean([truth[row][0] in classes[:top] for row, classes in likeliest]))
    return [*pairs, taught, listed]


def measure_review(path: Path, definition: str) -> list[str]:
    """Return how many relevant papers `find` has after so many labels, without and with it."""
    review = read_review(path, "include")
    truth = [(1,) if is_relevant else (2,) for is_relevant in review["label"]]
    frame = review.select(text=pl.format("{} {}", "title", "abstract"))
    matrix = build_feature_matrix(frame, Settings(fields=FIELDS))
    codebook = {1: CodebookEntry("include", description=definition), 2: CodebookEntry("exclude")}
    counts = np.zeros((3, 2))
    for seed in SEEDS:
        settings = Settings(fields=FIELDS, goal="find", positive=1, seed=seed)
        for column, entries in enumerate((None, codebook)):
            order = simulate_labelling(
                matrix, truth, [], settings, 300, 5, ignore, codebook=entries
            )
            hits = np.cumsum([truth[selection.document] == (1,) for selection in order])
            counts[:, column] += hits[[24, 99, 299]] / len(SEEDS)
    return [str(truth.count((1,))), *(f"{before:.1f} → {after:.1f}" for before, after in counts)]


def ignore(share: float) -> None:
    """Take no notice of progress."""


def main() -> None:
    folder = folder_parser(__doc__).parse_args().folder
    rows = []
    for name, frame, texts in read_sets(folder):
        means = np.mean([measure(frame, texts, seed) for seed in SEEDS], axis=0)
        rows.append([name, *(f"{before:.3f} → {after:.3f}" for before, after in means)])
    header = ["set", "20 labels", "100", "400", "2,000", "60 by `teach`", "listed first"]
    print_table("Codebooks", header, rows)
    rows = [
        [name, *measure_review(folder / "reviews" / f"{name}.parquet", definition)]
        for name, definition in REVIEWS.items()
    ]
    print_table("Finding", ["review", "relevant", "25 labels", "100", "300"], rows)


if __name__ == "__main__":
    main()
