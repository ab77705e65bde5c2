"""Fine-tune an encoder with a linear classification head.

The head is first fitted to the frozen encoder's embeddings, so that its early mistakes do not
distort the encoder. This is LP-FT (Kumar et al. 2022, "Fine-tuning can distort pretrained
features").
"""

import hashlib
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from tamis.encoders import checkpoints
from tamis.encoders.encoder import Encoder, Windows
from tamis.encoders.files import EncoderFiles
from tamis.encoders.network import INPUT_SCALE, Network, best_device
from tamis.errors import TamisError
from tamis.native.arrays import Array, Float32s

# Raise this whenever a change here alters training, so that older checkpoints are not resumed.
_VERSION = 1
_HEAD_L2 = 0.05
_HEAD_LEARNING_RATE = 1e-3
_HEAD_ITERATIONS = 60
_WARM_UP_SHARE = 0.1
_MAX_GRADIENT_NORM = 1.0
# Of a longer text, each epoch reads its first window and others at random.
_WINDOWS_PER_TEXT = 2
# Gradients are accumulated over micro-batches of this many tokens, which bounds the memory.
_MICRO_BATCH_TOKENS = {"cpu": 2_048, "cuda": 8_192}
# Rows are sorted by length within buckets of this many batches, to reduce padding.
_BATCHES_PER_BUCKET = 50
_EVALUATIONS_PER_EPOCH = 2
_MIN_PATIENCE = 3
_MAX_DEV_ROWS = 1_000
_INVERSE_TEMPERATURES = [1.1**power for power in range(-15, 5)]
_SECONDS_BETWEEN_SAVES = 20.0
# Between two checkpoints, train for at least this many times as long as it takes to save one.
_MIN_TRAIN_TO_SAVE_RATIO = 20


@dataclass(frozen=True)
class Examples:
    """Tokenised rows with their targets and sample weights."""

    documents: Sequence[Sequence[Windows]]
    """For each row, the windows of each text field."""
    truth: Float32s
    """(rows, outputs): 1 where the row has the class."""
    weights: Float32s


@dataclass(frozen=True)
class Schedule:
    """The hyperparameters of a run."""

    epochs: int
    learning_rate: float
    """The encoder's peak learning rate."""
    batch_size: int
    seed: int
    exclusive: bool
    """Whether the outputs share one softmax. Otherwise each has a sigmoid."""


@dataclass(frozen=True)
class FineTuneResult:
    """The fine-tuned encoder and its head."""

    encoder: EncoderFiles
    layer: Float32s
    """The head, (width + 1, outputs) with the biases last. It maps unit embeddings to logits."""
    history: list[Any]
    """For each evaluation: rows seen, mean loss, mean gradient norm, dev loss and dev accuracy."""


@dataclass
class _State:
    """What a run needs in order to resume, besides the weights and the optimiser."""

    step: int = 0
    finished: bool = False
    best: dict[str, torch.Tensor] | None = None
    """The trainable weights at the best evaluation so far."""
    seen: int = 0
    """The number of rows trained on."""
    recent: list[tuple[float, float]] = field(default_factory=list)
    """The loss and gradient norm of each step since the last evaluation."""
    history: list[Any] = field(default_factory=list)


def fine_tune(
    encoder: Encoder,
    train: Examples,
    vectors: Float32s,
    dev: Examples | None,
    schedule: Schedule,
    threads: int | None,
    done: Callable[[float], None],
) -> FineTuneResult:
    """Fine-tune `encoder` on `train`, whose frozen embeddings are `vectors`.

    If there are `dev` rows, training stops early on them, and the best weights are returned.
    """
    key = _checkpoint_key(encoder, train, dev, schedule)
    device = best_device()
    with _isolate_torch_state(device, threads):
        torch.manual_seed(schedule.seed)
        network = Network(encoder, len(train.documents[0]), train.truth.shape[1])
        _fit_head(network, train, vectors, schedule.exclusive)
        try:
            state = _train(network.to(device), train, dev, schedule, key, done)
        except torch.OutOfMemoryError:
            raise TamisError(
                "The GPU has too little free memory. Choose a smaller --encoder, or set "
                "CUDA_VISIBLE_DEVICES= to use the CPU."
            ) from None
        network.cpu().load_state_dict(state.best or {}, strict=False)
        head = torch.vstack([INPUT_SCALE * network.layer.weight.T, network.layer.bias])
        return FineTuneResult(network.export(), head.detach().numpy(), state.history)


