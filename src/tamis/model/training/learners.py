"""From counted documents and their labels to a model with calibrated log-odds."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from tamis.data.folds import group_duplicates
from tamis.errors import TamisError
from tamis.features.counts import Corpus
from tamis.features.vocabulary import MAX_WEIGHTS
from tamis.learners.optimisers import Checkpoint
from tamis.learners.projection import Projection, learn_projection
from tamis.learners.trees import Trees
from tamis.model.linear import LinearModel
from tamis.model.nonlinear import NonlinearModel
from tamis.model.presets import Preset
from tamis.model.targets import Targets
from tamis.model.training import gradient_descent
from tamis.model.training.blend import (
    TRUSTED_ROWS,
    TRUSTED_ROWS_WITH_ENCODER,
    Blend,
    Blender,
    blend,
    prior_logits,
)
from tamis.model.training.ensemble import summed, train_members
from tamis.model.training.resample import resampled
from tamis.model.training.task import MAX_FOLDS, Plan, Run, Task, make_task, plan_folds
from tamis.model.training.views import View, Views
from tamis.native.arrays import Float32s, Float64s
from tamis.native.sparse import CSRMatrix, from_dense

if TYPE_CHECKING:
    from tamis.model.training.semantic_members import SemanticMembers

Model: TypeAlias = LinearModel | NonlinearModel

# Added to the log-odds of a class that no training row has.
_ABSENT = -200
# Trees and the SVD gain nothing from rare terms, and pay for each. Small data needs all it has.
_MOST_NONLINEAR_TERMS, _ROWS_WORTH_PRUNING = 30_000, 500
# With too few rows to fit the blend, the word models yield this much of their usual shares.
_YIELDED = 0.6
# What a row's copies weigh together, beside 1 for the row.
_COPIES = 0.5
_FEWEST_REPEATS, _MOSTLY = 20, 0.75
# A fine-tuned network never sees the fold that it stops on, so that fold is a tenth if it can be.
_ROWS_WORTH_A_SMALL_FOLD = 2_000


@dataclass(frozen=True)
class Fit:
    model: Model
    plan: Plan
    logits: Float32s
    """(the plan's held-out rows, outputs)"""
    slopes: Float64s | None
    resampling_ratio: Float64s | None
    """How many times resampling has multiplied each class."""
    history: list[Checkpoint] = field(default_factory=list)


def train_learner(
    corpus: Corpus, targets: Targets, weights: Float32s, recipe: Preset, run: Run
) -> Fit:
    lanes = bool(recipe.members) and not (recipe.uses_encoder or corpus.n_unlabelled)
    wanted = 0 if recipe.uses_gradient_descent else recipe.calibration_rows
    if corpus.n_unlabelled:
        # Each unlabelled row needs a model that left its fold out.
        wanted = weights.size
    total = run.folds
    if recipe.finetunes and run.need == "calibration" and weights.size >= _ROWS_WORTH_A_SMALL_FOLD:
        total = MAX_FOLDS
    plan = plan_folds(corpus.sources, targets, wanted, run.need, run.seed, lanes=lanes, total=total)
    if corpus.n_unlabelled and not plan.enough:
        # With no folds, nothing would show a student that has gone astray.
        corpus = replace(corpus, n_unlabelled=0).take(np.arange(weights.size))
    named, views = corpus.named_fields, _views(corpus, targets, recipe)
    matrices, pile = views.matrices, None
    sources = np.arange(weights.size).repeat(each := 1 + corpus.copies)
    if corpus.n_unlabelled:
        labelled, others = np.split(np.arange(sources.size + corpus.n_unlabelled), [sources.size])
        pile = {name: rows.take(others) for name, (rows, _) in matrices.items()}
        matrices = {name: View(rows.take(labelled), n) for name, (rows, n) in matrices.items()}
    unseen = plan.held_out * each
    if corpus.copies:
        worth = np.array([1] + [_COPIES / corpus.copies] * corpus.copies, np.float32)
        copied = targets.take(sources), np.outer(weights, worth).ravel()
        assert plan.sources is not None
        wider = replace(
            plan, folds=plan.folds[sources], held_out=unseen, sources=plan.sources[sources]
        )
        task = make_task(matrices, *copied, wider, corpus.vectors)
    else:
        task = make_task(matrices, targets, weights, plan, corpus.vectors)
    if recipe.uses_gradient_descent:
        prints = corpus.sources[sources]
        task, watch = gradient_descent.set_aside(task, views, prints, recipe, run.seed, run.dev)
    resampling_ratio = None
    if how := recipe.settings.get("resample"):
        before, task = task.targets.totals(task.weights), resampled(task, how, run.seed)
        resampling_ratio = np.divide(
            task.targets.totals(task.weights), before, np.ones(before.size), where=before > 0
        )

    history: list[Checkpoint] = []
    trusted = (
        TRUSTED_ROWS_WITH_ENCODER
        if recipe.uses_encoder and corpus.language_coverage
        else TRUSTED_ROWS
    )
    blender = partial(blend, targets=targets, weights=weights, plan=plan, trusted_rows=trusted)
    model: Model
    if recipe.uses_gradient_descent:
        watch.record, history = run.record, watch.history
        parameters, logits = gradient_descent.train(
            task, recipe, run.seed, run.threads, watch, run.class_weights, resampling_ratio
        )
        priors = prior_logits(targets.totals(weights), weights.sum(dtype=float), targets)
        fields = views.fold(views.parted(parameters[:-1]))
        model, slopes = LinearModel(views.layout.settings, fields, parameters[-1], priors), None
    else:
        trainer = {"svd-svm": _projected, "forest": _trees, "boosting": _trees}.get(
            recipe.name, _linear
        )
        if pile is not None:
            trainer = partial(_linear, pile=pile)
        elif recipe.finetunes:
            from tamis.model.training.finetune import train_tuned

            meaning, history = train_tuned(corpus, named, task, unseen, recipe, run)
            trainer = partial(_semantic, meaning, corpus.language_coverage)
        elif corpus.encoder is not None:
            from tamis.model.training.semantic_members import train_semantic_members

            meaning = train_semantic_members(
                task, corpus.encoder, run, corpus.unlabelled_vectors, cls_vectors=corpus.cls_vectors
            )
            trainer = partial(_semantic, meaning, corpus.language_coverage)
        model, blended = trainer(task, views, recipe, run, blender)
        logits, slopes = blended.logits, blended.slopes
    model.biases[targets.totals()[targets.output_classes] == 0] += _ABSENT
    return Fit(model, plan, logits, slopes, resampling_ratio, history)


def _views(corpus: Corpus, targets: Targets, recipe: Preset) -> Views:
    most = MAX_WEIGHTS // targets.output_classes.size
    if not (recipe.is_linear or recipe.uses_encoder):
        most = _MOST_NONLINEAR_TERMS
        if corpus.fingerprints.size >= _ROWS_WORTH_PRUNING and corpus.settings.min_rows == 1:
            corpus = replace(corpus, settings=replace(corpus.settings, min_rows=2))
    short = any(field.kind == "edges" for field in corpus.fields)
    views = Views(
        corpus,
        most,
        joined=recipe.uses_gradient_descent or not (recipe.is_linear or recipe.uses_encoder),
        forgetful=short
        and bool(corpus.settings.char_ngrams)
        and _repeats_disagree(corpus, targets),
        targets=targets,
    )
    if "terms" not in views.matrices:
        raise TamisError(
            "There is nothing to learn from: every text is empty, or no term passes the stop "
            "words and the minimum number of rows. Check the text column and those settings."
        )
    return views


def _repeats_disagree(corpus: Corpus, targets: Targets) -> bool:
    """Whether a text that comes again mostly has another label, as in a list of first names by
    gender. Learning a row by heart then predicts its next copy wrongly."""
    groups, firsts = group_duplicates(corpus.fingerprints)
    if targets.multi_label or (repeats := groups.size - firsts.size) < _FEWEST_REPEATS:
        return False
    others = np.count_nonzero(targets.codes != targets.codes[firsts][groups])
    return bool(others > _MOSTLY * repeats)


def _linear(
    task: Task,
    views: Views,
    recipe: Preset,
    run: Run,
    blender: Blender,
    pile: dict[str, CSRMatrix] | None = None,
) -> tuple[LinearModel, Blend]:
    members = [member for member in recipe.members if member.view in task.views]
    trained = train_members(members, task, run.seed, run.threads)
    if pile is None:
        blended = blender(
            [one.scores for one in trained], [member.default_weight for member in members]
        )
        shares = blended.shares[: len(members)]
        biases = np.einsum("v,vk->k", shares, [one.biases for one in trained])
        tables = summed(members, trained, shares)
    else:
        from tamis.model.training.pseudo_labels import self_train

        tables, biases, blended = self_train(members, trained, task, pile, run, blender)
    fields = views.fold(tables)
    model = LinearModel(views.layout.settings, fields, biases + blended.offsets, blended.priors)
    return model, blended


def _semantic(
    meaning: "SemanticMembers",
    language_coverage: float,
    task: Task,
    views: Views,
    recipe: Preset,
    run: Run,
    blender: Blender,
) -> tuple[Model, Blend]:
    from tamis.model.semantic import SemanticModel

    def with_embeddings(scores: list[Float32s], shares: list[float]) -> Blend:
        usual = [share * (1 - _YIELDED * language_coverage) for share in shares]
        return blender(
            scores + meaning.scores, usual + [s * language_coverage for s in meaning.shares]
        )

    words, blended = _linear(task, views, recipe, run, with_embeddings)
    shares = blended.shares[-len(meaning.shares) :]
    linear = np.einsum("v,vjk->jk", shares, meaning.tables)
    # Laid out as a loaded model's are, so that BLAS rounds both alike.
    tables = meaning.landmarks, (shares[0] * meaning.coefficients).copy(), linear[:-1].copy()
    shared = words.settings, words.fields, words.biases + linear[-1], words.priors
    return SemanticModel(*shared, meaning.encoder, *tables), blended


def _projected(
    task: Task, views: Views, recipe: Preset, run: Run, blender: Blender
) -> tuple[Model, Blend]:
    """The inner folds share the projection, which sees no labels, as they share the IDF."""
    settings = recipe.settings
    basis = learn_projection(
        *task.views["terms"], run.seed, settings["dimensions"], settings["kernel"], task.sources
    )
    dense = View(from_dense(basis.scores(task.views["terms"].rows)), basis.weights.shape[1])
    held_out = from_dense(basis.scores(task.held_out["terms"]))
    task = replace(task, views={"terms": dense}, held_out={"terms": held_out})
    (trained,) = train_members(recipe.members, task, run.seed, run.threads)
    blended = blender([trained.scores], [recipe.members[0].default_weight])
    head = basis._replace(weights=basis.weights @ trained.weights)
    return _nonlinear(views, task, head, blended, trained.biases), blended


def _trees(
    task: Task, views: Views, recipe: Preset, run: Run, blender: Blender
) -> tuple[Model, Blend]:
    from tamis.learners import tree_ensembles

    settings = {name: value for name, value in recipe.settings.items() if name != "resample"}

    def grow(without: int) -> Trees:
        return tree_ensembles.grow(
            recipe.name, task.examples(without), run.seed, run.threads, **settings
        )

    scores = task.held_out_scores(
        lambda fold, rows: grow(fold).scores(rows, task.targets.is_multiclass)
    )
    blended = blender([scores], [1.0])
    return _nonlinear(views, task, grow(-1), blended, np.zeros_like(blended.offsets)), blended


def _nonlinear(
    views: Views, task: Task, head: Trees | Projection, blended: Blend, biases: Float32s
) -> NonlinearModel:
    layout, (scale,) = views.layout, blended.shares
    biases, exclusive = scale * biases + blended.offsets, task.targets.is_multiclass
    return NonlinearModel(
        layout.settings, layout.fields, biases, blended.priors, head, exclusive, float(scale)
    )
