"""Hyperparameter search: a full grid, or Optuna's picks within a time budget."""

import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from tamis.errors import TamisError
from tamis.model.config import ModelConfig
from tamis.options.features import FeatureOptions

if TYPE_CHECKING:
    import optuna

Settings: TypeAlias = dict[str, Any]
"""A value for each hyperparameter."""
Space: TypeAlias = Mapping[str, Sequence[Any]]
"""The values to try for each hyperparameter."""

_MAX_GRID_SIZE = 1_000
_MAX_OPTUNA_TRIALS = 10_000
# Optuna draws these log-uniformly from the whole range that their values span.
_CONTINUOUS = ("l2", "smoothing", "learning_rate")
# A penalty is tried at these multiples of its default, or of the fallback if that is 0.
_PENALTY_FACTORS = (1, 0.1, 0.3, 3, 10)
_FALLBACK_PENALTY = 0.01
# What Optuna is told for settings that could not be fitted.
_FAILED_SCORE = -1e9


def default_space(config: ModelConfig, fixed: Sequence[str], *, wide: bool) -> dict[str, list[Any]]:
    """Return the values worth trying for a learner, leaving out the settings that are `fixed`.

    A `wide` space is for Optuna to sample from; the other is small enough for a grid.
    """
    preset = config.preset
    space: dict[str, list[Any]]
    if preset.finetunes:
        space = {"learning_rate": [3e-5, 1e-4, 3e-4]}
        if wide:
            space["epochs"] = [3, 6]
        return {name: values for name, values in space.items() if name not in fixed}
    space = {}
    for name in ("l2", "smoothing"):
        if preset.takes(name) and (wide or preset.name != "boosting"):
            default = preset.settings[name] or _FALLBACK_PENALTY
            space[name] = [float(f"{default * factor:.3g}") for factor in _PENALTY_FACTORS]
    space |= {"kernel": ["linear", "rbf"], "depth": [None, 4, 30], "ngrams": [2, 1]}
    if wide:
        space |= {
            "ngrams": [1, 2, 3],
            "char_ngrams": [0, (2, 5)],
            "values": ["tfidf", "binary"],
            "keep_case": [False, True],
            "min_rows": [1, 2],
            "epochs": [4, 8, 20],
            "dimensions": [100, 300, 600],
        }
        if preset.name == "boosting":
            space["learning_rate"] = [0.03, 0.5]
    return {
        name: values
        for name, values in space.items()
        if name not in fixed and (name in FeatureOptions.declared or preset.takes(name))
    }


def expand_grid(space: Space) -> list[Settings]:
    """List every combination of the values."""
    size = _count_combinations(space)
    if size > _MAX_GRID_SIZE:
        raise TamisError(
            f"The grid has {size:,} combinations, and the limit is {_MAX_GRID_SIZE:,}. "
            "Give fewer values, or search it with --budget SECONDS."
        )
    return [dict(zip(space, values, strict=True)) for values in itertools.product(*space.values())]


def search_with_optuna(
    space: Space, score: Callable[[Settings], float], seconds: float, seed: int, *, exact: bool
) -> None:
    """Call `score` on promising settings for about `seconds`, trying to maximise it.

    The caller keeps the results. `score` returns NaN for settings that fail. With `exact`, only
    the listed values are tried. The sampler is the tree-structured Parzen estimator (Bergstra et
    al., 2011, "Algorithms for hyper-parameter optimization").
    """
    deadline = time.monotonic() + seconds
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(seed=seed % 2**32)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        scores: dict[str, float] = {}
        longest_trial = 0.0
        grid_size = _count_combinations(space)
        for _ in range(_MAX_OPTUNA_TRIALS):
            started = time.monotonic()
            is_out_of_time = started + longest_trial > deadline
            is_exhausted = exact and len(scores) == grid_size
            if scores and (is_out_of_time or is_exhausted):
                break
            trial = study.ask()
            settings = {name: _suggest(trial, name, space[name], exact) for name in space}
            key = repr(settings)
            if key in scores and exact and grid_size <= _MAX_GRID_SIZE:
                # The sampler repeats itself in a small grid. Spend the time on what is left.
                study.tell(trial, scores[key])
                untried = next(other for other in expand_grid(space) if repr(other) not in scores)
                scores[repr(untried)] = _replace_nan(score(untried))
                continue
            if key not in scores:
                scores[key] = _replace_nan(score(settings))
            study.tell(trial, scores[key])
            longest_trial = max(longest_trial, time.monotonic() - started)
    finally:
        optuna.logging.set_verbosity(verbosity)


def _suggest(trial: "optuna.Trial", name: str, values: Sequence[Any], exact: bool) -> Any:
    if name in _CONTINUOUS and not exact:
        return float(f"{trial.suggest_float(name, min(values), max(values), log=True):.2g}")
    # Optuna's categories must be scalars, and a value may be a tuple, so it picks an index.
    return values[trial.suggest_categorical(name, range(len(values)))]


def _count_combinations(space: Space) -> int:
    return math.prod(map(len, space.values()))


def _replace_nan(score: float) -> float:
    return _FAILED_SCORE if math.isnan(score) else score
