"""Make a linear model's file small: drop the terms that matter least, and keep a byte a weight."""

import io
from dataclasses import replace

import numpy as np

from tamis.errors import TamisError
from tamis.features.documents import Documents
from tamis.features.vocabulary import Lexicon
from tamis.model.fitted import FittedModel
from tamis.model.linear import FieldWeights, LinearModel, Spelling
from tamis.model.presets import Preset
from tamis.model.serialization.writer import quantised, write
from tamis.native.arrays import Array, Float32s

_SEARCH_STEPS, _FULL_ENOUGH = 12, 0.97
# A character n-gram acts only in unknown words. It ranks as a term of this many rows in 10,000.
_GRAM_ROWS = 2e-4


def compress(
    model: FittedModel,
    size: int | None = None,
    terms: int | None = None,
    sample: "Documents | None" = None,
) -> FittedModel:
    """A copy whose file has at most `size` bytes, and which has at most so many `terms`.

    Pruning lowers the log-odds. With a `sample` of texts, they are stretched back.
    """
    require_compressible(model.config.preset)
    linear = model.scorer
    assert isinstance(linear, LinearModel)
    linear = linear.counted(model.config.options.augment)
    worth = [_worth(part, linear) for part in linear.fields]
    ranked = np.sort(np.concatenate([some for pair in worth for some in pair]))[::-1]

    def with_best(count: int) -> FittedModel:
        least = ranked[count] if count < ranked.size else -1
        fields = (
            _pruned(part, words > least, grams > least)
            for part, (words, grams) in zip(linear.fields, worth, strict=True)
        )
        scorer = replace(linear, fields=tuple(fields), quantised=True, seen=None)
        # They only warn of test rows that were training rows, and take eight bytes a row.
        small = replace(model, scorer=scorer, fingerprints=model.fingerprints[:0])
        return small if sample is None else _stretched(small, linear, sample)

    low, high, best = 0, min(terms or ranked.size, ranked.size), None
    count = high if size is None else min(high, size // (3 + linear.biases.size // 8))
    for _ in range(_SEARCH_STEPS):
        if size is None:
            return with_best(count)
        taken = file_size(small := with_best(count))
        if taken <= size:
            low, best = count, small
        else:
            high = count - 1
        if low >= high or size >= taken > _FULL_ENOUGH * size:
            break
        count = int(np.clip(count * (1 + _FULL_ENOUGH) / 2 * size / taken, low + 1, high))
    if best is None or not low:
        raise TamisError(f"No model with these classes fits in {size:,} bytes. Give a larger size.")
    return best


def require_compressible(preset: Preset) -> None:
    if not preset.is_linear:
        raise TamisError(
            f"Only linear models can be made smaller, and {preset.name} is not one. Use fast or "
            "balanced, or tamis distill."
        )


def file_size(model: FittedModel) -> int:
    write(model, file := io.BytesIO())
    return file.tell()


def _worth(part: FieldWeights, model: LinearModel) -> tuple[Array, Array]:
    """What each term and each n-gram adds to the mean square of the log-odds."""
    scales, (rarest, _) = part.vocabulary.scales, part.vocabulary.unknown_scales
    worth = squares = _squares(part.weights)
    if squares.any():
        phrases = part.vocabulary.phrase_mask(part.field.kind)
        idf = scales / np.where(phrases, model.settings.phrase_weight, 1)
        # A dropped term counts towards a row's length as a rare one, so common ones are worth
        # keeping whatever their weight. The IDF says in what share of the rows a term is.
        as_rare = 0.1 * squares.mean(where=squares > 0) * (rarest - idf) ** 2
        worth = np.exp(1 - idf) * (squares * scales**2 + as_rare)
    grams = _GRAM_ROWS * rarest**2 * _squares(part.spelling.weights) if part.spelling else worth[:0]
    return worth, grams


def _squares(weights: Float32s) -> Array:
    return np.asarray(np.einsum("tk,tk->t", weights, weights))


def _pruned(part: FieldWeights, words: Array, grams: Array) -> FieldWeights:
    def kept(lexicon: Lexicon, weights: Float32s, marks: Array) -> tuple[Lexicon, Float32s]:
        numbers, steps = quantised(weights[marks])
        return lexicon.take(marks.nonzero()[0]), numbers * steps

    lexicon, weights = kept(part.vocabulary.lexicon, part.weights, words)
    vocabulary = replace(part.vocabulary, lexicon=lexicon, scales=part.vocabulary.scales[words])
    spelling = part.spelling and Spelling(
        *kept(part.spelling.lexicon, part.spelling.weights, grams)
    )
    return FieldWeights(part.field, vocabulary, weights, spelling)


def _stretched(small: FittedModel, whole: LinearModel, sample: Documents) -> FittedModel:
    """With the one factor, and the shifts, that bring its log-odds nearest the whole model's."""
    model = small.scorer
    assert isinstance(model, LinearModel)
    ours, theirs = (one.logits(sample, small.threads) - one.biases for one in (model, whole))
    centred = ours - ours.mean(axis=0)
    factor = np.float32(np.clip((centred * theirs).sum() / max((centred**2).sum(), 1e-9), 0.5, 4))
    for part in model.fields:
        for weights in (part.weights, *([part.spelling.weights] if part.spelling else [])):
            numbers, steps = quantised(weights)
            weights[:] = numbers * quantised(numbers * (steps * factor))[1]
    model = replace(model, biases=model.biases + (theirs - factor * ours).mean(axis=0))
    return replace(small, scorer=model)
