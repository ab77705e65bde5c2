"""Inter-annotator agreement, on documents that several annotators labelled independently."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations

from tamis.project.annotations import BLIND_CHOICES, BULK, AnnotationLog, Judgement, Label
from tamis.project.sightings import read_sightings


def independent_labels(log: AnnotationLog) -> list[dict[str, Label]]:
    """Return each annotator's label, for every document that two or more labelled blind.

    What a person does after seeing another's label is left out, be it a new label or an undo, so
    resolving a conflict changes nothing.
    """
    first_annotators: dict[int, str] = {}
    histories: dict[int, list[Judgement]] = {}
    for judgement in log.judgements:
        first = first_annotators.setdefault(judgement.document, judgement.annotator)
        if judgement.annotator != first:
            histories[judgement.document] = []
    for judgement in log.judgements:
        if judgement.document in histories:
            histories[judgement.document].append(judgement)
    sightings = read_sightings(log)
    per_document = (
        _blind_labels(history, sightings.get(document, {}))
        for document, history in histories.items()
    )
    return [labels for labels in per_document if len(labels) > 1]


def _blind_labels(history: list[Judgement], sightings: dict[str, int]) -> dict[str, Label]:
    """Return the label that each person had given a document when they first saw another's.

    `sightings` has the id of the last judgement that was stored before each person saw one.
    """
    last_blind_ids = dict(sightings)
    labellers: set[str] = set()
    votes: dict[int, Judgement] = {}

    def is_still_blind(person: str, judgement: Judgement) -> bool:
        return person not in last_blind_ids or (judgement.id or 0) <= last_blind_ids[person]

    for judgement in history:
        person = judgement.annotator
        if judgement.undoes in votes:
            if is_still_blind(votes[judgement.undoes].annotator, judgement):
                del votes[judgement.undoes]
        elif judgement.action == "label":
            if judgement.chosen_by not in BLIND_CHOICES and labellers - {person}:
                # The page on which it was given showed the other labels.
                last_blind_ids[person] = 0
            labellers.add(person)
            was_read = judgement.import_id is None and judgement.chosen_by != BULK
            if was_read and is_still_blind(person, judgement):
                votes[judgement.id or 0] = judgement
    return {vote.annotator: vote.classes for vote in votes.values()}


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
