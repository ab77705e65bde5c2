"""Fine-tune an encoder under a classification layer.

The layer is first fitted to the untouched encoder's vectors, so that its early mistakes do not
distort the encoder (Kumar et al. 2022, "Fine-tuning can distort pretrained features").
"""

import hashlib
import logging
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
from tamis.encoders.network import SCALE, Network, best_device
from tamis.errors import TamisError
from tamis.native.arrays import Array, Float32s

# Raise this whenever a change here alters training, so that older checkpoints are not resumed.
_RECIPE = 1
_LAYER_PENALTY = 0.05
_LAYER_RATE = 1e-3
_WARM_UP = 0.1
# Of a longer text, each pass reads its first window and others at random.
_WINDOWS_A_PASS = 2
# A step's rows go through the network in parts of this many tokens, which bounds the memory.
_TOKENS_AT_ONCE = {"cpu": 2_048, "cuda": 8_192}
# Rows of like length share a batch, among this many batches.
_BATCHES_SORTED = 50
_CHECKS_AN_EPOCH, _PATIENCE, _MOST_ROWS_CHECKED = 2, 3, 1_000
_SECONDS_BETWEEN_SAVES = 20.0


@dataclass(frozen=True)
class Examples:
    documents: Sequence[Sequence[Windows]]
    """For each row, the windows of each text field."""
    truth: Float32s
    """(rows, outputs): 1 where the row has the class."""
    weights: Float32s


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    batch_size: int
    seed: int
    exclusive: bool
    """Whether the outputs share one softmax."""


@dataclass(frozen=True)
class Tuned:
    encoder: EncoderFiles
    layer: Float32s
    """(width + 1, outputs), the biases last: from unit vectors to log-odds."""
    history: list[Any]
    """For each check: rows seen, mean loss and gradient norm, and dev loss and accuracy."""


@dataclass
class _State:
    """With the weights and the optimiser, all that a run needs to go on."""

    step: int = 0
    finished: bool = False
    best: dict[str, torch.Tensor] | None = None
    seen: int = 0
    recent: list[tuple[float, float]] = field(default_factory=list)
    history: list[Any] = field(default_factory=list)


def fine_tune(
    encoder: Encoder,
    train: Examples,
    vectors: Float32s,
    dev: Examples | None,
    schedule: Schedule,
    threads: int | None,
    done: Callable[[float], None],
) -> Tuned:
    """`vectors` are those of `train` by `encoder`. Training stops early on `dev`."""
    key = _key(encoder, train, dev, schedule)
    with _using(best_device(), threads) as device:
        torch.manual_seed(schedule.seed)
        network = Network(encoder, len(train.documents[0]), train.truth.shape[1])
        _fit_layer(network, train, vectors, schedule.exclusive)
        try:
            state = _descend(network.to(device), train, dev, schedule, key, done)
        except torch.OutOfMemoryError:
            raise TamisError(
                "The GPU has too little free memory. Choose a smaller --encoder, or set "
                "CUDA_VISIBLE_DEVICES= to use the CPU."
            ) from None
        network.cpu().load_state_dict(state.best or {}, strict=False)
        layer = torch.vstack([SCALE * network.layer.weight.T, network.layer.bias])
        return Tuned(network.exported(), layer.detach().numpy(), state.history)


