"""Which Hacker News posts become popular, from their title, host and author, split by time.

Usage: python examples/study_hacker_news.py DATA_FOLDER CHART_FOLDER
"""

import sys
from pathlib import Path

import polars as pl

import tamis

data, out = map(Path, sys.argv[1:3])
host = pl.col("url").str.extract(r"//(?:www\.)?([^/:?#]+)").alias("host")
train, test = (
    pl.read_parquet(data / "hacker_news" / f"{name}.parquet").with_columns(host)
    for name in ("train", "test")
)
fields = {"text": "title", "category": ["host", "author"]}
sizes = [50, 100, 200, 500, 1000, 2000, 5000, "all"]

for name, result in {
    "fields": tamis.ablate(train, time="created_at", **fields),
    "size": tamis.curve(train, "size", sizes, time="created_at", **fields),
    "test": tamis.train(train, test=test, **fields),
}.items():
    print(f"\n# {name}\n\n{result}")
    result.save_charts(out / name, ["svg"])
