"""Each command as a whole process, on a small and a large input, beside a script for its job."""

import measuring  # isort: split

import sys
import tempfile
from pathlib import Path

import polars as pl
from processes import TAMIS, best_costs
from scale import spliced
from sets import chosen_sets, read_split

SIZES = {1_000: 2, 30_000: 1}
"""Rows, and how many rounds to run."""
PEER = [sys.executable, Path(__file__).with_name("peer_jobs.py")]
COMMANDS = (
    "train DATA -o HERE/model",
    "predict HERE/model DATA -o HERE/out.csv",
    "evaluate HERE/model DATA",
    "explain HERE/model",
    "compare DATA --learners svm,nb,maxent",
    "curve DATA --preset fast",
    "tune DATA --learner svm --grid l2=0.05,0.5,5",
    "ablate DATA --preset fast",
    "audit DATA -o HERE/out.csv",
    "explore DATA --preset fast -o HERE/out.csv",
    "link DATA DATA --preset fast -o HERE/out.csv",
    "add HERE/project DATA",
    "export HERE/project --no-predictions -o HERE/out.csv",
    "fasttext supervised -input HERE/lines -output HERE/WHO -wordNgrams 2 -epoch 25 -lr 0.5",
    "fasttext test HERE/WHO.bin HERE/lines",
    "fasttext predict-prob HERE/WHO.bin HERE/lines",
)


def lines_of(command, place):
    """tamis's command line, and its peer's."""
    data = place / "data.csv"
    words = command.replace("DATA", str(data)).replace("HERE", str(place))
    ours, theirs = [*TAMIS, *words.replace("WHO", "ours").split()], words.replace("WHO", "real")
    if command.startswith("add"):
        ours = ["sh", "-c", 'rm -f "$3"; exec "$@"', "sh", *ours]
    if command.startswith("fasttext"):
        return {"ours": ours, "theirs": theirs.split()}
    return {"ours": ours, "theirs": [*PEER, command.split()[0], data, place]}


if __name__ == "__main__":
    (folder,) = chosen_sets(__doc__)
    table = {command: [] for command in COMMANDS}
    for rows, rounds in SIZES.items():
        with tempfile.TemporaryDirectory() as name:
            place, frame = Path(name), spliced(read_split(folder, "test"), rows, seed=9)
            frame.write_csv(place / "data.csv")
            lines = frame.select("__label__" + pl.col("label") + " " + pl.col("text"))
            lines.write_csv(place / "lines", include_header=False, quote_style="never")
            for command in COMMANDS:
                ours, theirs = (
                    c.seconds for c in best_costs(lines_of(command, place), rounds).values()
                )
                table[command] += [f"{ours:.2f}", f"{theirs / ours:.1f}"]
    header = [f"{rows:,} rows: {what}" for rows in SIZES for what in ("seconds", "times faster")]
    shown = [
        [f"`{' '.join(command.split()[: 1 + command.startswith('fasttext')])}`", *cells]
        for command, cells in table.items()
    ]
    measuring.print_table("Every command", ["command", *header], shown)
