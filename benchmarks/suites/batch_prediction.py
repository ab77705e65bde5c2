"""`predict` from files to files, against one `fasttext predict-prob` for each core."""

import os
import tempfile
from pathlib import Path

import tamis
from benchmarks.common.datasets import Split, parse_sets, read_splits
from benchmarks.common.processes import TAMIS, best_costs
from benchmarks.common.synthetic import splice_rows, write_shards
from benchmarks.common.tables import print_table
from benchmarks.peers.baselines import FASTTEXT_TUNED, FastTextRun, tokenise_for_fasttext

CHARACTERS = 400_000_000
PREDICT_IN_PARALLEL = (
    'for f in "$1"/part*.txt; do fasttext predict-prob "$2" "$f" > "$f.out" & done; wait'
)
DELETE_THEN_RUN = 'rm -rf "$1"; shift; exec "$@"'


def prepare_fasttext(train: Split, test: Split, rows: int, scratch: Path) -> list:
    """Write fastText's model and a file of lines for each core, and return its command."""
    peer = FastTextRun(FASTTEXT_TUNED, train, test, scratch)
    peer.fit()
    peer.model.save_model(str(scratch / "peer.bin"))
    tokenised = Split(list(map(tokenise_for_fasttext, test.texts)), test.labels)
    lines = splice_rows(tokenised, rows).select("text")
    cores = os.cpu_count()
    for core in range(cores):
        part = lines.gather_every(cores, core)
        part.write_csv(scratch / f"part{core}.txt", include_header=False, quote_style="never")
    return ["sh", "-c", PREDICT_IN_PARALLEL, "sh", scratch, scratch / "peer.bin"]


def prepare_tamis(train: Split, test: Split, rows: int, scratch: Path) -> dict[str, list]:
    """Write the models and the shards, and return the commands to time."""
    for preset in ("fast", "balanced"):
        tamis.Classifier(preset).fit(*train).save(scratch / preset)
    for suffix in ("parquet", "csv", "jsonl"):
        write_shards(test, rows, scratch / suffix, suffix)
    output = scratch / "out"

    def predict(preset: str, suffix: str, *options: object) -> list:
        command = [*TAMIS, "predict", scratch / preset, scratch / suffix, "-o", f"{output}/"]
        return ["sh", "-c", DELETE_THEN_RUN, "sh", output, *command, *options]

    keep = ["--keep", train.labels[0], "--min-confidence", 0.9]
    return {
        "`fast`, Parquet": predict("fast", "parquet"),
        "`fast`, CSV": predict("fast", "csv"),
        "`fast`, JSON Lines": predict("fast", "jsonl"),
        "`fast`, Parquet, `--keep`": predict("fast", "parquet", *keep),
        "the same on one core": predict("fast", "parquet", *keep, "--threads", 1),
        "`balanced`, Parquet": predict("balanced", "parquet"),
    }


def main() -> None:
    table = []
    for folder in parse_sets(__doc__):
        train, test = read_splits(folder)
        rows = CHARACTERS * len(test.texts) // sum(map(len, test.texts))
        rows -= rows % 100_000
        with tempfile.TemporaryDirectory() as scratch:
            commands = {"fastText": prepare_fasttext(train, test, rows, Path(scratch))}
            commands |= prepare_tamis(train, test, rows, Path(scratch))
            costs = best_costs(commands, rounds=2)
        for name, (seconds, megabytes) in costs.items():
            speed_up = costs["fastText"].seconds / seconds
            cells = f"{rows / seconds:,.0f}", f"{speed_up:.1f}", f"{megabytes:,.0f} MB"
            table.append([f"{folder.name}, {rows:,} rows", name, *cells])
    print_table("Files to files", ["set", "", "rows a second", "times faster", "memory"], table)


if __name__ == "__main__":
    main()
