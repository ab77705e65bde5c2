"""Learn from unlabelled rows: the blend labels those that it is sure of, and trains on them too.

That teaches it the words that come with the ones it knows. Each fold has its own teacher, so no
held-out label reaches a student, and the blend can tell how far to trust students over teachers.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tamis.model.blending import Blend
from tamis.model.decision import Decision
from tamis.model.members import Trained, train_members
from tamis.model.recipes import Member
from tamis.model.tasks import Run, Task
from tamis.model.views import View
from tamis.native.arrays import Float32s, ranks_within
from tamis.native.sparse import Rows
from tamis.native.threads import in_order

# The surest of each class's rows are kept, and each counts for part of a labelled one.
_KEPT, _WEIGHT = 0.8, 0.3


def train_students(
    members: Sequence[Member],
    teachers: Sequence[Trained],
    blended: Blend,
    task: Task,
    pile: dict[str, Rows],
    run: Run,
) -> list[Trained]:
    """The same members again, trained on the task's rows and on the sure ones of `pile`."""
    decision = Decision(task.targets.classes, task.targets.form, slopes=blended.slopes)
    nothing = {name: rows.between(0, 0) for name, rows in task.held_out.items()}
    alone = replace(task, count=0, held_out=nothing, held_out_folds=task.held_out_folds[:0])

    def scores(trained: Sequence[Trained], rows: dict[str, Rows]) -> list[Float32s]:
        return [
            rows[m.view].times(t.weights) + t.biases for m, t in zip(members, trained, strict=True)
        ]

    def student(without: int) -> list[Any]:
        """The members or, for a fold, only the scores of its rows."""
        known = alone.take(task.outside(without).nonzero()[0])
        teacher = teachers if without < 0 else train_members(members, known, run.seed, 1)
        logits = np.einsum("v,vnk->nk", blended.shares, scores(teacher, pile)) + blended.offsets
        shares = decision.probabilities(logits)
        best = shares.argmax(axis=1)
        ranks = ranks_within(shares.max(axis=1), best)
        sure = (ranks < _KEPT * np.bincount(best)[best]).nonzero()[0]
        both = replace(
            known,
            views={n: View(r.above(pile[n].take(sure)), w) for n, (r, w) in known.views.items()},
            targets=replace(known.targets, codes=np.append(known.targets.codes, best[sure])),
            weights=np.append(known.weights, np.full(sure.size, _WEIGHT, np.float32)),
            folds=(np.zeros(known.weights.size + sure.size, np.int64),),
        )
        trained = train_members(members, both, run.seed, 1)
        places = (task.held_out_folds == without).nonzero()[0]
        return (
            trained
            if without < 0
            else scores(trained, {n: r.take(places) for n, r in task.held_out.items()})
        )

    whole, *by_fold = in_order(student, range(-1, task.count), run.threads)
    held_out = np.zeros((len(members), *teachers[0].scores.shape), np.float32)
    for fold, found in enumerate(by_fold):
        held_out[:, :, task.held_out_folds == fold] = np.swapaxes(found, 1, 2)
    return [replace(one, scores=part) for one, part in zip(whole, held_out, strict=True)]
