"""`prepare --dedupe` against datasketch, on generated texts with planted near duplicates."""

import random
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.common.datasets import parse_sets, read_split
from benchmarks.common.processes import TAMIS, measure_process, peer_command
from benchmarks.common.tables import print_table

SIZES = (100_000, 1_000_000)
ROWS_PER_COPY = 20


def generate_texts(source: list[str], originals: int, copies: int) -> pl.DataFrame:
    """Return texts of four phrases from `source`, followed by copies with one word edited."""
    rng = random.Random(0)
    sentences = [words for words in map(str.split, source) if len(words) > 6]

    def draw_phrase() -> list[str]:
        words = rng.choice(sentences)
        length = rng.randint(3, 6)
        start = rng.randint(0, len(words) - length)
        return words[start : start + length]

    texts = [[word for _ in range(4) for word in draw_phrase()] for _ in range(originals)]
    for words in rng.sample(texts, copies):
        index = rng.randrange(len(words))
        replaced = draw_phrase()[:1]
        inserted = [words[index], draw_phrase()[0]]
        misspelt = [words[index][::-1]]
        edit = rng.choice([[], replaced, inserted, misspelt])
        texts.append([*words[:index], *edit, *words[index + 1 :]])
    return pl.DataFrame({"text": map(" ".join, texts)}).with_row_index("id")


def measure(source: list[str], size: int, scratch: Path) -> list[list]:
    data = scratch / "in.csv"
    output = scratch / "out.csv"
    copies = size // ROWS_PER_COPY
    originals = size - copies
    generate_texts(source, originals, copies).write_csv(data)
    commands = {
        "datasketch": peer_command("job_scripts", "dedupe", data, output),
        "`prepare --dedupe`": [*TAMIS, "prepare", data, "--dedupe", "-o", output],
    }
    rows = []
    for name, command in commands.items():
        cost = measure_process(command)
        kept = pl.read_csv(output)["id"]
        recall = 1 - (kept >= originals).sum() / copies
        originals_lost = originals - (kept < originals).sum()
        rows.append([f"{size:,}", name, cost, f"{recall:.1%}", originals_lost])
    return rows


def main() -> None:
    source = read_split(parse_sets(__doc__)[0], "train").texts
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row for size in SIZES for row in measure(source, size, Path(scratch))]
    print_table("Duplicates", ["rows", "", "cost", "copies found", "others dropped"], rows)


if __name__ == "__main__":
    main()
