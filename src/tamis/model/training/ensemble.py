"""Train the members of a blend: on all rows for the model, and without each fold for its weights.

Every (fold, class) pair is a two-class problem. Problems are packed `LANES` to a pass, and passes
are independent jobs, so the thread count cannot change a result.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tamis.data.scratch import ScratchFile
from tamis.learners import naive_bayes, svm
from tamis.learners.svm import Block
from tamis.model.presets import Member
from tamis.model.training.task import MAX_FOLDS, Task
from tamis.native.arrays import Float32s, Int64s
from tamis.native.simd import LANES
from tamis.native.sparse import CSRMatrix
from tamis.native.threads import map_in_order


@dataclass(frozen=True)
class Trained:
    weights: Float32s
    """(width, outputs), learnt from all rows."""
    biases: Float32s
    scores: Float32s
    """(outputs, held-out rows), each from the model that did not see the row."""

    @classmethod
    def empty(cls, width: int, outputs: int, held_out: int) -> "Trained":
        shapes = (width, outputs), outputs, (outputs, held_out)
        return cls(*(np.empty(shape, np.float32) for shape in shapes))

    def store(
        self, first: int, lanes: Float32s, biases: Float32s, unseen: CSRMatrix, folds: Int64s
    ) -> None:
        """Take in the problems from `first` on: their weights, or their scores of `unseen` rows."""
        model, output = np.divmod(np.arange(first, first + LANES), self.biases.size)
        whole = np.count_nonzero(model == 0)
        self.weights[:, first : first + whole] = lanes[:, :whole]
        self.biases[first : first + whole] = biases[:whole]
        if whole < LANES:
            # With many classes, the lanes belong to a fold or two, and other rows need no score.
            scored = np.flatnonzero((folds >= model[0] - 1) & (folds < model[-1]))
            rows, lane = (folds[scored, None] == model - 1).nonzero()
            found = (unseen if scored.size == folds.size else unseen.take(scored)).matmul(lanes)
            self.scores[output[lane], scored[rows]] = found[rows, lane] + biases[lane]


def train_members(
    members: Sequence[Member],
    task: Task,
    seed: int,
    threads: int | None,
    labels: Int64s | None = None,
) -> list[Trained]:
    """`labels` (1 + folds, rows) gives each model class numbers of its own, in place of the
    task's. A model leaves out its rows of class -1."""
    views, targets, outputs = task.views, task.targets, task.targets.output_classes.size
    problems = (1 + task.count) * outputs
    results = [
        Trained.empty(views[one.view].width, outputs, task.held_out_folds.size) for one in members
    ]

    def run(job: tuple[Member, Trained, int]) -> None:
        member, result, first = job
        # Problem p learns output p % outputs without fold p // outputs - 1: at first, without none.
        model, output = np.divmod(np.arange(first, first + LANES), outputs)
        folds = np.arange(MAX_FOLDS + 1)[:, None]
        included = ((folds != model - 1) & (model <= task.count)).astype(np.float32)
        if labels is None:
            signs = targets.signs(targets.output_classes[output])
        else:
            signs = _signs(
                labels.take(model, axis=0, mode="clip").T, targets.output_classes[output]
            )
        for of_rows in task.folds:
            signs *= included.take(of_rows, axis=0)
        rows, width = views[member.view]
        block = Block(rows, signs, task.weights)
        if labels is not None:
            used = np.flatnonzero(signs.any(axis=1))
            block = Block(rows.take(used), signs[used], task.weights[used])
        learnt = learn_lanes(member, lambda: [block], width, targets.is_multiclass, seed)
        result.store(first, *learnt, task.held_out[member.view], task.held_out_folds)

    jobs = [
        (*pair, first)
        for pair in zip(members, results, strict=True)
        for first in range(0, problems, LANES)
    ]
    # The longest jobs go first, so that no core is left with one at the end.
    jobs.sort(key=lambda job: -views[job[0].view].rows.columns.size)
    list(map_in_order(run, jobs, threads, ahead=len(jobs)))
    return results


def _signs(labels: Int64s, classes: Int64s) -> Float32s:
    """(rows, lanes): 1 where a row has its lane's class, -1 for another and 0 for none."""
    return np.ascontiguousarray(np.where(labels == classes, 1, -1) * (labels >= 0), np.float32)


def summed(
    members: Sequence[Member], trained: Sequence[Trained], shares: Float32s
) -> dict[str, Float32s]:
    """Each view's blended weights. The members' tables are used up in making them."""
    tables: dict[str, Float32s] = {}
    for member, result, share in zip(members, trained, shares, strict=True):
        table = np.multiply(result.weights, share, out=result.weights)
        if member.view in tables:
            tables[member.view] += table
        else:
            tables[member.view] = table
    return tables


def learn_lanes(
    member: Member,
    blocks: Callable[[], Iterable[Block]],
    width: int,
    is_multiclass: bool,
    seed: int,
    scratch: ScratchFile | None = None,
) -> tuple[Float32s, Float32s]:
    """Weights and biases. Without a `scratch` on disk, there is one block."""
    if member.algorithm in ("nb", "multinomial"):
        against_rest = member.algorithm == "nb" or not is_multiclass
        ratios, seen = naive_bayes.log_ratios(
            blocks(), width, member.smoothing, binary=False, against_rest=against_rest
        )
        ratios *= seen
        # The blend's offsets stand in for the class priors.
        return ratios, np.zeros(LANES, np.float32)
    variances = None
    if member.algorithm == "nbsvm":
        # Scaling a column by r, as NBSVM does, is the same as giving its weight variance r^2.
        variances, _ = naive_bayes.log_ratios(blocks(), width, member.smoothing, binary=True)
        variances *= variances
        variances += np.float32(member.min_variance)
    if scratch is not None:
        return svm.solve_in_blocks(blocks, width, member.cost, seed, variances, scratch.folder)
    ((rows, signs, weights),) = blocks()
    return svm.solve(rows, width, signs, weights * np.float32(member.cost), seed, variances)
