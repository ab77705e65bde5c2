"""Labels that are paths in a hierarchy, such as `Billing > Refund` or `Contingency.Cause`."""

from collections.abc import Collection

from tamis.errors import TamisError, quoted

# In a tie the earlier separator wins, because it is less likely to be part of a name.
_SEPARATORS = ("->", "=>", ">>", ">", "→", "»", "\u203a", "::", "\\", "|", " - ", "/", ":", ".")


def find_level_separator(labels: Collection[str]) -> str | None:
    """Return the separator that occurs inside the most labels, or None if none does."""

    def count_labels(separator: str) -> int:
        inner = (label.strip().removeprefix(separator).removesuffix(separator) for label in labels)
        return sum(separator in text for text in inner)

    best = max(_SEPARATORS, key=count_labels)
    return best if count_labels(best) else None


def truncate_paths(labels: Collection[str], depth: int) -> dict[str, str]:
    """Map each label to its first `depth` levels. The map is empty if the labels have no levels."""
    separator = find_level_separator(labels)
    if separator is None:
        return {}
    truncated = {}
    for label in labels:
        # A path may start with its separator, as in /Arts/Music, which adds an empty first part.
        part_count = depth + 1 if label.lstrip().startswith(separator) else depth
        truncated[label] = separator.join(label.split(separator)[:part_count]).rstrip()
    return truncated


def no_levels_error(labels: Collection[object], source: str) -> TamisError:
    """Return the error for `--label-depth` on labels that are not hierarchical."""
    return TamisError(
        f"The labels of {source}, such as {quoted(sorted(map(str, labels))[:2])}, have no levels "
        'for --label-depth to cut. Write them like "a > b", "a/b" or "a.b", or leave it out.'
    )
