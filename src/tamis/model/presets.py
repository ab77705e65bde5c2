"""The presets and the learners. Their numbers come from cross-validation on many data sets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from tamis.errors import TamisError, quoted
from tamis.options.values import parsed


@dataclass(frozen=True)
class Member:
    """One linear model of a blend."""

    learner: Literal["svm", "nbsvm", "nb", "multinomial", "centroid"]
    """`nb` sets each class against the rest, and `multinomial` against all others at once.
    `centroid` is the label propagation of self-training."""
    view: str
    """Either `terms` or `characters`."""
    share: float
    """Its weight in the blend when there are too few rows to fit one."""
    cost: float = 1.0
    """The SVM's C. In a recipe, before it is divided by `l2`."""
    smoothing: float = 0.0
    """What naive Bayes adds to every count."""
    floor: float = 0.0
    """The variance that `nbsvm` allows a term on which naive Bayes has no opinion."""


@dataclass(frozen=True)
class Preset:
    method: Literal["blend", "maxent", "logistic", "svd", "forest", "boosting"]
    settings: Mapping[str, Any]
    """Those that it takes, with their values."""
    members: tuple[Member, ...] = ()
    """Those on characters are used only if there are character n-grams."""
    phrase_weight: float = 0.6
    char_ngrams: tuple[int, int] | None = None
    held_out_rows: int = 1_000
    """Enough folds are trained to score this many rows for calibration, if there are as many."""
    uses_encoder: bool = False
    """Whether a sentence encoder adds members."""
    finetunes: bool = False
    """Whether that encoder is first fine-tuned."""
    self_trains: bool = False
    """Whether it labels unlabelled rows, and trains on those too."""

    @property
    def uses_gradient_descent(self) -> bool:
        """Whether it minimises log loss step by step, and so gives its own probabilities."""
        return self.method in ("maxent", "logistic")

    @property
    def stops_early(self) -> bool:
        return self.uses_gradient_descent or self.finetunes

    @property
    def uses_unlabelled(self) -> bool:
        return self.self_trains or (self.uses_encoder and not self.finetunes)

    def takes(self, setting: str) -> bool:
        return setting in self.settings or (setting == "resample" and not self.finetunes)


def _alone(member: Member) -> tuple[Member, Member]:
    return member, replace(member, view="characters", share=member.share / 2)


_SVM = Member("svm", "terms", share=4.0)
_CHARACTERS = Member("nbsvm", "characters", share=2.0, cost=0.25, smoothing=1.0, floor=0.2)
_DESCENT = {
    **{"l1": 0.0, "optimizer": "sgd", "shuffle": True, "early_stopping": 0.0},
    **dict.fromkeys(("learning_rate", "batch_size", "epochs")),
}
_UNUSED_BY_OPTIMIZER = {
    "gd": ["batch_size", "shuffle"],
    "lbfgs": ["batch_size", "shuffle", "learning_rate"],
}

PRESETS = {
    "fast": Preset("blend", {"l2": 0.5}, (_SVM, _CHARACTERS)),
    "balanced": Preset(
        "blend",
        {"l2": 0.5},
        (
            # Where labels are hard to tell from the text, a heavy penalty ranks rows far better.
            Member("svm", "terms", share=1.0, cost=0.05),
            Member("nbsvm", "terms", share=2.0, cost=0.5, smoothing=0.5, floor=1.0),
            Member("nb", "terms", share=0.1, smoothing=0.01),
            _CHARACTERS,
        ),
        phrase_weight=1.0,
        char_ngrams=(2, 5),
        held_out_rows=3_000,
        self_trains=True,
    ),
}
PRESETS["semantic"] = replace(PRESETS["balanced"], uses_encoder=True, self_trains=False)
PRESETS["finetune"] = replace(
    PRESETS["semantic"],
    settings={"l2": 0.5, "epochs": None, "learning_rate": None, "batch_size": 32},
    held_out_rows=1,
    finetunes=True,
)

LEARNERS = {
    "maxent": Preset("maxent", {"l2": 0.01, **_DESCENT}),
    "logistic": Preset("logistic", {"l2": 0.01, **_DESCENT}),
    "svm": Preset("blend", {"l2": 0.5}, _alone(_SVM)),
    "svd-svm": Preset("svd", {"l2": 2.0, "dimensions": 300, "kernel": "linear"}, (_SVM,)),
    "nb": Preset("blend", {"smoothing": 0.1}, _alone(Member("multinomial", "terms", share=1.0))),
    "nbsvm": Preset(
        "blend",
        {"l2": 2.0, "smoothing": 0.5},
        _alone(Member("nbsvm", "terms", share=4.0, floor=0.2)),
    ),
    "forest": Preset("forest", {"trees": 100, "depth": None}, held_out_rows=300),
    "boosting": Preset(
        "boosting",
        {"trees": 100, "depth": None, "learning_rate": 0.2, "l2": 1.0},
        held_out_rows=300,
    ),
}
# What needs no download comes first, since the first that has a setting is used by default.
REGISTRY = dict(sorted((PRESETS | LEARNERS).items(), key=lambda item: item[1].uses_encoder))


def resolve_name(preset: object, learner: object) -> str:
    """A learner takes the place of the default preset."""
    if not isinstance(preset, str) or preset not in PRESETS:
        raise TamisError(f'There is no preset "{preset}". Choose from {", ".join(PRESETS)}.')
    if learner is None:
        return preset
    name = str(learner).strip().lower().replace("_", "-")
    if name not in REGISTRY:
        raise TamisError(
            f"There is no learner {quoted([learner])}. Choose from {', '.join(REGISTRY)}."
        )
    if preset not in ("balanced", name):
        raise TamisError(f"Both the preset {preset} and the learner {name} were given. Give one.")
    return name


def presets_taking(setting: str) -> list[str]:
    return [name for name, recipe in REGISTRY.items() if recipe.takes(setting)]


def resolve_preset(name: str, given: Mapping[str, Any]) -> Preset:
    """The recipe with the settings that were given."""
    recipe = REGISTRY[name]
    given = {key: value for key in given if (value := parsed(key, given[key])) is not None}
    for key in given:
        if not recipe.takes(key):
            raise TamisError(
                f"{name} has no setting {key}. Leave it out, or use --learner "
                f"{' or '.join(presets_taking(key))}."
            )
    # Asking for L1 alone means L1 alone.
    settings = {**recipe.settings, **({"l2": 0.0} if "l1" in given else {}), **given}
    optimizer = settings.get("optimizer", "")
    unused = _UNUSED_BY_OPTIMIZER.get(optimizer, [])
    for key in given.keys() & unused:
        raise TamisError(f"The optimizer {optimizer} has no {key}. Leave it out, or use sgd.")
    if recipe.members and settings.get("l2") == 0:
        raise TamisError(f"{name} needs a penalty, but l2 is 0. Give a number above 0.")
    members = [
        replace(
            member,
            cost=member.cost / settings.get("l2", 1),
            smoothing=settings.get("smoothing", member.smoothing),
        )
        for member in recipe.members
    ]
    return replace(recipe, settings=settings, members=tuple(members))
