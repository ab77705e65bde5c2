"""Try settings: all of a grid, or those that Optuna picks within a time budget."""

import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from tamis.errors import TamisError
from tamis.model.config import ModelConfig
from tamis.options.values import FEATURES

Settings: TypeAlias = dict[str, Any]
Space: TypeAlias = Mapping[str, Sequence[Any]]

_MOST_CANDIDATES = 1_000
# Optuna draws these from the whole range that their values span.
_CONTINUOUS = ("l2", "smoothing", "learning_rate")
_FACTORS = (1, 0.1, 0.3, 3, 10)


def default_space(model: ModelConfig, fixed: Sequence[str], *, wide: bool) -> dict[str, list[Any]]:
    """What is worth trying for a learner, but for the settings that are `fixed`."""
    recipe = model.preset
    if recipe.finetunes:
        tried: dict[str, list[Any]] = {"learning_rate": [3e-5, 1e-4, 3e-4], "epochs": [3, 6]}
        return {name: tried[name] for name in list(tried)[: 1 + wide] if name not in fixed}
    space: dict[str, list[Any]] = {
        name: [float(f"{(recipe.settings[name] or 0.01) * factor:.3g}") for factor in _FACTORS]
        for name in ("l2", "smoothing")
        if recipe.takes(name) and (wide or recipe.name != "boosting")
    }
    space |= {"kernel": ["linear", "rbf"], "depth": [None, 4, 30], "ngrams": [2, 1]}
    if wide:
        space |= {"ngrams": [1, 2, 3], "char_ngrams": [0, (2, 5)], "values": ["tfidf", "binary"]}
        space |= {"keep_case": [False, True], "min_rows": [1, 2]}
        space |= {"epochs": [4, 8, 20], "dimensions": [100, 300, 600]}
        space |= {"learning_rate": [0.03, 0.5]} if recipe.name == "boosting" else {}
    return {
        name: values
        for name, values in space.items()
        if name not in fixed and (name in FEATURES or recipe.takes(name))
    }


def expand_grid(space: Space) -> list[Settings]:
    if (count := math.prod(map(len, space.values()))) > _MOST_CANDIDATES:
        raise TamisError(
            f"The grid has {count:,} combinations, and the limit is {_MOST_CANDIDATES:,}. "
            "Give fewer values, or search it with --budget SECONDS."
        )
    return [dict(zip(space, values, strict=True)) for values in itertools.product(*space.values())]


def search_with_optuna(
    space: Space, score: Callable[[Settings], float], seconds: float, seed: int, *, exact: bool
) -> None:
    """Maximise `score`, which is NaN for settings that fail. `exact` keeps to the listed values.

    Optuna's sampler is that of Bergstra et al. 2011, "Algorithms for hyper-parameter optimization".
    """
    start = time.monotonic()
    import optuna

    def pick(trial: optuna.Trial, name: str, values: Sequence[Any]) -> Any:
        if name in _CONTINUOUS and not exact:
            return float(f"{trial.suggest_float(name, min(values), max(values), log=True):.2g}")
        return values[trial.suggest_categorical(name, range(len(values)))]

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(seed=seed % 2**32)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        known: dict[str, float] = {}
        longest, everything = 0.0, math.prod(map(len, space.values()))
        for _ in range(10 * _MOST_CANDIDATES):
            began = time.monotonic()
            if known and (
                began + longest > start + seconds or (exact and len(known) == everything)
            ):
                break
            trial = study.ask()
            settings = {name: pick(trial, name, values) for name, values in space.items()}
            if (key := repr(settings)) in known and exact and everything <= _MOST_CANDIDATES:
                # The sampler repeats itself in a small grid. Spend the time on what is left.
                study.tell(trial, known[key])
                settings = next(one for one in expand_grid(space) if repr(one) not in known)
                known[repr(settings)] = _finite(score(settings))
                continue
            if key not in known:
                known[key] = _finite(score(settings))
            study.tell(trial, known[key])
            longest = max(longest, time.monotonic() - began)
    finally:
        optuna.logging.set_verbosity(verbosity)


def _finite(score: float) -> float:
    return -1e9 if math.isnan(score) else score
