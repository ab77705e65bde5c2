"""Train the members of a blend: on all rows for the model, and without each fold for its weights.

Every (fold, class) pair is a two-class problem. Problems are packed `LANES` to a pass, and passes
are independent jobs, so the thread count cannot change a result.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tamis.data.folds import deal, group_duplicates
from tamis.learners import bayes, svm
from tamis.model.presets import Member
from tamis.model.targets import Targets, is_imbalanced
from tamis.model.views import View
from tamis.native.arrays import Float32s, Int64s, UInt64s
from tamis.native.lanes import LANES
from tamis.native.threads import in_order

FEWEST_DISTINCT_ROWS = 30
_FEWEST_FOLDS, _MOST_FOLDS = 5, 10
# A class with fewer distinct rows always stays in training: folds would tell little about it.
_FEWEST_ROWS_OF_A_CLASS = 2
_MOST_HELD_OUT_SCORES = 4_000_000
_NEVER = _MOST_FOLDS


@dataclass(frozen=True)
class Plan:
    folds: Int64s
    """Each row's fold."""
    count: int
    """Folds 0 to count - 1 are each left out once. 0 if there are too few rows."""
    held_out: Int64s
    """The rows that get a held-out score."""


@dataclass(frozen=True)
class Trained:
    weights: Float32s
    """(width, outputs), learnt from all rows."""
    biases: Float32s
    scores: Float32s
    """(outputs, held-out rows), each from the model that did not see the row."""


def plan_folds(fingerprints: UInt64s, targets: Targets, wanted_rows: int, seed: int) -> Plan:
    """Leave out enough folds to score `wanted_rows`, and more where lanes are spare."""
    outputs = targets.scored.size
    groups, firsts = group_duplicates(fingerprints)
    distinct = targets.take(firsts)
    total = min(max(LANES // outputs - 1, _FEWEST_FOLDS), _MOST_FOLDS)
    folds = deal(distinct.strata(), total, seed)
    common = distinct.totals() >= _FEWEST_ROWS_OF_A_CLASS
    if not targets.multi_label:
        folds[~common[distinct.codes]] = _NEVER
    usable = int(np.count_nonzero(folds != _NEVER))
    if usable < FEWEST_DISTINCT_ROWS or common.sum() < (1 if targets.multi_label else 2):
        return Plan(folds[groups], 0, np.empty(0, np.int64))
    needed = -(-wanted_rows * total // usable)
    passes = -(-(1 + needed) * outputs // LANES)
    count = min(total, passes * LANES // outputs - 1)
    if not is_imbalanced(distinct):
        # A threshold needs every rare row that it can get. A blend gains little from more.
        count = min(count, 2 * needed)
    folds = folds[groups]
    held_out = (folds < count).nonzero()[0]
    return Plan(folds, count, held_out[:: held_out.size * outputs // _MOST_HELD_OUT_SCORES + 1])


def train_members(
    members: Sequence[Member],
    views: dict[str, View],
    targets: Targets,
    weights: Float32s,
    plan: Plan,
    seed: int,
    threads: int | None,
) -> list[Trained]:
    outputs = targets.scored.size
    problems = (1 + plan.count) * outputs
    everything = plan.held_out.size == weights.size
    held_out = {
        name: view.rows if everything else view.rows.take(plan.held_out)
        for name, view in views.items()
    }
    held_out_folds = plan.folds[plan.held_out]
    results = [
        Trained(
            np.empty((views[member.view].width, outputs), np.float32),
            np.empty(outputs, np.float32),
            np.empty((outputs, plan.held_out.size), np.float32),
        )
        for member in members
    ]

    def run(job: tuple[Member, Trained, int]) -> None:
        member, result, first = job
        # Problem p learns output p % outputs without fold p // outputs - 1: at first, without none.
        model, output = np.divmod(np.arange(first, first + LANES), outputs)
        folds = np.arange(_MOST_FOLDS + 1)[:, None]
        included = ((folds != model - 1) & (model <= plan.count)).astype(np.float32)
        signs = targets.signs(targets.scored[output])
        signs *= included.take(plan.folds, axis=0)
        lanes, biases = _learn(member, views[member.view], signs, weights, seed)
        whole = np.count_nonzero(model == 0)
        result.weights[:, first : first + whole] = lanes[:, :whole]
        result.biases[first : first + whole] = biases[:whole]
        if whole < LANES:
            scores = held_out[member.view].times(lanes)
            rows, lane = (held_out_folds[:, None] == model - 1).nonzero()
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


def _learn(
    member: Member, view: View, signs: Float32s, weights: Float32s, seed: int
) -> tuple[Float32s, Float32s]:
    if member.learner == "nb":
        ratios, seen = bayes.log_ratios(*view, signs, weights, member.smoothing, binary=False)
        ratios *= seen > 0
        return ratios, np.zeros(LANES, np.float32)
    variances = None
    if member.learner == "nbsvm":
        # Scaling a column by r, as NBSVM does, is the same as giving its weight variance r^2.
        variances, _ = bayes.log_ratios(*view, signs, weights, member.smoothing, binary=True)
        variances *= variances
        variances += np.float32(member.floor)
    return svm.solve(*view, signs, weights * np.float32(member.cost), seed, variances)
