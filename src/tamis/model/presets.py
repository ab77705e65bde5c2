"""The presets. Their numbers come from cross-validation on the training rows of many data sets."""

from dataclasses import dataclass
from typing import Literal

from tamis.errors import TamisError


@dataclass(frozen=True)
class Member:
    """One linear model of a blend."""

    learner: Literal["svm", "nbsvm", "nb"]
    view: Literal["terms", "characters"]
    share: float
    """Its weight in the blend when there are too few rows to fit one."""
    cost: float = 1.0
    """The SVM's C."""
    smoothing: float = 0.0
    """What naive Bayes adds to every count."""
    floor: float = 0.0
    """The variance that `nbsvm` allows a term on which naive Bayes has no opinion."""


@dataclass(frozen=True)
class Preset:
    members: tuple[Member, ...]
    phrase_weight: float
    char_ngrams: tuple[int, int] | None
    held_out_rows: int
    """Enough folds are trained to score this many rows for the blend, if there are as many."""


CHARACTERS = Member("nbsvm", "characters", share=2.0, smoothing=1.0, floor=0.2)

PRESETS = {
    "fast": Preset(
        (Member("svm", "terms", share=4.0, cost=2.0),),
        phrase_weight=0.6,
        char_ngrams=None,
        held_out_rows=1_000,
    ),
    "balanced": Preset(
        (
            Member("svm", "terms", share=1.5, cost=2.0),
            Member("nbsvm", "terms", share=1.0, smoothing=0.5),
            Member("nb", "terms", share=0.1, smoothing=0.01),
        ),
        phrase_weight=1.0,
        char_ngrams=(2, 5),
        held_out_rows=3_000,
    ),
}


def preset_named(name: str) -> Preset:
    if not isinstance(name, str) or name not in PRESETS:
        raise TamisError(f'There is no preset "{name}". Choose {" or ".join(PRESETS)}.')
    return PRESETS[name]
