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
gold = gold.filter(~pl.col("text").is_in(pl.concat([train, test])["text"].implode()))
(positive,), scores = gold["label"].unique(), {}


def show(title, result):
    print(f"\n# {title}\n\n{result}")
    return result


def step(title, rows, **options):
    """The test rows choose nothing: every step was fixed before any was scored."""
    result = tamis.train(rows, test=test, positive=positive, preset="semantic", **options)
    scores[title] = result.scores.positive.f1


explored = show("Explore", tamis.explore(train.select("text"), gold=gold, clusters=20))
explored.save_report(out / "explore.html")
explored.save_charts(out, ["svg"])
kept = pl.Series(explored.survey.place(test["text"])).is_in(explored.keeping.keep)
sought = test["label"] == positive
scores["the suggested clusters, with no labels"] = (
    2 * (kept & sought).sum() / (kept.sum() + sought.sum())
)

step("the labelled headlines", train)
both = pl.concat([train, gold], how="diagonal")
step("with the known positives", both)
audit = show("Audit", tamis.audit(both, preset="semantic"))
cleaned = audit.table.filter(~pl.col("flagged")).sort("row").select(both.columns)
step("without the labels that the audit flags", cleaned)
step("and with two copies of each row", cleaned, augment=2)
show("Ablate", tamis.ablate(train, positive=positive, metric="f1", augment=2))

resolved = show("Pronouns", tamis.prepare(articles, resolve_pronouns=True)).table
before = tamis.link(articles, policies).table["target_row"]
links = show("Link", tamis.link(resolved, policies, out / "links.csv"))
print(f"\nResolving changed {links.table['target_row'].ne_missing(before).sum()} links.")
print("\n# F1 of the positive class on the test rows\n")
for title, score in scores.items():
    print(f"{score:.3f}  {title}")
