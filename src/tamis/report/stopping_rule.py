"""Explain the result of the stopping rule: whether a screening has reached its target recall."""

import math
from dataclasses import replace

from tamis.errors import counted, quoted
from tamis.project.active_learning.stopping_rule import ScreeningEvidence


def describe_stopping(
    evidence: ScreeningEvidence, recall: float, confidence: float, class_name: str
) -> tuple[str, list[str]]:
    """Return a verdict of a few words, and the sentences that explain it.

    `recall` and `confidence` are the user's targets, and `class_name` is the positive class.
    """
    positive = quoted([class_name])
    unlabelled = evidence.unread + evidence.skipped
    if not unlabelled:
        return "You have read everything", [
            f"You found all {evidence.found:,} {positive} documents."
        ]
    # Rounded down, since it is a lower bound.
    min_percent = math.floor(1000 * evidence.recall(confidence)) / 10
    claim = (
        f"With {_format_percent(confidence)} confidence, you have found at least {min_percent:g}% "
        f"of the {positive} documents: {evidence.found:,} so far, and at most "
        f"{evidence.max_missed(confidence):,} more among the {unlabelled:,} without a label."
    )
    if evidence.reaches(recall, confidence):
        return "You can stop", [claim, f"That meets the target of {_format_percent(recall)}."]
    if not evidence.found:
        return "Keep going", [
            f"Nothing is {positive} yet, so no recall can be claimed.",
            "A description or a search helps to find the first.",
        ]
    sentences = [claim]
    if evidence.skipped:
        sentences.append(
            f"That counts {counted(evidence.skipped, 'skipped document')} as missed. "
            "Label those from the history to claim more."
        )
        if replace(evidence, skipped=0).reaches(recall, confidence):
            return "Only skipped documents stand in the way", sentences
    minimum, expected = evidence.estimate_draws_left(recall, confidence)
    to_read = f"at least {minimum:,} more, if none is {positive}"
    if expected > minimum:
        to_read = f"about {_round_up(expected):,} more ({to_read})"
    return "Keep going", [
        *sentences,
        f"To claim {_format_percent(recall)} recall, expect to read {to_read}.",
        "The test is cautious: true recall is usually well above what it can claim.",
    ]


def _format_percent(share: float) -> str:
    return f"{100 * share:g}%"


def _round_up(count: int) -> int:
    """Round up to two significant digits."""
    unit = 10 ** max(len(str(count)) - 2, 0)
    return int(math.ceil(count / unit) * unit)
