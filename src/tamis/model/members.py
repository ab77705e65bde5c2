"""Train the members of a blend: on all rows for the model, and without each fold for its weights.

Every (fold, class) pair is a two-class problem. Problems are packed `LANES` to a pass, and passes
are independent jobs, so the thread count cannot change a result.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tamis.learners import bayes, svm
from tamis.model.recipes import Member
from tamis.model.tasks import MOST_FOLDS, Task
from tamis.native.arrays import Float32s
from tamis.native.lanes import LANES
from tamis.native.threads import in_order


@dataclass(frozen=True)
class Trained:
    weights: Float32s
    """(width, outputs), learnt from all rows."""
    biases: Float32s
    scores: Float32s
    """(outputs, held-out rows), each from the model that did not see the row."""


def train_members(
    members: Sequence[Member], task: Task, seed: int, threads: int | None
) -> list[Trained]:
    views, targets, outputs = task.views, task.targets, task.targets.scored.size
    problems = (1 + task.count) * outputs
    results = [
        Trained(
            np.empty((views[member.view].width, outputs), np.float32),
            np.empty(outputs, np.float32),
            np.empty((outputs, task.held_out_folds.size), np.float32),
        )
        for member in members
    ]

    def run(job: tuple[Member, Trained, int]) -> None:
        member, result, first = job
        # Problem p learns output p % outputs without fold p // outputs - 1: at first, without none.
        model, output = np.divmod(np.arange(first, first + LANES), outputs)
        folds = np.arange(MOST_FOLDS + 1)[:, None]
        included = ((folds != model - 1) & (model <= task.count)).astype(np.float32)
        signs = targets.signs(targets.scored[output])
        for of_rows in task.folds:
            signs *= included.take(of_rows, axis=0)
        lanes, biases = _learn(member, task, signs, seed)
        whole = np.count_nonzero(model == 0)
        result.weights[:, first : first + whole] = lanes[:, :whole]
        result.biases[first : first + whole] = biases[:whole]
        if whole < LANES:
            scores = task.held_out[member.view].times(lanes)
            rows, lane = (task.held_out_folds[:, None] == model - 1).nonzero()
            result.scores[output[lane], rows] = scores[rows, lane] + biases[lane]

    jobs = [
        (*pair, first)
        for pair in zip(members, results, strict=True)
        for first in range(0, problems, LANES)
    ]
    # The longest jobs go first, so that no core is left with one at the end.
    jobs.sort(key=lambda job: -views[job[0].view].rows.columns.size)
    list(in_order(run, jobs, threads, ahead=len(jobs)))
    return results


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


def _learn(member: Member, task: Task, signs: Float32s, seed: int) -> tuple[Float32s, Float32s]:
    view, weights = task.views[member.view], task.weights
    if member.learner in ("nb", "multinomial"):
        against_rest = member.learner == "nb" or not task.targets.many_way
        ratios, seen = bayes.log_ratios(
            *view, signs, weights, member.smoothing, binary=False, against_rest=against_rest
        )
        ratios *= seen > 0
        # The blend's offsets stand in for the class priors.
        return ratios, np.zeros(LANES, np.float32)
    variances = None
    if member.learner == "nbsvm":
        # Scaling a column by r, as NBSVM does, is the same as giving its weight variance r^2.
        variances, _ = bayes.log_ratios(*view, signs, weights, member.smoothing, binary=True)
        variances *= variances
        variances += np.float32(member.floor)
    return svm.solve(*view, signs, weights * np.float32(member.cost), seed, variances)
