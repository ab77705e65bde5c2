"""Land conflicts in Indian news: explore, train, audit and augment, then link articles to policies.

Usage: python examples/study_land_conflict.py DATA_FOLDER OUTPUT_FOLDER
It needs the coref extra.
"""

import sys
from pathlib import Path

import polars as pl

import tamis

data, out = map(Path, sys.argv[1:3])
out.mkdir(parents=True, exist_ok=True)
names = "train", "test", "extra_positives", "articles", "policies"
train, test, gold, articles, policies = (
    pl.read_parquet(data / "land_conflict" / f"{name}.parquet") for name in names
)
# Drop the known positives that are also training or test rows.
gold = gold.filter(~pl.col("text").is_in(pl.concat([train, test])["text"].implode()))
positive = gold["label"].unique().item()
scores = {}


def show(title, result):
    """Print a result under a title, and return it."""
    print(f"\n# {title}\n\n{result}")
    return result


def score_step(title, rows, **options):
    """Train on these rows and record the test F1. No step was chosen by its test score."""
    result = tamis.train(rows, test=test, positive=positive, preset="semantic", **options)
    scores[title] = result.scores.positive.f1


explored = show("Explore", tamis.explore(train.select("text"), gold=gold, clusters=20))
explored.save_report(out / "explore.html")
explored.save_charts(out, ["svg"])
kept = pl.Series(explored.survey.place(test["text"])).is_in(explored.keeping.keep)
is_positive = test["label"] == positive
cluster_f1 = 2 * (kept & is_positive).sum() / (kept.sum() + is_positive.sum())
scores["the suggested clusters, with no labels"] = cluster_f1

score_step("the labelled headlines", train)
both = pl.concat([train, gold], how="diagonal")
score_step("with the known positives", both)
audit = show("Audit", tamis.audit(both, preset="semantic"))
cleaned = audit.table.filter(~pl.col("flagged")).sort("row").select(both.columns)
score_step("without the labels that the audit flags", cleaned)
score_step("and with two copies of each row", cleaned, augment=2)
show("Ablate", tamis.ablate(train, positive=positive, metric="f1", augment=2))

resolved = show("Pronouns", tamis.prepare(articles, resolve_pronouns=True)).table
before = tamis.link(articles, policies).table["target_row"]
links = show("Link", tamis.link(resolved, policies, out / "links.csv"))
print(f"\nResolving changed {links.table['target_row'].ne_missing(before).sum()} links.")
print("\n# F1 of the positive class on the test rows\n")
for title, score in scores.items():
    print(f"{score:.3f}  {title}")