def _descend(
    network: Network,
    train: Examples,
    dev: Examples | None,
    schedule: Schedule,
    key: str,
    done: Callable[[float], None],
) -> _State:
    """AdamW, with a rate that rises over the first steps and then falls to nothing."""
    trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
    rates = schedule.learning_rate, _LAYER_RATE
    parts = [[p for p in part.parameters() if p.requires_grad] for part in network.children()]
    optimiser = torch.optim.AdamW([{"params": part} for part in parts], fused=True)
    an_epoch = -(-len(train.documents) // schedule.batch_size)
    steps, state = schedule.epochs * an_epoch, _State()
    if saved := checkpoints.restore(key):
        state = _State(**saved["state"])
        if state.finished:
            return state
        network.load_state_dict(saved["weights"], strict=False)
        optimiser.load_state_dict(saved["optimiser"])
        logging.getLogger("tamis").warning("Resuming at step %d of %d.", state.step, steps)

    def check() -> None:
        scores = () if dev is None else _scored(network, dev, schedule.exclusive)
        state.history.append((state.seen, *np.mean(state.recent or [(0, 0)], 0).tolist(), *scores))
        state.recent = []
        if dev is None or _checks_since_best(state.history) == 0:
            state.best = {name: p.detach().to("cpu", copy=True) for name, p in trained.items()}

    if not state.history:
        check()
    due = time.monotonic() + _SECONDS_BETWEEN_SAVES
    for rows in islice(_batches(train, schedule), state.step, None):
        done(state.step / steps)
        share = min(
            (state.step + 1) / (_WARM_UP * steps), (1 - state.step / steps) / (1 - _WARM_UP)
        )
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * min(share, 1)
        state.recent.append(_step(network, optimiser, train, rows, schedule, state.step))
        state.step, state.seen = state.step + 1, state.seen + rows.size
        if state.step * _CHECKS_AN_EPOCH % an_epoch < _CHECKS_AN_EPOCH:
            check()
        # While the rate is high, the loss can stall or stand above that of the untouched encoder.
        patience = max(_PATIENCE, schedule.epochs * _CHECKS_AN_EPOCH // 3)
        if dev is not None and _checks_since_best(state.history[1:]) >= patience:
            break
        if (now := time.monotonic()) > due:
            resumable = {"weights": trained, "optimiser": optimiser.state_dict()}
            checkpoints.save(key, resumable | {"state": vars(state)})
            due = now + max(_SECONDS_BETWEEN_SAVES, 20 * (time.monotonic() - now))
    # A command can hold several runs, so a finished one is kept too.
    state.finished = True
    checkpoints.save(key, {"state": vars(state)})
    return state


def _checks_since_best(history: list[Any]) -> int:
    losses = [dev_loss for *_, dev_loss, _ in history]
    return len(losses) - 1 - int(np.argmin(losses)) if losses else 0


def _step(
    network: Network, optimiser: Any, train: Examples, rows: Array, schedule: Schedule, step: int
) -> tuple[float, float]:
    """The batch's loss, and the length of its gradient."""
    # A step's randomness follows from its number, so a resumed run is the same run.
    rng = np.random.default_rng([schedule.seed, step, 1])
    torch.manual_seed(int(rng.integers(2**63)))
    network.train()
    total = 0.0
    for part, logits in _in_parts(network, train, rows, rng):
        loss = _losses(logits, train, part, schedule.exclusive).sum() / schedule.batch_size
        loss.backward()  # type: ignore[no-untyped-call]
        total += loss.item()
    norm = torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).item()
    if not np.isfinite(total + norm):
        raise TamisError("Fine-tuning diverged. Give a smaller --learning-rate, such as 0.00003.")
    optimiser.step()
    optimiser.zero_grad()
    return total, norm


@torch.no_grad()
def _scored(network: Network, dev: Examples, exclusive: bool) -> tuple[float, float]:
    """Log loss and accuracy. A network grows too sure of itself long before it gets worse, and
    calibration mends that, so the loss is taken at its best temperature."""
    network.eval()
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(dev.documents))[:_MOST_ROWS_CHECKED]
    rows = rows[_lengths(dev)[rows].argsort(kind="stable")]
    logits = torch.cat([part for _, part in _in_parts(network, dev, rows, rng)]).cpu()
    loss = min(_losses(logits * 1.1**power, dev, rows, exclusive).sum() for power in range(-15, 5))
    chosen = logits == logits.amax(dim=1, keepdim=True) if exclusive else logits > 0
    right = (chosen.numpy() == dev.truth[rows]).all(axis=1)
    return float(loss) / float(dev.weights[rows].sum()), float(right.mean())


