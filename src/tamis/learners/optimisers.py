"""Minimise the objective of `maxent`, recording progress and stopping early on dev rows."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tamis.errors import TamisError
from tamis.learners.maxent import BIAS_RATE, Descent, Examples, loss_and_gradient
from tamis.native.arrays import Array, Float32s, Float64s

_BATCH_SIZES = {"sgd": 1, "minibatch": 32}
_EPOCHS = {"sgd": 8, "minibatch": 15, "gd": 300, "lbfgs": 300}
# The first rate of a single row of unit length.
_ROW_RATE = 4.0
_CHECKS_AN_EPOCH = 4
# Checks without a better dev loss, after which training stops.
_PATIENCE = 12
# L-BFGS keeps about thirty doubles for each.
_MOST_LBFGS_WEIGHTS = 20_000_000


@dataclass(frozen=True)
class Optimiser:
    optimizer: str
    l2: float
    l1: float
    learning_rate: float | None
    batch_size: int | None
    epochs: int | None
    shuffle: bool


@dataclass(frozen=True)
class Checkpoint:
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
    record: bool = False
    """Whether to keep a history, which costs a pass over the rows for each checkpoint."""
    dev: Callable[[Float32s], tuple[float, float]] | None = None
    """Gives the log loss and accuracy of parameters on rows that are not trained on."""
    stops: bool = False
    """Whether to stop when the dev loss no longer falls, and keep the best parameters."""
    history: list[Checkpoint] = field(default_factory=list)
    best: Float32s | None = None
    _least: float = np.inf
    _waited: int = 0

    def goes_on(self, seen: int, parameters: Array, measure: Callable[[], Float64s]) -> bool:
        dev = self.dev(parameters.astype(np.float32, copy=False)) if self.dev else ()
        if self.record:
            self.history.append(Checkpoint(seen, *measure().tolist(), *dev))
        if self.stops and dev and seen:
            self._waited += 1
            if dev[0] < self._least:
                self._least, self._waited, self.best = dev[0], 0, parameters.astype(np.float32)
        return self._waited < _PATIENCE


def optimise(examples: Examples, how: Optimiser, seed: int, monitor: Monitor) -> Float32s:
    """Parameters (width + 1, outputs), the bias last, from a start at zero."""
    start = np.zeros((examples.width + 1, examples.outputs), np.float32)
    _check(examples, how, monitor, 0, start)
    if how.optimizer == "lbfgs":
        last = _lbfgs(examples, how, monitor)
    else:
        last = _descend(examples, how, seed, monitor, start)
    return last if monitor.best is None else monitor.best


def update(examples: Examples, how: Optimiser, seed: int, start: Float32s, rows: int) -> Float32s:
    """Go on from `start`, which is overwritten, with some of the `rows` rows met so far."""
    if how.optimizer == "lbfgs":
        raise TamisError('L-BFGS needs all rows at once. Use optimizer="sgd" for partial_fit.')
    return _descend(examples, how, seed, Monitor(), start, rows)


def _descend(
    examples: Examples,
    how: Optimiser,
    seed: int,
    monitor: Monitor,
    start: Float32s,
    stream: int = 0,
) -> Float32s:
    height = examples.rows.height
    size = min(how.batch_size or _BATCH_SIZES.get(how.optimizer, height), height)
    epochs = how.epochs or (1 if stream else _EPOCHS[how.optimizer])
    steps, rows = -(-height // size), stream or height
    rate = how.learning_rate or _safe_rate(examples, size)
    descent, rng = Descent(examples, start, size), np.random.default_rng(seed)
    parts = min(_CHECKS_AN_EPOCH if monitor.dev else 1, steps)
    watched = monitor.record or monitor.dev is not None
    for epoch in range(epochs):
        order = rng.permutation(height) if how.shuffle and steps > 1 else np.arange(height)
        done = epoch * steps + np.arange(steps)
        rates = np.full(steps, float(rate))
        if steps > 1:
            # Bottou's (2012) decay for L2, and a straight line to 0, which ends the steps' noise.
            rates /= 1 + rate * how.l2 / rows * done
            rates *= 1 if stream else 1 - done / (epochs * steps)
        loss = 0.0
        for part in range(parts):
            first, last = steps * part // parts, steps * (part + 1) // parts
            batches = order[first * size : last * size]
            loss += descent.advance(batches, rates[first:last], how.l2 / rows, how.l1 / rows)
            seen = epoch * height + min(last * size, height)
            if watched and not _check(examples, how, monitor, seen, descent.parameters()):
                return descent.parameters()
        if how.learning_rate and not stream:
            _refuse_divergence(examples, loss / 3, how)
    parameters = descent.parameters()
    if how.learning_rate:
        # A stream may bring rows that the model has badly wrong, so its start is no yardstick.
        final = _measure(examples, how, parameters)[0] * height
        _refuse_divergence(examples, final / (1e6 if stream else 1.01), how)
    return parameters


def _safe_rate(examples: Examples, batch_size: int) -> float:
    """A rate that grows with the batch, until the direction that all rows share would overshoot."""
    (offsets, columns, values), weights = examples.rows, examples.weights.astype(np.float64)
    alone = np.einsum("i,i", values, values, dtype=np.float64) / weights.size
    alone *= (weights**2).mean() / weights.mean()
    shared = 0.0
    if batch_size > 1:
        mean = np.bincount(columns, values * weights.repeat(np.diff(offsets))) / weights.size
        shared = (mean**2).sum()
    return float(1 / (alone / (_ROW_RATE * batch_size) + (shared + BIAS_RATE) / 3))


def _refuse_divergence(examples: Examples, loss: float, how: Optimiser) -> None:
    """Stop if `loss` is worse than that of weights of zero, or is not a number."""
    blind = np.log(examples.outputs) if examples.exclusive else examples.outputs * np.log(2)
    if not loss <= blind * examples.weights.sum(dtype=np.float64):
        assert how.learning_rate is not None
        size = how.batch_size or _BATCH_SIZES.get(how.optimizer, examples.rows.height)
        lower = min(how.learning_rate / 10, _safe_rate(examples, size))
        raise TamisError(
            f"Training diverged: at a learning rate of {how.learning_rate:g}, the loss grew. "
            f"Try a lower rate, such as --learning-rate {float(f'{lower:.1g}'):g}."
        )


def _lbfgs(examples: Examples, how: Optimiser, monitor: Monitor) -> Float32s:
    from scipy.optimize import Bounds, minimize

    shape, height = (examples.width + 1, examples.outputs), examples.rows.height
    count, passes = shape[0] * shape[1], 0
    if count > _MOST_LBFGS_WEIGHTS:
        raise TamisError(
            f"L-BFGS is limited to {_MOST_LBFGS_WEIGHTS:,} weights, and this model has {count:,}. "
            "Use --optimizer sgd, or raise --min-rows."
        )

    def unpacked(point: Float64s) -> Float64s:
        # Under L1, a weight is the difference of two that are not negative, which is smooth.
        return (point[:count] - point[count:] if how.l1 else point).reshape(shape)

    def objective(point: Float64s) -> tuple[float, Float64s]:
        nonlocal passes
        passes += 1
        loss, gradient = _smooth(examples, how, unpacked(point))
        if how.l1:
            gradient = np.stack([gradient, -gradient])
            gradient[:, :-1] += how.l1
            loss += how.l1 * point.reshape(2, *shape)[:, :-1].sum()
        return loss, gradient.ravel()

    def after_step(point: Float64s) -> None:
        if not _check(examples, how, monitor, passes * height, unpacked(point)):
            raise StopIteration

    found = minimize(
        objective,
        np.zeros(count * (2 if how.l1 else 1)),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(0, np.inf) if how.l1 else None,
        callback=after_step,
        options={"maxiter": how.epochs or _EPOCHS["lbfgs"], "ftol": 1e-7},
    )
    return unpacked(found.x).astype(np.float32)


def _check(examples: Examples, how: Optimiser, monitor: Monitor, seen: int, now: Array) -> bool:
    return monitor.goes_on(seen, now, lambda: _measure(examples, how, now))


def _smooth(examples: Examples, how: Optimiser, parameters: Float64s) -> tuple[float, Float64s]:
    """The objective and its gradient, but for L1."""
    loss, gradient = loss_and_gradient(examples, parameters)
    weights = parameters[:-1]
    gradient[:-1] += how.l2 * weights
    return loss + how.l2 / 2 * np.einsum("jk,jk", weights, weights), gradient


def _measure(examples: Examples, how: Optimiser, parameters: Array) -> Float64s:
    """The objective and the length of its shortest subgradient, each for one row."""
    with np.errstate(all="ignore"):
        loss, gradient = _smooth(examples, how, parameters.astype(np.float64, copy=False))
        if how.l1:
            weights, slopes = parameters[:-1], gradient[:-1]
            loss += how.l1 * np.abs(weights).sum(dtype=np.float64)
            slopes += np.where(weights, how.l1 * np.sign(weights), -slopes.clip(-how.l1, how.l1))
        length = np.sqrt(np.einsum("jk,jk", gradient, gradient))
    return np.divide([loss, length], examples.rows.height, dtype=np.float64)
