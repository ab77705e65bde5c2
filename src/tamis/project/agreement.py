"""How well people agree, on the documents that several labelled without seeing each other."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations

from tamis.project.annotations import HANDED_OUT, AnnotationLog, Label


def independent_labels(annotation_log: AnnotationLog) -> list[dict[str, Label]]:
    """For each such document, what each person said. Settling a conflict does not change it."""
    each = (
        {j.person: j.classes for j in judgements if j.action == "label" and j.chosen in HANDED_OUT}
        for judgements in annotation_log.live.values()
        if len(judgements) > 1
    )
    return [said for said in each if len(said) > 1]


def krippendorff_alpha(units: Iterable[Sequence[Label]]) -> float | None:
    """Krippendorff's alpha: 1 is full agreement, and 0 that of chance. None if no label differs.

    Sets of classes are as far apart as Jaccard says, which for single classes is the nominal alpha.
    """
    observed, totals = 0.0, Counter[Label]()
    for labels in units:
        observed += sum(_distance(*pair) for pair in combinations(labels, 2)) / (len(labels) - 1)
        totals.update(labels)
    expected = sum(totals[a] * totals[b] * _distance(a, b) for a, b in combinations(totals, 2))
    return 1 - (totals.total() - 1) * observed / expected if expected else None


def _distance(first: Label, second: Label) -> float:
    return 0 if first == second else 1 - len({*first} & {*second}) / len({*first, *second})
