"""Learn from unlabelled rows, and so learn the words that come with the known ones.

1. The members that were trained on the labelled rows, the teachers, score the unlabelled rows.
2. Label propagation refines those scores: each row takes on those of the rows that share its terms.
   The scores are first corrected for classes that are rarer there than among the labelled rows.
3. The same members are trained again, as students, with the surest rows under their pseudo-labels.

Each fold has its own teachers, so no held-out label reaches a student, and the blend can tell how
far to trust each kind of member. The unlabelled rows are dealt into the same folds, which gives
them held-out scores too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tamis.learners.label_propagation import Graph
from tamis.learners.label_shift import label_shift, reweighted
from tamis.model.decision import Decision
from tamis.model.presets import Member
from tamis.model.training.blend import Blend, Blender
from tamis.model.training.ensemble import Trained, summed, train_members
from tamis.model.training.memorisation import rare_term_correction
from tamis.model.training.task import Run, Task
from tamis.model.training.views import View
from tamis.native.arrays import Float32s, Float64s, Int64s, rank_within_groups
from tamis.native.sparse import CSRMatrix
from tamis.native.threads import map_in_order

# The surest of each class's rows are kept, and each counts for part of a labelled one.
_KEPT, _WEIGHT = 0.75, 0.5
# A round's cost grows with the classes, and its gain does not.
_ROUNDS, _FEW_CLASSES = 2, 16
# Log-odds are multiplied by this before they are propagated.
_SHARPNESS = 2
_CENTROID_SHARE = 0.03


@dataclass(frozen=True)
class _Learner:
    """A member that has learnt from the unlabelled rows."""

    member: Member
    trained: Trained
    memorised: Float32s
    """(unlabelled rows, outputs): how much higher a row scores for having been trained on."""


def self_train(
    members: Sequence[Member],
    teachers: list[Trained],
    task: Task,
    pile: dict[str, CSRMatrix],
    run: Run,
    blender: Blender,
) -> tuple[dict[str, Float32s], Float32s, Blend]:
    """Each view's weights, the biases, and the blend of all members. `teachers` are used up."""
    blended = blender(
        [one.scores for one in teachers], [member.default_weight for member in members]
    )
    taught = _teachers_logits(members, teachers, blended, task, pile, run)
    labels, centroids = _propagated(taught, blended, task, pile, run, blender)
    learners = _students(members, labels, task, pile, run) + centroids

    everyone = [*members, *(one.member for one in learners)]
    trained = [*teachers, *(one.trained for one in learners)]
    blended = blender(
        [one.scores for one in trained], [member.default_weight / 2 for member in everyone]
    )
    biases = np.einsum("v,vk->k", blended.shares, [one.biases for one in trained])
    tables = summed(everyone, trained, blended.shares)

    memorised = np.einsum(
        "v,vnk->nk", blended.shares[len(members) :], [one.memorised for one in learners]
    )
    labelled, width = task.views["terms"]
    frequencies = np.bincount(np.append(labelled.columns, pile["terms"].columns), minlength=width)
    tables["terms"] -= rare_term_correction(pile["terms"], frequencies, memorised)
    return tables, biases, blended


def _scores(member: Member, trained: Trained, pile: dict[str, CSRMatrix]) -> Float32s:
    return pile[member.view].matmul(trained.weights) + trained.biases


def _teachers_logits(
    members: Sequence[Member],
    teachers: Sequence[Trained],
    blended: Blend,
    task: Task,
    pile: dict[str, CSRMatrix],
    run: Run,
) -> list[Float32s]:
    """The pile's log-odds by the teachers of all labelled rows, and by those without each fold."""
    nothing = {name: rows.slice_rows(0, 0) for name, rows in task.held_out.items()}
    unscored = replace(task, count=0, held_out=nothing, held_out_folds=task.held_out_folds[:0])

    def logits(without: int) -> Float32s:
        trained = teachers
        if without >= 0:
            known = unscored.take(task.outside(without).nonzero()[0])
            trained = train_members(members, known, run.seed, 1)
        parts = zip(blended.shares, members, trained, strict=True)
        scores = (share * _scores(member, one, pile) for share, member, one in parts)
        return np.asarray(sum(scores) + blended.offsets)

    return list(map_in_order(logits, range(-1, task.count), run.threads))


