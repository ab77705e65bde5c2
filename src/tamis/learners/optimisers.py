"""Minimise the objective of `maxent` by SGD, gradient descent or L-BFGS, with early stopping."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tamis.errors import TamisError
from tamis.learners.maxent import BIAS_RATE, Examples, SGDState, loss_and_gradient
from tamis.native.arrays import Array, Float32s, Float64s

_DEFAULT_BATCH_SIZES = {"sgd": 1, "minibatch": 32}
_DEFAULT_EPOCHS = {"sgd": 8, "minibatch": 15, "gd": 300, "lbfgs": 300}
# The initial learning rate for a single row of unit length.
_SINGLE_ROW_RATE = 4.0
_CHECKS_PER_EPOCH = 4
# Training stops after this many checks without a better dev loss.
_PATIENCE = 12
# L-BFGS keeps about thirty doubles for each weight.
_MAX_LBFGS_WEIGHTS = 20_000_000
# Training has diverged if the loss exceeds that of zero weights by these factors. The loss during
# an epoch is noisy, and `partial_fit` may bring rows that the model has badly wrong.
_MAX_EPOCH_LOSS_RATIO = 3
_MAX_FINAL_LOSS_RATIO = 1.01
_MAX_ONLINE_LOSS_RATIO = 1e6


@dataclass(frozen=True)
class OptimiserSettings:
    """The options of the same names. None leaves the choice to the optimiser."""

    optimizer: str
    l2: float
    l1: float
    learning_rate: float | None
    batch_size: int | None
    epochs: int | None
    shuffle: bool


@dataclass(frozen=True)
class Checkpoint:
    """The state of training at one moment."""

    examples: int
    """Training rows seen so far, each as often as it was used."""
    loss: float
    """The objective, penalties included, divided by the number of rows."""
    gradient_norm: float
    """The length of the gradient of `loss`."""
    dev_loss: float | None = None
    dev_accuracy: float | None = None


@dataclass
class Monitor:
    """Records the history of one training run, and decides when to stop early."""

    record: bool = False
    """Whether to keep a history, which costs a pass over the rows for each checkpoint."""
    dev: Callable[[Float32s], tuple[float, float]] | None = None
    """Returns the log loss and accuracy of parameters on rows that are not trained on."""
    stops: bool = False
    """Whether to stop when the dev loss no longer falls, and keep the best parameters."""
    history: list[Checkpoint] = field(default_factory=list)
    best: Float32s | None = None
    _best_loss: float = np.inf
    _checks_since_best: int = 0

    def check(
        self, examples: Examples, settings: OptimiserSettings, n_seen: int, parameters: Array
    ) -> bool:
        """Take a checkpoint after `n_seen` rows, and return whether training should go on."""
        dev_scores = self.dev(parameters.astype(np.float32, copy=False)) if self.dev else ()
        if self.record:
            loss, gradient_norm = _measure(examples, settings, parameters).tolist()
            self.history.append(Checkpoint(n_seen, loss, gradient_norm, *dev_scores))
        if self.stops and dev_scores and n_seen:
            self._checks_since_best += 1
            if dev_scores[0] < self._best_loss:
                self._best_loss = dev_scores[0]
                self._checks_since_best = 0
                self.best = parameters.astype(np.float32)
        return self._checks_since_best < _PATIENCE


def optimise(
    examples: Examples, settings: OptimiserSettings, seed: int, monitor: Monitor
) -> Float32s:
    """Train from zero, and return the parameters: (width + 1, outputs), with the biases last."""
    start = np.zeros((examples.width + 1, examples.outputs), np.float32)
    monitor.check(examples, settings, 0, start)
    if settings.optimizer == "lbfgs":
        last = _lbfgs(examples, settings, monitor)
    else:
        last = _descend(examples, settings, seed, monitor, start)
    return last if monitor.best is None else monitor.best


def update(
    examples: Examples, settings: OptimiserSettings, seed: int, start: Float32s, total_rows: int
) -> Float32s:
    """Continue from `start`, which is overwritten, on one batch of the `total_rows` met so far."""
    if settings.optimizer == "lbfgs":
        raise TamisError('L-BFGS needs all rows at once. Use optimizer="sgd" for partial_fit.')
    return _descend(examples, settings, seed, Monitor(), start, total_rows)


def _descend(
    examples: Examples,
    settings: OptimiserSettings,
    seed: int,
    monitor: Monitor,
    start: Float32s,
    total_rows: int = 0,
) -> Float32s:
    """Run gradient descent. `total_rows` makes it one batch of online training."""
    n_rows = examples.rows.height
    is_online = total_rows > 0
    total_rows = total_rows or n_rows
    batch_size = min(_batch_size(settings, n_rows), n_rows)
    n_epochs = settings.epochs or (1 if is_online else _DEFAULT_EPOCHS[settings.optimizer])
    n_steps = math.ceil(n_rows / batch_size)
    n_checks = min(_CHECKS_PER_EPOCH if monitor.dev else 1, n_steps)
    is_monitored = monitor.record or monitor.dev is not None
    initial_rate = settings.learning_rate or _safe_rate(examples, batch_size)
    penalties = settings.l2 / total_rows, settings.l1 / total_rows
    state = SGDState(examples, start, batch_size)
    rng = np.random.default_rng(seed)
    for epoch in range(n_epochs):
        order = rng.permutation(n_rows) if settings.shuffle and n_steps > 1 else np.arange(n_rows)
        rates = np.full(n_steps, float(initial_rate))
        if n_steps > 1:
            # Bottou's (2012) decay for L2, times a linear decay to 0, which ends the steps' noise.
            steps_done = epoch * n_steps + np.arange(n_steps)
            rates /= 1 + initial_rate * settings.l2 / total_rows * steps_done
            if not is_online:
                rates *= 1 - steps_done / (n_epochs * n_steps)
        loss = 0.0
        for check in range(n_checks):
            first = n_steps * check // n_checks
            last = n_steps * (check + 1) // n_checks
            rows = order[first * batch_size : last * batch_size]
            loss += state.advance(rows, rates[first:last], *penalties)
            n_seen = epoch * n_rows + min(last * batch_size, n_rows)
            if is_monitored and not monitor.check(examples, settings, n_seen, state.parameters()):
                return state.parameters()
        if settings.learning_rate and not is_online:
            _check_divergence(examples, settings, loss / _MAX_EPOCH_LOSS_RATIO)
    parameters = state.parameters()
    if settings.learning_rate:
        final_loss = _measure(examples, settings, parameters)[0] * n_rows
        max_ratio = _MAX_ONLINE_LOSS_RATIO if is_online else _MAX_FINAL_LOSS_RATIO
        _check_divergence(examples, settings, final_loss / max_ratio)
    return parameters


def _batch_size(settings: OptimiserSettings, n_rows: int) -> int:
    return settings.batch_size or _DEFAULT_BATCH_SIZES.get(settings.optimizer, n_rows)


def _safe_rate(examples: Examples, batch_size: int) -> float:
    """Return a rate that grows with the batch, until steps along the mean row would overshoot."""
    offsets, columns, values = examples.rows
    weights = examples.weights.astype(np.float64)
    mean_square = np.einsum("i,i", values, values, dtype=np.float64) / weights.size
    mean_square *= (weights**2).mean() / weights.mean()
    square_of_mean = 0.0
    if batch_size > 1:
        mean_row = np.bincount(columns, values * weights.repeat(np.diff(offsets))) / weights.size
        square_of_mean = (mean_row**2).sum()
    curvature = mean_square / (_SINGLE_ROW_RATE * batch_size) + (square_of_mean + BIAS_RATE) / 3
    return float(1 / curvature)


def _check_divergence(examples: Examples, settings: OptimiserSettings, loss: float) -> None:
    """Raise an error if `loss` is worse than that of zero weights, or is not a number."""
    row_loss = np.log(examples.outputs) if examples.exclusive else examples.outputs * np.log(2)
    if loss <= row_loss * examples.weights.sum(dtype=np.float64):
        return
    assert settings.learning_rate is not None
    safe_rate = _safe_rate(examples, _batch_size(settings, examples.rows.height))
    suggestion = float(f"{min(settings.learning_rate / 10, safe_rate):.1g}")
    raise TamisError(
        f"Training diverged: at a learning rate of {settings.learning_rate:g}, the loss grew. "
        f"Try a lower rate, such as --learning-rate {suggestion:g}."
    )


def _lbfgs(examples: Examples, settings: OptimiserSettings, monitor: Monitor) -> Float32s:
    from scipy.optimize import Bounds, minimize

    shape = examples.width + 1, examples.outputs
    n_weights = math.prod(shape)
    if n_weights > _MAX_LBFGS_WEIGHTS:
        raise TamisError(
            f"L-BFGS is limited to {_MAX_LBFGS_WEIGHTS:,} weights, and this model has "
            f"{n_weights:,}. Use --optimizer sgd, or raise --min-rows."
        )
    l1 = settings.l1
    n_passes = 0

    def to_parameters(point: Float64s) -> Float64s:
        # With L1, each weight is the difference of two non-negative ones, which makes it smooth.
        return (point[:n_weights] - point[n_weights:] if l1 else point).reshape(shape)

    def objective(point: Float64s) -> tuple[float, Float64s]:
        nonlocal n_passes
        n_passes += 1
        loss, gradient = _smooth_objective(examples, settings, to_parameters(point))
        if l1:
            gradient = np.stack([gradient, -gradient])
            gradient[:, :-1] += l1
            loss += l1 * point.reshape(2, *shape)[:, :-1].sum()
        return loss, gradient.ravel()

    def after_step(point: Float64s) -> None:
        n_seen = n_passes * examples.rows.height
        if not monitor.check(examples, settings, n_seen, to_parameters(point)):
            raise StopIteration

    result = minimize(
        objective,
        np.zeros(2 * n_weights if l1 else n_weights),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(0, np.inf) if l1 else None,
        callback=after_step,
        options={"maxiter": settings.epochs or _DEFAULT_EPOCHS["lbfgs"], "ftol": 1e-7},
    )
    return to_parameters(result.x).astype(np.float32)


def _smooth_objective(
    examples: Examples, settings: OptimiserSettings, parameters: Float64s
) -> tuple[float, Float64s]:
    """Return the objective without its L1 penalty, and the gradient of that."""
    loss, gradient = loss_and_gradient(examples, parameters)
    weights = parameters[:-1]
    gradient[:-1] += settings.l2 * weights
    return loss + settings.l2 / 2 * np.einsum("jk,jk", weights, weights), gradient


def _measure(examples: Examples, settings: OptimiserSettings, parameters: Array) -> Float64s:
    """Return the objective and the length of its shortest subgradient, both per row."""
    l1 = settings.l1
    with np.errstate(all="ignore"):
        exact = parameters.astype(np.float64, copy=False)
        loss, gradient = _smooth_objective(examples, settings, exact)
        if l1:
            weights = parameters[:-1]
            loss += l1 * np.abs(weights).sum(dtype=np.float64)
            gradient[:-1] += np.where(weights, l1 * np.sign(weights), -gradient[:-1].clip(-l1, l1))
        length = np.sqrt(np.einsum("jk,jk", gradient, gradient))
    return np.divide([loss, length], examples.rows.height, dtype=np.float64)
