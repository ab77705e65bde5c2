"""`predict` from files to files, beside one `fasttext predict-prob` for each core."""

import measuring  # isort: split

import os
import tempfile
from pathlib import Path

from peers import FASTTEXT_TUNED, FastText, prepared
from processes import TAMIS, best_costs
from scale import spliced, write_shards
from sets import Split, chosen_sets, read_split

import tamis

CHARACTERS = 400_000_000
AT_ONCE = 'for f in "$1"/*.txt; do fasttext predict-prob "$2" "$f" > "$f.out" & done; wait'
AFRESH = 'rm -rf "$1"; shift; exec "$@"'

if __name__ == "__main__":
    table, cores = [], os.cpu_count()
    for folder in chosen_sets(__doc__):
        train, test = (read_split(folder, name) for name in ("train", "test"))
        rows = CHARACTERS * len(test.texts) // sum(map(len, test.texts)) // 100_000 * 100_000
        with tempfile.TemporaryDirectory() as name:
            place = Path(name)
            (peer := FastText(FASTTEXT_TUNED, train, test, place)).fit()
            peer.model.save_model(str(place / "peer.bin"))
            lines = spliced(Split(list(map(prepared, test.texts)), test.labels), rows)
            for core in range(cores):
                some = lines.select("text").gather_every(cores, core)
                some.write_csv(place / f"{core}.txt", include_header=False, quote_style="never")
            del peer, lines
            commands = {"fastText": ["sh", "-c", AT_ONCE, "sh", place, place / "peer.bin"]}
            for preset in ("fast", "balanced"):
                tamis.Classifier(preset).fit(*train).save(place / preset)
            for kind in ("parquet", "csv", "jsonl"):
                write_shards(test, rows, place / kind, kind)
            keep, out = ["--keep", train.labels[0], "--min-confidence", 0.9], place / "out"
            for preset, kind, options in (
                *(("fast", kind, []) for kind in ("parquet", "csv", "jsonl")),
                ("fast", "parquet", keep),
                ("fast", "parquet", [*keep, "--threads", 1]),
                ("balanced", "parquet", []),
            ):
                line = [*TAMIS, "predict", place / preset, place / kind, "-o", f"{out}/", *options]
                shown = "".join(f", `{one}`" for one in options if one in ("--keep", "--threads"))
                commands[f"`{preset}`, {kind}{shown}"] = ["sh", "-c", AFRESH, "sh", out, *line]
            costs = best_costs(commands, 2)
        for name, (seconds, megabytes) in costs.items():
            ratio = f"{costs['fastText'].seconds / seconds:.1f}"
            cells = f"{rows / seconds:,.0f}", ratio, f"{megabytes:,.0f} MB"
            table.append([f"{folder.name}, {rows:,} rows", name, *cells])
    header = ["set", "", "rows a second", "times faster", "memory"]
    measuring.print_table("Files to files", header, table)