def _train(
    network: Network,
    train: Examples,
    dev: Examples | None,
    schedule: Schedule,
    key: str,
    done: Callable[[float], None],
) -> _State:
    """Run AdamW with linear warm-up and decay, resuming from a checkpoint if there is one."""
    # One parameter group for the encoder, and one for the head.
    groups = [{"params": list(_trainable(part).values())} for part in network.children()]
    peak_rates = schedule.learning_rate, _HEAD_LEARNING_RATE
    optimiser = torch.optim.AdamW(groups, fused=True)
    steps_per_epoch = math.ceil(len(train.documents) / schedule.batch_size)
    n_steps = schedule.epochs * steps_per_epoch
    # While the rate is high, the dev loss can stall or exceed that of the frozen encoder. So the
    # patience is a third of the run, and the evaluation before training does not count towards it.
    patience = max(_MIN_PATIENCE, schedule.epochs * _EVALUATIONS_PER_EPOCH // 3)

    state = _resume(key, network, optimiser, n_steps)
    if state.finished:
        return state
    if not state.history:
        _record_evaluation(state, network, dev, schedule.exclusive)
    next_save = time.monotonic() + _SECONDS_BETWEEN_SAVES
    for rows in islice(_make_batches(train, schedule), state.step, None):
        done(state.step / n_steps)
        for group, peak_rate in zip(optimiser.param_groups, peak_rates, strict=True):
            group["lr"] = peak_rate * _rate_factor(state.step, n_steps)
        state.recent.append(_train_step(network, optimiser, train, rows, schedule, state.step))
        state.step += 1
        state.seen += rows.size
        if state.step * _EVALUATIONS_PER_EPOCH % steps_per_epoch < _EVALUATIONS_PER_EPOCH:
            _record_evaluation(state, network, dev, schedule.exclusive)
        if dev is not None and _evaluations_since_best(state.history[1:]) >= patience:
            break
        now = time.monotonic()
        if now > next_save:
            resumable = {"weights": _trainable(network), "optimiser": optimiser.state_dict()}
            checkpoints.save(key, resumable | {"state": vars(state)})
            save_seconds = time.monotonic() - now
            next_save = now + max(_SECONDS_BETWEEN_SAVES, _MIN_TRAIN_TO_SAVE_RATIO * save_seconds)
    # One command can make several runs, so a finished run is saved too.
    state.finished = True
    checkpoints.save(key, {"state": vars(state)})
    return state


def _trainable(module: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    return {name: tensor for name, tensor in module.named_parameters() if tensor.requires_grad}


def _resume(key: str, network: Network, optimiser: Any, n_steps: int) -> _State:
    """Load the run's checkpoint into the network and optimiser, or return a fresh state."""
    checkpoint = checkpoints.restore(key)
    if not checkpoint:
        return _State()
    state = _State(**checkpoint["state"])
    if not state.finished:
        network.load_state_dict(checkpoint["weights"], strict=False)
        optimiser.load_state_dict(checkpoint["optimiser"])
        logging.getLogger("tamis").warning("Resuming at step %d of %d.", state.step, n_steps)
    return state


def _rate_factor(step: int, n_steps: int) -> float:
    """Return the share of the peak learning rate: a linear warm-up, then a linear decay to 0."""
    warm_up = (step + 1) / (_WARM_UP_SHARE * n_steps)
    decay = (1 - step / n_steps) / (1 - _WARM_UP_SHARE)
    return min(warm_up, decay, 1)


def _record_evaluation(
    state: _State, network: Network, dev: Examples | None, exclusive: bool
) -> None:
    """Add an entry to the history, and keep the weights if they are the best so far."""
    dev_scores = () if dev is None else _evaluate(network, dev, exclusive)
    loss, gradient_norm = np.mean(state.recent or [(0, 0)], axis=0).tolist()
    state.history.append((state.seen, loss, gradient_norm, *dev_scores))
    state.recent = []
    if dev is None or _evaluations_since_best(state.history) == 0:
        state.best = {
            name: tensor.detach().to("cpu", copy=True)
            for name, tensor in _trainable(network).items()
        }


def _evaluations_since_best(history: list[Any]) -> int:
    losses = [dev_loss for *_, dev_loss, _ in history]
    return len(losses) - 1 - int(np.argmin(losses)) if losses else 0


def _train_step(
    network: Network, optimiser: Any, train: Examples, rows: Array, schedule: Schedule, step: int
) -> tuple[float, float]:
    """Take one step on a batch, and return its loss and gradient norm."""
    # Seed from the step's number, so that a resumed run equals an uninterrupted one.
    rng = np.random.default_rng([schedule.seed, step, 1])
    torch.manual_seed(int(rng.integers(2**63)))
    network.train()
    batch_loss = 0.0
    for part, logits in _forward_in_micro_batches(network, train, rows, rng):
        loss = _row_losses(logits, train, part, schedule.exclusive).sum() / schedule.batch_size
        loss.backward()  # type: ignore[no-untyped-call]
        batch_loss += loss.item()
    norm = torch.nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM).item()
    if not np.isfinite(batch_loss + norm):
        raise TamisError("Fine-tuning diverged. Give a smaller --learning-rate, such as 0.00003.")
    optimiser.step()
    optimiser.zero_grad()
    return batch_loss, norm


@torch.no_grad()
def _evaluate(network: Network, dev: Examples, exclusive: bool) -> tuple[float, float]:
    """Return the log loss and accuracy on a sample of `dev`.

    The loss is taken at its best temperature. A network becomes overconfident long before it gets
    worse, and calibration corrects that later.
    """
    network.eval()
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(dev.documents))[:_MAX_DEV_ROWS]
    rows = rows[_padded_lengths(dev)[rows].argsort(kind="stable")]
    parts = _forward_in_micro_batches(network, dev, rows, rng)
    logits = torch.cat([part_logits for _, part_logits in parts]).cpu()
    loss = min(
        _row_losses(logits * factor, dev, rows, exclusive).sum() for factor in _INVERSE_TEMPERATURES
    )
    predicted = logits == logits.amax(dim=1, keepdim=True) if exclusive else logits > 0
    is_correct = (predicted.numpy() == dev.truth[rows]).all(axis=1)
    return float(loss) / float(dev.weights[rows].sum()), float(is_correct.mean())


