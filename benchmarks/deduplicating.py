"""`prepare --dedupe` beside datasketch, on made-up texts with planted near duplicates."""

import measuring  # isort: split

import random
import tempfile
from pathlib import Path

import polars as pl
from processes import PEER_JOB, TAMIS, cost
from sets import chosen_sets, read_split


def planted(texts, rows):
    """Each text is four runs of three to six words. One in twenty comes again, with an edit."""
    rng, sentences = random.Random(0), [words for text in texts if len(words := text.split()) > 6]

    def run():
        words, size = rng.choice(sentences), rng.randint(3, 6)
        return words[(start := rng.randint(0, len(words) - size)) : start + size]

    made = [run() + run() + run() + run() for _ in range(rows - rows // 20)]
    for words in map(list, rng.sample(made, rows // 20)):
        at = rng.randrange(len(words))
        words[at : at + 1] = rng.choice([[], run()[:1], [words[at], run()[0]], [words[at][::-1]]])
        made.append(words)
    return pl.DataFrame({"text": map(" ".join, made)}).with_row_index("id")


if __name__ == "__main__":
    (folder,), table = chosen_sets(__doc__), []
    with tempfile.TemporaryDirectory() as place:
        data, output = Path(place, "in.csv"), Path(place, "out.csv")
        for rows in (100_000, 1_000_000):
            planted(read_split(folder, "train").texts, rows).write_csv(data)
            commands = {
                "datasketch": [*PEER_JOB, "dedupe", data, output],
                "`prepare --dedupe`": [*TAMIS, "prepare", data, "--dedupe", "-o", output],
            }
            for name, command in commands.items():
                seconds, megabytes = cost(command)
                kept, copies = pl.read_csv(output)["id"], rows // 20
                found = 1 - (kept >= rows - copies).sum() / copies
                lost = rows - copies - (kept < rows - copies).sum()
                table.append(
                    [
                        f"{rows:,}",
                        name,
                        f"{seconds:.1f} s",
                        f"{megabytes:,.0f} MB",
                        f"{found:.1%}",
                        lost,
                    ]
                )
    measuring.print_table(
        "Duplicates", ["rows", "", "time", "memory", "planted found", "others dropped"], table
    )
