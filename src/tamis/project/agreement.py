"""Inter-annotator agreement, on documents that several annotators labelled independently."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations

from tamis.project.annotations import BLIND_CHOICES, AnnotationLog, Label


def independent_labels(log: AnnotationLog) -> list[dict[str, Label]]:
    """Return each annotator's label, for every document that two or more labelled blind.

    Labels given with the others' in view are left out, so resolving a conflict changes nothing.
    """
    per_document = (
        {
            judgement.annotator: judgement.classes
            for judgement in judgements
            if judgement.action == "label" and judgement.chosen_by in BLIND_CHOICES
        }
        for judgements in log.active.values()
        if len(judgements) > 1
    )
    return [labels for labels in per_document if len(labels) > 1]


def krippendorff_alpha(units: Iterable[Sequence[Label]]) -> float | None:
    """Return Krippendorff's alpha: 1 is full agreement, and 0 is agreement by chance.

    A unit holds the labels of one document. Labels are compared by Jaccard distance, which gives
    the nominal alpha when each has one class. If all labels are equal, alpha is undefined: None.
    """
    observed = 0.0
    totals = Counter[Label]()
    for labels in units:
        disagreement = sum(_jaccard_distance(*pair) for pair in combinations(labels, 2))
        observed += disagreement / (len(labels) - 1)
        totals.update(labels)
    expected = sum(
        totals[first] * totals[second] * _jaccard_distance(first, second)
        for first, second in combinations(totals, 2)
    )
    if not expected:
        return None
    return 1 - (totals.total() - 1) * observed / expected


def _jaccard_distance(first: Label, second: Label) -> float:
    if first == second:
        return 0
    return 1 - len({*first} & {*second}) / len({*first, *second})