def _fit_layer(network: Network, train: Examples, vectors: Float32s, exclusive: bool) -> None:
    """Logistic regression."""
    layer, rows = network.layer, np.arange(len(vectors))
    torch.nn.init.zeros_(layer.weight)
    optimiser = torch.optim.LBFGS(layer.parameters(), max_iter=60, line_search_fn="strong_wolfe")

    def objective() -> torch.Tensor:
        optimiser.zero_grad()
        loss = _losses(network.scores(torch.from_numpy(vectors)), train, rows, exclusive).sum()
        loss = (loss + _LAYER_PENALTY * (SCALE * layer.weight).square().sum()) / rows.size
        loss.backward()  # type: ignore[no-untyped-call]
        return loss

    optimiser.step(objective)  # type: ignore[no-untyped-call]
    optimiser.zero_grad()


def _losses(logits: torch.Tensor, examples: Examples, rows: Array, exclusive: bool) -> torch.Tensor:
    truth, weights = (
        torch.from_numpy(a[rows]).to(logits) for a in (examples.truth, examples.weights)
    )
    if exclusive:
        return weights * functional.cross_entropy(logits, truth, reduction="none")
    each = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    return weights * each.sum(dim=1)


def _batches(train: Examples, schedule: Schedule) -> Iterator[Array]:
    rng, lengths, size = np.random.default_rng(schedule.seed), _lengths(train), schedule.batch_size
    for _ in range(schedule.epochs):
        order = rng.permutation(lengths.size)
        stretches = np.arange(order.size) // (size * _BATCHES_SORTED)
        order = order[np.lexsort((lengths[order], stretches))]
        for start in rng.permutation(np.arange(0, order.size, size)):
            yield order[start : start + size]


def _in_parts(
    network: Network, examples: Examples, rows: Array, rng: np.random.Generator
) -> Iterator[tuple[Array, torch.Tensor]]:
    """The rows, a few at a time, with their log-odds."""
    most = _TOKENS_AT_ONCE.get(network.layer.bias.device.type, _TOKENS_AT_ONCE["cpu"])
    documents = [[_some(text, rng) for text in examples.documents[row]] for row in rows]
    start = windows = longest = 0
    for place, document in enumerate(documents):
        sizes = [len(window) for text in document for window in text]
        windows, longest = windows + len(sizes), max([longest, *sizes])
        if windows * longest > most and place > start:
            yield rows[start:place], network(documents[start:place])
            start, windows, longest = place, len(sizes), max(sizes, default=0)
    yield rows[start:], network(documents[start:])


def _some(windows: Windows, rng: np.random.Generator) -> Windows:
    if len(windows) <= _WINDOWS_A_PASS:
        return windows
    others = 1 + rng.choice(len(windows) - 1, _WINDOWS_A_PASS - 1, replace=False)
    return [windows[at] for at in (0, *others)]


def _lengths(examples: Examples) -> Array:
    """Each row's longest window, which the others in its batch are padded to."""
    return np.array(
        [max((len(w) for text in row for w in text), default=0) for row in examples.documents]
    )


def _key(encoder: Encoder, train: Examples, dev: Examples | None, schedule: Schedule) -> str:
    """Equal only for runs that would give the same network."""
    digest = hashlib.sha256(repr((_RECIPE, encoder.key, schedule)).encode())
    for examples in filter(None, (train, dev)):
        for document in examples.documents:
            digest.update(repr(document).encode())
        digest.update(examples.truth.tobytes() + examples.weights.tobytes())
    return digest.hexdigest()[:32]


@contextmanager
def _using(device: torch.device, threads: int | None) -> Iterator[torch.device]:
    """PyTorch's threads and random state belong to the whole program, so they are put back."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        with torch.random.fork_rng([] if device.type == "cpu" else [0]), torch.enable_grad():
            yield device
    finally:
        torch.set_num_threads(before)
