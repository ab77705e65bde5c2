"""Labels that are paths in a hierarchy, such as `Billing > Refund` or `Contingency.Cause`."""

from collections.abc import Collection

from tamis.errors import TamisError, quoted

# Of those that equally many labels have, the first wins: it is the least likely to be in a name.
_SEPARATORS = ("->", "=>", ">>", ">", "→", "»", "\u203a", "::", "\\", "|", " - ", "/", ":", ".")


def find_level_separator(labels: Collection[str]) -> str | None:
    """What parts the levels: the separator that is inside the most of these distinct labels."""
    counts = {
        mark: sum(mark in label.strip().removeprefix(mark).removesuffix(mark) for label in labels)
        for mark in _SEPARATORS
    }
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] else None


def cut_to_depth(labels: Collection[str], depth: int) -> dict[str, str]:
    """Each label's first `depth` levels. There are none if the labels have no levels."""
    if (mark := find_level_separator(labels)) is None:
        return {}
    # A path may start with its separator, as in /Arts/Music.
    return {
        label: mark.join(label.split(mark)[: depth + label.lstrip().startswith(mark)]).rstrip()
        for label in labels
    }


def no_levels_error(labels: Collection[object], source: str) -> TamisError:
    return TamisError(
        f"The labels of {source}, such as {quoted(sorted(map(str, labels))[:2])}, have no levels "
        'for --label-depth to cut. Write them like "a > b", "a/b" or "a.b", or leave it out.'
    )
