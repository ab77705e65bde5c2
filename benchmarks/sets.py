"""Data sets: a folder each, with `text` and `label` in train.parquet and test.parquet."""

import argparse
from pathlib import Path
from typing import NamedTuple

import polars as pl


class Split(NamedTuple):
    texts: list[str]
    labels: list[str]


def read_split(folder: Path, name: str) -> Split:
    frame = pl.read_parquet(folder / f"{name}.parquet", columns=["text", "label"])
    return Split(frame["text"].to_list(), frame["label"].to_list())


def draw(split: Split, each: int, seed: int) -> Split:
    """This many rows of each class."""
    rows = pl.DataFrame(split, schema=["text", "label"]).sample(fraction=1, shuffle=True, seed=seed)
    rows = rows.group_by("label", maintain_order=True).head(each)
    return Split(rows["text"].to_list(), rows["label"].to_list())


def parted(split: Split, most: int) -> tuple[Split, Split]:
    """Rows to train on, and others to score on: a quarter, or `most`."""
    step = max(len(split.texts) // most + 1, 4)
    scored = Split(split.texts[::step], split.labels[::step])
    taken = set(scored.texts)
    rest = [pair for pair in zip(*split, strict=True) if pair[0] not in taken]
    return Split(*map(list, zip(*rest, strict=True))), scored


def chosen_sets(description: str | None) -> list[Path]:
    """The single-label sets that the command line names, or all in its folder."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="a folder of data sets")
    parser.add_argument("names", nargs="*", help="the sets to run (default: all)")
    arguments = parser.parse_args()
    found = []
    for train in sorted(arguments.folder.glob("*/train.parquet")):
        schema = pl.read_parquet_schema(train)
        wanted = not arguments.names or train.parent.name in arguments.names
        if wanted and schema.get("text") == schema.get("label") == pl.String:
            found.append(train.parent)
    if not found:
        parser.error(f"{arguments.folder} has no such set with a text and a label column")
    return found
