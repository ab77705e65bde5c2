"""Train a linear blend on rows that do not fit in memory.

The members are those of `members`, and solve the same problems, a block from disk at a time. Some
rows are set aside: half calibrate the blend and half score it, by lanes that leave them out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tamis.data.scratch import ScratchFile
from tamis.errors import TamisError
from tamis.features.documents import Documents
from tamis.features.vocabulary import MAX_WEIGHTS
from tamis.learners.svm import Block
from tamis.model.calibration import MIN_CALIBRATION_ROWS
from tamis.model.config import ModelConfig
from tamis.model.fitted import FittedModel
from tamis.model.linear import FieldWeights, LinearModel
from tamis.model.out_of_core.scan import LABEL, Budget, ScanResult
from tamis.model.out_of_core.shuffle import LOT
from tamis.model.out_of_core.spill import Known, Labels, Spilt, labels_of, spelling_model, spill
from tamis.model.presets import Member
from tamis.model.targets import Targets
from tamis.model.training.blend import blend
from tamis.model.training.decision_rule import goal_to_tune, plan_decision
from tamis.model.training.ensemble import Trained, learn_lanes
from tamis.model.training.task import Plan
from tamis.native.arrays import Array, Bools, Float32s, offsets_from_lengths
from tamis.native.simd import LANES
from tamis.native.sparse import CSRMatrix
from tamis.native.threads import core_count, map_in_order

# The share of the budget's room that goes to what is held for each term.
_FOR_TERMS = 0.6


@dataclass(frozen=True)
class HeldOut:
    """A random sample, and its log-odds by a blend that did not see it."""

    frame: pl.DataFrame
    targets: Targets
    logits: Float32s
    lots: Array


def fit_out_of_core(
    model: ModelConfig,
    scanned: ScanResult,
    spellings: dict[Any, Any],
    budget: Budget,
    scratch: ScratchFile,
    progress: Callable[[str, float | None], None],
) -> tuple[FittedModel, HeldOut]:
    """`spellings` says which labels are to be read as another."""
    labels, every = labels_of(scanned, spellings), model.preset.members
    decision = plan_decision(model, labels.one_each, labels.totals.astype(np.float32))
    members = [one for one in every if one.view == "terms"]
    known = _vocabularies(scanned, members, labels.one_each.output_classes.size, budget)
    spilt = spill(scanned, known, labels, budget, scratch, model, progress)
    trained = _train(members, spilt, labels, budget, scratch, model, progress)

    scores, format_value = [one.scores for one in trained], None
    for member in every:
        if member.view == "characters" and spilt.sample is not None:
            format_value = spelling_model(spilt.sample, labels, known, member, budget, model)
        if member.view == "characters" and format_value:
            documents: Documents = {field.column: spilt.aside[field.column] for field in known}
            scores.append(format_value.logits(documents, model.threads).T)
            members.append(member)

    targets, lots = labels.of(spilt.aside[LABEL]), spilt.aside[LOT].to_numpy()
    scoring: Bools = (lots >> np.uint64(8) & np.uint64(1) == 1) & (lots / 2.0**64 < spilt.share)
    if not (tuning := (~scoring).nonzero()[0]).size:
        raise TamisError("Nearly all rows are the same text. Remove them: tamis prepare --dedupe.")
    truth, weights = targets.take(tuning), np.ones(tuning.size, np.float32)
    if not labels.multi_label:
        # Rare classes were set aside more often, and weigh less for it.
        weights /= spilt.chances[truth.codes] - spilt.share / 2
        weights /= weights.mean()
    varied = (truth.totals() > 1).sum() >= 2 - labels.multi_label
    enough = bool(varied and tuning.size >= MIN_CALIBRATION_ROWS)
    plan = Plan(tuning, 1, np.arange(tuning.size), enough, scanned.fingerprints)
    usual = [one.default_weight for one in members]
    blended = blend([one[:, tuning] for one in scores], usual, truth, weights, plan)
    decision = replace(decision, slopes=blended.slopes)
    if goal := goal_to_tune(model, decision):
        decision = decision.tuned(goal, blended.logits, plan.held_out, truth, weights)

    fields, biases = _summed(trained, format_value, blended.shares, known)
    scorer = LinearModel(scanned.settings, fields, biases + blended.offsets, blended.priors)
    fitted = FittedModel(model, scorer, decision, scanned.fingerprints, enough)
    logits = np.einsum("v,vkn->nk", blended.shares, [one[:, scoring] for one in scores])
    frame = spilt.aside.filter(scoring).drop(LABEL, LOT)
    return fitted, HeldOut(frame, targets.take(scoring), logits + blended.offsets, lots[scoring])


def _job_bytes(members: list[Member]) -> int:
    """What one job holds for each term."""
    return 4 * LANES * (4 if any(one.algorithm != "svm" for one in members) else 1)


def _vocabularies(
    scanned: ScanResult, members: list[Member], outputs: int, budget: Budget
) -> Known:
    """As large as lets two jobs run at once."""
    term_bytes = 60 + 4 * outputs * (len(members) + 3) + 2 * _job_bytes(members)
    most = min(int(_FOR_TERMS * budget.room / term_bytes), MAX_WEIGHTS // outputs)
    most //= len(scanned.tallies)
    known = {
        f: scanned.tallies.pop(f).vocabulary(scanned.settings, most) for f in list(scanned.tallies)
    }
    if not any(lengths.size for _, lengths in known.values()):
        raise TamisError(
            "There is nothing to learn from: every text is empty. Check the text column."
        )
    return known


def _train(
    members: list[Member],
    spilt: Spilt,
    labels: Labels,
    budget: Budget,
    scratch: ScratchFile,
    model: ModelConfig,
    progress: Callable[[str, float | None], None],
) -> list[Trained]:
    even, aside = labels.one_each, spilt.aside.height
    outputs = even.output_classes.size

    def run(job: tuple[Member, Trained, int]) -> None:
        member, result, first = job
        # As in `members`: problem p learns output p % outputs, from all rows and then without some.
        without, output = np.divmod(np.arange(first, first + LANES), outputs)

        def blocks() -> Iterator[Block]:
            for places in spilt.blocks:
                *rows, codes, held = map(scratch.get, places)
                signs = replace(even, codes=codes).signs(even.output_classes[output])
                signs[:, without > 1], signs[np.ix_(held, without == 1)] = 0, 0
                yield Block(CSRMatrix(*rows), signs, np.ones(len(signs), np.float32))

        learnt = learn_lanes(
            member, blocks, spilt.width, even.is_multiclass, int(model.seed), scratch
        )
        result.store(first, *learnt, spilt.unseen, np.zeros(aside, np.int64))

    trained = [Trained.empty(spilt.width, outputs, aside) for _ in members]
    firsts = range(0, 2 * outputs, LANES)
    jobs = [(*pair, first) for pair in zip(members, trained, strict=True) for first in firsts]
    each = spilt.width * _job_bytes(members) + 15 * budget.block_bytes
    at_once = max(min(model.threads or core_count(), int(_FOR_TERMS * budget.room // each)), 1)
    progress("Training", 0.0)
    for done, _ in enumerate(map_in_order(run, jobs, at_once, len(jobs)), 1):
        progress("Training", done / len(jobs))
    return trained


def _summed(
    trained: list[Trained], format_value: LinearModel | None, shares: Array, known: Known
) -> tuple[tuple[FieldWeights, ...], Float32s]:
    """The members are used up, so that their memory is freed as the sum grows."""
    table, biases = np.zeros_like(trained[0].weights), np.zeros_like(trained[0].biases)
    for share in shares[: len(trained)]:
        one = trained.pop(0)
        table += np.multiply(one.weights, share * len(known) ** -0.5, out=one.weights)
        biases += share * one.biases
    starts, fields = (
        offsets_from_lengths(np.array([lengths.size for _, lengths in known.values()])),
        [],
    )
    for at, (field, (vocabulary, _)) in enumerate(known.items()):
        weights, spelling = table[starts[at] : starts[at + 1]], None
        if format_value and (own := format_value.fields[at]).spelling is not None:
            weights += np.multiply(own.weights, shares[-1], out=own.weights)
            spelling = replace(own.spelling, weights=own.spelling.weights * shares[-1])
        fields.append(FieldWeights(field, vocabulary, weights, spelling))
    return tuple(fields), biases + shares[-1] * format_value.biases if format_value else biases
