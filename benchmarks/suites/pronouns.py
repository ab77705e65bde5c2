"""Score `--resolve-pronouns` on GAP. The resolver sees the text alone, not the two candidates."""

import argparse
import time
from pathlib import Path

from benchmarks.common.tables import print_table
from tamis.rewrite.pronouns import find_resolutions
from tools.gap_examples import Example, Span, read_gap


def resolve(example: Example) -> list[Span | None]:
    """Return the candidates that the chosen mention is, or else is another name for.

    The list is empty if the pronoun was left alone, and holds None for any other mention.
    """
    resolutions = [r for r in find_resolutions(example.text) if r.start == example.pronoun_start]
    if not resolutions:
        return []
    for mention in resolutions[0].mentions:
        spans = [
            (start, stop)
            for start, stop in example.right + example.wrong
            if mention.overlaps(start, stop) and (mention.is_name or mention.stop <= stop)
        ]
        if spans:
            return spans
    return [None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("validation", type=Path, help="gap-validation.tsv")
    examples = list(read_gap(parser.parse_args().validation))
    start = time.perf_counter()
    answers = [(span, example) for example in examples for span in resolve(example)]
    seconds = time.perf_counter() - start
    right = sum(span in example.right for span, example in answers)
    wrong = sum(span in example.wrong for span, example in answers)
    # GAP does not count a third mention against the answer, though the new text would be wrong.
    others = sum(span is None and bool(example.right) for span, example in answers)
    antecedents = sum(len(example.right) for example in examples)
    figures = {
        "precision": right / (right + wrong),
        "recall": right / antecedents,
        "F1": 2 * right / (right + wrong + antecedents),
        "precision, counting other mentions as wrong": right / (right + wrong + others),
    }
    words = sum(len(example.text.split()) for example in examples)
    row = [*(f"{value:.3f}" for value in figures.values()), f"{words / seconds:,.0f}"]
    print_table("GAP", [*figures, "words a second"], [row])


if __name__ == "__main__":
    main()
