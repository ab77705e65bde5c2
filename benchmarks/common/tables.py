"""Print results as Markdown tables."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a heading and a table."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def print_with_means(
    title: str, header: Sequence[str], results: Mapping[str, Sequence[float]]
) -> None:
    """Print a row for each data set, and a last row with each column's mean."""
    means = [fmean(column) for column in zip(*results.values(), strict=True)]
    rows = [
        [name, *map(_format_number, values)]
        for name, values in {**results, "**mean**": means}.items()
    ]
    print_table(title, ["set", *header], rows)


def _format_number(number: float) -> str:
    if number < 1:
        return f"{number:.3f}"
    return f"{number:.1f}" if number < 20 else f"{number:,.0f}"