def _propagated(
    taught: list[Float32s],
    teachers: Blend,
    task: Task,
    pile: dict[str, CSRMatrix],
    run: Run,
    blender: Blender,
) -> tuple[Int64s, list[_Learner]]:
    """The pseudo-labels of each model in `taught`, and a propagating member for each view."""
    graphs = {name: Graph(rows, task.views[name].width) for name, rows in pile.items()}
    scores = [[logits] for logits in taught]
    blended = replace(teachers, shares=np.ones(1, np.float32), offsets=0 * teachers.offsets)

    decision = Decision(task.targets.classes, task.targets.form, slopes=teachers.slopes)
    ratios = label_shift(decision.probabilities(taught[0]), decision.probabilities(teachers.logits))

    def probabilities(model: int, sharpness: float) -> Float64s:
        logits = np.einsum("v,vnk->nk", blended.shares, scores[model]) + blended.offsets
        bent = replace(decision, slopes=blended.slopes)
        return reweighted(bent.probabilities(sharpness * logits), ratios)

    def propagate(model: int) -> None:
        shares = probabilities(model, _SHARPNESS)[:, task.targets.output_classes]
        places = (task.held_out_folds == model - 1).nonzero()[0]
        del scores[model][1:]
        for name, graph in graphs.items():
            weights, from_others, own = graph.propagate(shares)
            scores[model].append(from_others)
            held_out[name][:, places] = task.held_out[name].take(places).matmul(weights).T
            if not model:
                trained = Trained(weights, np.zeros_like(teachers.offsets), held_out[name])
                learners[name] = _Learner(Member("centroid", name, _CENTROID_SHARE), trained, own)

    held_out = {name: np.zeros_like(teachers.logits.T) for name in graphs}
    learners: dict[str, _Learner] = {}
    models = range(len(taught))
    for _ in range(_ROUNDS if task.targets.classes.size <= _FEW_CLASSES else 1):
        list(map_in_order(propagate, models, run.threads))
        usual = [0.5] + [_CENTROID_SHARE] * len(graphs)
        blended = blender([teachers.logits.T, *held_out.values()], usual)
    labels = np.stack([_pseudo_labels(probabilities(model, 1)) for model in models])
    return labels, list(learners.values())


def _pseudo_labels(probabilities: Float64s) -> Int64s:
    """The likeliest class for the surest rows of each, and -1 for the other rows."""
    best = probabilities.argmax(axis=1)
    ranks = rank_within_groups(probabilities.max(axis=1), best)
    return np.where(ranks < _KEPT * np.bincount(best)[best], best, -1)


def _students(
    members: Sequence[Member], labels: Int64s, task: Task, pile: dict[str, CSRMatrix], run: Run
) -> list[_Learner]:
    """The members again, with the pile's rows under their `labels`, which are (models, rows)."""
    models, size = labels.shape
    folds = np.arange(size) % task.count
    both = replace(
        task,
        views={
            name: View(rows.append_rows(pile[name]), n) for name, (rows, n) in task.views.items()
        },
        weights=np.append(task.weights, np.full(size, _WEIGHT, np.float32)),
        folds=tuple(np.append(of_rows, folds) for of_rows in task.folds),
        held_out={name: rows.append_rows(pile[name]) for name, rows in task.held_out.items()},
        held_out_folds=np.append(task.held_out_folds, folds),
    )
    every = np.hstack([np.tile(task.targets.codes, (models, 1)), labels])
    students = train_members(members, both, run.seed, run.threads, every)
    learners = []
    for member, trained in zip(members, students, strict=True):
        of_labelled, of_pile = np.hsplit(trained.scores, [task.held_out_folds.size])
        memorised = _scores(member, trained, pile) - of_pile.T
        learners.append(_Learner(member, replace(trained, scores=of_labelled), memorised))
    return learners
