"""Score `--resolve-pronouns` on GAP. The resolver sees the text alone, not the two candidates."""

import measuring  # isort: split

import argparse
import time
from pathlib import Path

from pronoun_examples import read_gap

from tamis.rewrite.pronouns import find_resolutions


def answers(example):
    """The candidates that the chosen mention is or, failing that, is another name for."""
    found = [one for one in find_resolutions(example.text) if one.start == example.pronoun]
    for mention in found[0].mentions if found else ():
        spans = [
            span
            for span in example.right + example.wrong
            if mention.overlaps(*span) and (mention.is_name or mention.stop <= span[1])
        ]
        if spans:
            return spans
    return [None] * len(found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("validation", type=Path, help="gap-validation.tsv")
    examples, start = list(read_gap(parser.parse_args().validation)), time.perf_counter()
    said = [(span, one) for one in examples for span in answers(one)]
    speed = sum(len(one.text.split()) for one in examples) / (time.perf_counter() - start)
    right, wrong = (sum(span in one[side] for span, one in said) for side in (2, 3))
    # GAP does not count a third mention against the answer, though the text would be wrong.
    strays = sum(span is None and bool(one.right) for span, one in said)
    wanted = sum(len(one.right) for one in examples)
    figures = {
        "precision": right / (right + wrong),
        "recall": right / wanted,
        "F1": 2 * right / (right + wrong + wanted),
        "precision, counting other mentions as wrong": right / (right + wrong + strays),
    }
    row = [*(f"{one:.3f}" for one in figures.values()), f"{speed:,.0f}"]
    measuring.print_table("GAP", [*figures, "words a second"], [row])