def _fit_head(network: Network, train: Examples, vectors: Float32s, exclusive: bool) -> None:
    """Fit the head to frozen embeddings by L2-regularised logistic regression (a linear probe)."""
    head = network.layer
    rows = np.arange(len(vectors))
    torch.nn.init.zeros_(head.weight)
    optimiser = torch.optim.LBFGS(
        head.parameters(), max_iter=_HEAD_ITERATIONS, line_search_fn="strong_wolfe"
    )

    def objective() -> torch.Tensor:
        optimiser.zero_grad()
        logits = network.classify(torch.from_numpy(vectors))
        data_loss = _row_losses(logits, train, rows, exclusive).sum()
        loss = (data_loss + _HEAD_L2 * (INPUT_SCALE * head.weight).square().sum()) / rows.size
        loss.backward()  # type: ignore[no-untyped-call]
        return loss

    optimiser.step(objective)  # type: ignore[no-untyped-call]
    optimiser.zero_grad()


def _row_losses(
    logits: torch.Tensor, examples: Examples, rows: Array, exclusive: bool
) -> torch.Tensor:
    """Return the weighted cross-entropy of each of `rows`."""
    targets = torch.from_numpy(examples.truth[rows]).to(logits)
    weights = torch.from_numpy(examples.weights[rows]).to(logits)
    if exclusive:
        return weights * functional.cross_entropy(logits, targets, reduction="none")
    losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return weights * losses.sum(dim=1)


def _make_batches(train: Examples, schedule: Schedule) -> Iterator[Array]:
    """Yield the rows of each batch of every epoch, shuffled and bucketed by length."""
    rng = np.random.default_rng(schedule.seed)
    lengths = _padded_lengths(train)
    size = schedule.batch_size
    buckets = np.arange(lengths.size) // (size * _BATCHES_PER_BUCKET)
    for _ in range(schedule.epochs):
        order = rng.permutation(lengths.size)
        order = order[np.lexsort((lengths[order], buckets))]
        for start in rng.permutation(np.arange(0, order.size, size)):
            yield order[start : start + size]


def _forward_in_micro_batches(
    network: Network, examples: Examples, rows: Array, rng: np.random.Generator
) -> Iterator[tuple[Array, torch.Tensor]]:
    """Yield consecutive parts of `rows`, each with its logits."""
    device = network.layer.bias.device.type
    max_tokens = _MICRO_BATCH_TOKENS.get(device, _MICRO_BATCH_TOKENS["cpu"])
    documents = [[_sample_windows(text, rng) for text in examples.documents[row]] for row in rows]
    start = n_windows = max_length = 0
    for position, document in enumerate(documents):
        lengths = [len(window) for text in document for window in text]
        n_windows += len(lengths)
        max_length = max([max_length, *lengths])
        if n_windows * max_length > max_tokens and position > start:
            yield rows[start:position], network(documents[start:position])
            start = position
            n_windows = len(lengths)
            max_length = max(lengths, default=0)
    yield rows[start:], network(documents[start:])


def _sample_windows(windows: Windows, rng: np.random.Generator) -> Windows:
    if len(windows) <= _WINDOWS_PER_TEXT:
        return windows
    others = 1 + rng.choice(len(windows) - 1, _WINDOWS_PER_TEXT - 1, replace=False)
    return [windows[index] for index in (0, *others)]


def _padded_lengths(examples: Examples) -> Array:
    """Return the length of each row's longest window, to which its batch will be padded."""
    return np.array(
        [max((len(w) for text in row for w in text), default=0) for row in examples.documents]
    )


def _checkpoint_key(
    encoder: Encoder, train: Examples, dev: Examples | None, schedule: Schedule
) -> str:
    """Return a key that is equal only for runs that would give the same network."""
    digest = hashlib.sha256(repr((_VERSION, encoder.key, schedule)).encode())
    for examples in filter(None, (train, dev)):
        for document in examples.documents:
            digest.update(repr(document).encode())
        digest.update(examples.truth.tobytes() + examples.weights.tobytes())
    return digest.hexdigest()[:32]


@contextmanager
def _isolate_torch_state(device: torch.device, threads: int | None) -> Iterator[None]:
    """Restore PyTorch's thread count and random state afterwards, since they are process-wide."""
    old_threads = torch.get_num_threads()
    torch.set_num_threads(threads or old_threads)
    try:
        with torch.random.fork_rng([] if device.type == "cpu" else [0]), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(old_threads)
