"""The stopping test in plain words."""

import math
from dataclasses import replace

from tamis.errors import counted, quoted
from tamis.project.active_learning.stopping_rule import ScreeningEvidence


def describe_stopping(
    evidence: ScreeningEvidence, recall: float, confidence: float, name: str
) -> tuple[str, list[str]]:
    """A verdict of a few words, and the sentences behind it."""
    found, sure = f"{evidence.found:,} {quoted([name])}", f"{_percent(confidence)} confidence"
    if not (evidence.unread or evidence.skipped):
        return "You have read everything", [f"You found all {found} documents."]
    missed = evidence.max_missed(confidence)
    claim = (
        f"With {sure}, the {found} that you found are at least "
        f"{math.floor(1000 * evidence.recall(confidence)) / 10:g}% of all that there are: "
        f"at most {missed:,} are among the {evidence.unread + evidence.skipped:,} without a label."
    )
    if evidence.reaches(recall, confidence):
        return "You can stop", [claim, f"That meets the target of {_percent(recall)}."]
    if not evidence.found:
        return "Keep going", [
            f"Nothing is {quoted([name])} yet, so no recall can be claimed.",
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
    least, likely = evidence.estimate_draws_left(recall, confidence)
    more = f"at least {least:,} more, if none is {quoted([name])}"
    more = more if likely <= least else f"about {_rounded(likely):,} more ({more})"
    return "Keep going", [
        *sentences,
        f"To claim {_percent(recall)}, expect to read {more}.",
        "The test is cautious: true recall is usually well above what it can claim.",
    ]


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def _rounded(count: int) -> int:
    """Up, to two digits."""
    unit = 10 ** max(len(str(count)) - 2, 0)
    return int(-(-count // unit) * unit)
