"""Whole commands, from CSV to CSV, beside a scikit-learn and joblib script."""

import measuring  # isort: split

import sys
import tempfile
from pathlib import Path

import polars as pl
from processes import PEER, TAMIS, best_costs, first_run
from sets import chosen_sets, read_split

PRESETS = ("fast", "balanced")
FIT = """
import sys, polars
if sys.argv[2] == "peer":
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())
else:
    import tamis
    model = tamis.Classifier(sys.argv[2])
frame = polars.read_parquet(sys.argv[1])
model.fit(frame["text"].to_list(), frame["label"].to_list())
"""


def measure(folder: Path, scratch: Path) -> list[list[str]]:
    train, test, ten, out = (scratch / f"{name}.csv" for name in ("train", "test", "ten", "out"))
    pl.DataFrame(read_split(folder, "train")._asdict()).rename(
        {"texts": "text", "labels": "label"}
    ).write_csv(train)
    texts = pl.DataFrame({"text": read_split(folder, "test").texts}).with_row_index("id")
    texts.write_csv(test)
    texts.head(10).write_csv(ten)

    training = {p: [*TAMIS, "train", train, "-o", scratch / p, "--preset", p] for p in PRESETS}
    fitting = {preset: [*command, "--no-score"] for preset, command in training.items()}
    jobs = {"`train --no-score`": {"peer": [*PEER, "train", train, scratch / "peer"], **fitting}}
    for name, data in (("`predict`, ten rows", ten), (f"`predict`, {texts.height:,} rows", test)):
        jobs[name] = {"peer": [*PEER, "predict", scratch / "peer", data, out]}
        jobs[name] |= {p: [*TAMIS, "predict", scratch / p, data, "-o", out] for p in PRESETS}
    jobs["`train` with scores"] = training
    script = [sys.executable, "-c", FIT, folder / "train.parquet"]
    jobs["Python: read Parquet, `fit`"] = {name: [*script, name] for name in ("peer", *PRESETS)}

    rows = []
    for name, commands in jobs.items():
        costs = best_costs(commands)
        cells = {n: f"{c.seconds:.2f} s, {c.megabytes:,.0f} MB" for n, c in costs.items()}
        for preset in PRESETS if "peer" in costs else ():
            cells[preset] += f" ({costs['peer'].seconds / costs[preset].seconds:.1f}x)"
        rows.append([folder.name, name, *(cells.get(n, "") for n in ("peer", *PRESETS))])
    sizes = [f"{(scratch / name).stat().st_size / 1e6:.1f} MB" for name in ("peer", *PRESETS)]
    return [*rows, [folder.name, "model file", *sizes]]


if __name__ == "__main__":
    folders = chosen_sets(__doc__)
    example = [*TAMIS, "train", Path(__file__).parent.parent / "examples" / "tickets.csv"]
    warm = best_costs({"`tamis --help`": [*TAMIS, "--help"], "`train` on the example": example})
    warm["the same, first run"] = first_run(example)
    rows = [[name, f"{cost.seconds:.2f}"] for name, cost in warm.items()]
    measuring.print_table("Starting up", ["command", "seconds"], rows)
    rows = []
    for folder in folders:
        with tempfile.TemporaryDirectory() as scratch:
            rows += measure(folder, Path(scratch))
    header = ["set", "command", "scikit-learn script", *PRESETS]
    measuring.print_table("Time, peak memory, and times faster", header, rows)
