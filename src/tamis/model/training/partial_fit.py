"""Go on training `maxent` or `logistic` with new rows, which may bring new terms and classes."""

from dataclasses import replace
from typing import Any

import numpy as np

from tamis.data.folds import group_duplicates
from tamis.errors import TamisError
from tamis.features import strings
from tamis.features.counts import Corpus, fingerprint_rows
from tamis.features.document_frequency import MIN_READABLE_ROWS, count_sources, to_source_ids
from tamis.features.documents import Documents, Texts, count_documents
from tamis.features.hash_index import HashIndex
from tamis.features.ngrams import Ngrams
from tamis.features.settings import FeatureSettings
from tamis.features.vocabulary import MAX_WEIGHTS, Lexicon, Vocabulary
from tamis.learners.optimisers import update
from tamis.model.config import ModelConfig
from tamis.model.decision import Decision
from tamis.model.featurize import featurize, read_documents
from tamis.model.fitted import FittedModel
from tamis.model.inputs import to_documents
from tamis.model.linear import FieldWeights, LinearModel
from tamis.model.presets import Preset
from tamis.model.targets import Targets, as_list, encode_labels, row_weights
from tamis.model.training.blend import prior_logits
from tamis.model.training.decision_rule import plan_decision
from tamis.model.training.gradient_descent import bias_shift, optimiser_of, row_factors
from tamis.model.training.task import examples_of
from tamis.model.training.views import View, Views
from tamis.native.arrays import Bools, Float32s, Float64s, Int64s, UInt64s
from tamis.native.sparse import CSRMatrix, hstack

# A class that had no rows was shut out by its bias. It must be able to come back.
_SHUT_OUT = -100


def partial_fit(
    config: ModelConfig,
    previous: FittedModel | None,
    X: Any,
    y: Any,
    classes: Any = None,
    sample_weight: Any = None,
) -> FittedModel:
    """One pass, or `epochs`, over the rows. `classes` may name some that have no row yet."""
    targets, recipe = encode_labels(y), config.preset
    if (
        config.threshold_goal
        or config.options.augment
        or config.options.class_weight == "balanced"
        or any(recipe.settings.get(name) for name in ("resample", "early_stopping"))
    ):
        raise TamisError(
            "Balanced weights, resampling, copies, early stopping and finding a threshold need all "
            "rows at once. Leave them out of partial_fit, or call fit."
        )
    if previous and getattr(previous.scorer, "quantised", False):
        raise TamisError(
            "A model that was made smaller cannot learn more. Go on from the whole one."
        )
    if previous and previous.decision.form != targets.form:
        raise TamisError("These labels are not in the form of the earlier ones. Give them alike.")
    known = [*as_list([] if classes is None else classes), *(previous.classes if previous else ())]
    targets = _with_classes(targets, known)
    if targets.classes.size < 2 - targets.multi_label:
        raise TamisError("The first rows have only one class. Name at least two with classes=.")
    # The decision is planned as if every class had a row.
    every = np.arange(targets.classes.size)
    even = replace(targets, codes=np.eye(every.size, dtype=bool) if targets.multi_label else every)
    decision = plan_decision(config, even, np.ones(every.size, np.float32))
    model = previous.scorer if previous else _blank(featurize(config, X), targets)
    assert isinstance(model, LinearModel)
    fields = [part.field for part in model.fields if part.field.is_named]
    documents = read_documents(config, X, fields, previous.scorer if previous else None)
    weights = row_weights(sample_weight, count_documents(documents), len(targets.codes))
    raw = to_documents(X, fields) if config.options.resolve_pronouns else documents
    met = previous.fingerprints if previous else np.empty(0, np.uint64)
    own = fingerprint_rows(raw, fields, model.settings, config.threads)
    sources = to_source_ids(own)
    sources[_is_among(own, met)] = 0
    prints = np.append(met, own)
    prints = prints[group_duplicates(prints)[1]]
    before = previous.decision if previous else decision
    scorer = _updated(
        model.counted(0), before, documents, targets, weights, decision.class_weights, recipe,
        config.seed, (met.size, prints.size), sources,
    )  # fmt: skip
    if previous is None:
        return FittedModel(config, scorer, decision, prints, True)
    return replace(
        previous,
        config=config,
        scorer=scorer,
        decision=decision,
        fingerprints=prints,
        calibrated=True,
    )


def _is_among(fingerprints: UInt64s, ordered: UInt64s) -> Bools:
    return ordered.searchsorted(fingerprints, "right") > ordered.searchsorted(fingerprints)


def _with_classes(targets: Targets, others: list[Any]) -> Targets:
    """The same labels, numbered among their own classes and `others`."""
    both = encode_labels([*others, *targets.classes.tolist()])
    if targets.form == "matrix" and both.classes.size > targets.classes.size:
        raise TamisError(
            f"The labels have {targets.classes.size} columns, but there are {both.classes.size} "
            "classes. Give a column for each."
        )
    return targets.renumber(both.codes[len(others) :], both.classes)


def _blank(corpus: Corpus, targets: Targets) -> LinearModel:
    """A model of zeros, with the vocabulary and IDF of the first rows."""
    if corpus.settings.char_ngrams:
        raise TamisError("Character n-grams are learnt only by fit. Call that on the first rows.")
    zeros = np.zeros(targets.output_classes.size, np.float32)
    views = Views(corpus, MAX_WEIGHTS // zeros.size, joined=True)
    fields = views.fold(views.parted(np.zeros((views.layout.width, zeros.size), np.float32)))
    for part in fields:
        # The rows are counted when they are learnt from.
        assert part.vocabulary.lexicon.row_counts is not None
        part.vocabulary.lexicon.row_counts.fill(0)
    return LinearModel(corpus.settings, fields, zeros, zeros)


def _updated(
    model: LinearModel,
    before: Decision,
    documents: Documents,
    targets: Targets,
    weights: Float32s,
    class_weights: Float64s | None,
    recipe: Preset,
    seed: int,
    rows: tuple[int, int],
    sources: UInt64s,
) -> LinearModel:
    """`targets` has all classes. `rows` counts the distinct rows met before, and with these.

    `sources` is 0 for a row that was met before.
    """
    places = targets.classes.searchsorted(before.classes)

    def widened(table: Float32s) -> Float32s:
        if targets.classes.size == before.classes.size:
            return table
        wide = np.zeros((*table.shape[:-1], targets.classes.size), np.float32)
        # Two classes had one score between them.
        wide[..., places] = (
            table * np.array([-0.5, 0.5]) if table.shape[-1] < places.size else table
        )
        return wide

    extended = (
        _extended(part, documents[part.field.column], model.settings, sources)
        for part in model.fields
    )
    parts, matrices = zip(*extended, strict=True)
    widths = [len(part.weights) for part in parts]
    if max(widths) * targets.output_classes.size > MAX_WEIGHTS:
        raise TamisError(
            f"With these rows a field would have more than {MAX_WEIGHTS:,} weights. "
            "Call fit on all rows, which drops the rarest terms."
        )
    # Training sees all fields together at unit length, and the tables have that scale folded in.
    scale = np.float32(len(parts) ** -0.5)
    joined = hstack(matrices, widths)
    view = View(joined._replace(values=joined.values * scale), sum(widths))
    biases = np.where(model.biases < _SHUT_OUT, 0, model.biases)
    start = widened(np.vstack([*(part.weights / scale for part in parts), biases]))
    factors = row_factors(targets, weights, class_weights)
    tilted = weights if targets.multi_label else weights * factors[targets.codes]
    start[-1] += (shift := bias_shift(targets, factors))
    examples = examples_of(view, targets, tilted, softmax=recipe.name == "maxent")
    parameters = update(examples, optimiser_of(recipe), seed, start, rows[1])

    tables = np.split(parameters[:-1] * scale, np.cumsum(widths)[:-1])
    fields = [
        replace(
            part,
            weights=table,
            spelling=part.spelling
            and replace(part.spelling, weights=widened(part.spelling.weights)),
        )
        for part, table in zip(parts, tables, strict=True)
    ]
    totals = targets.totals(weights)
    totals[places] += before.probabilities(model.priors[None])[0] * rows[0]
    priors = prior_logits(totals, rows[0] + weights.sum(dtype=float), targets)
    return LinearModel(model.settings, tuple(fields), parameters[-1] - shift, priors)


def _extended(
    part: FieldWeights, texts: Texts, settings: FeatureSettings, sources: UInt64s
) -> tuple[FieldWeights, CSRMatrix]:
    """The field with the new terms of `texts`, and their rows. No score changes by it: a new term
    takes the scale that it had while unknown, and the weights of its character n-grams."""
    ngrams, ((rows, _), *format_value) = part.read(texts, settings)
    unknown = (rows.columns < 0).nonzero()[0]
    numbers, firsts = HashIndex(unknown.size, short=True).add(ngrams.keys[unknown])
    rows.columns[unknown] = len(part.weights) + numbers
    new, old = unknown[firsts], part.vocabulary
    weights = np.zeros((new.size, part.weights.shape[1]), np.float32)
    for words, table in format_value:
        found = words.columns[new]
        weights[found >= 0] = table[found[found >= 0]]
    vocabulary = Vocabulary(
        _grown(old.lexicon, ngrams, rows, new, sources),
        np.append(old.scales, old.unknown_scales[(ngrams.lengths[new] > 1).astype(int)]),
        old.unknown_scales,
    )
    return replace(part, vocabulary=vocabulary, weights=np.vstack([part.weights, weights])), rows


def _grown(old: Lexicon, ngrams: Ngrams, rows: CSRMatrix, new: Int64s, sources: UInt64s) -> Lexicon:
    """With the entries `new` of `ngrams` as further terms, and with `rows` counted.

    A term that was saved as a hash gets its text back once it is no longer rare.
    """
    assert old.row_counts is not None
    counts = count_sources(rows, old.terms.size + new.size, sources)
    counts[: old.terms.size] += old.row_counts
    np.minimum(counts, MIN_READABLE_ROWS, out=counts)
    terms = strings.concat(old.terms, ngrams.to_strings(new)) if new.size else old.terms
    is_hashed = terms.offsets[rows.columns] == terms.offsets[rows.columns + 1]
    if (entries := np.flatnonzero(is_hashed & (counts[rows.columns] == MIN_READABLE_ROWS))).size:
        places = np.arange(terms.size)
        places[rows.columns[entries]] = terms.size + np.arange(entries.size)
        terms = strings.concat(terms, ngrams.to_strings(entries)).take(places)
    grown = Lexicon(terms, counts, np.append(old.hashes, ngrams.keys[new].astype(np.uint32)))
    if not new.size:
        # No column has changed, so the table need not be built again.
        vars(grown)["index"] = old.index
    return grown
