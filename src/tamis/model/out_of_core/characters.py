"""The character n-gram member of out-of-core training.

Character n-grams are few and common, so a sample that fits in memory is enough to learn them.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from tamis.features.counts import count_corpus
from tamis.features.terms import extract_char_ngrams
from tamis.model.config import ModelConfig
from tamis.model.linear import FieldWeights, LinearModel
from tamis.model.out_of_core.scan import LABEL, Budget
from tamis.model.out_of_core.spill import LabelEncoder, Vocabularies, character_sample_bytes
from tamis.model.presets import Member
from tamis.model.training.ensemble import train_members
from tamis.model.training.folds import FoldPlan
from tamis.model.training.task import make_task
from tamis.model.training.views import WORDS_PER_BATCH, Views
from tamis.native.simd import LANES

# About what training holds for each term and output.
_BYTES_PER_WEIGHT = 40


def train_character_member(
    sample: pl.DataFrame,
    labels: LabelEncoder,
    vocabularies: Vocabularies,
    member: Member,
    budget: Budget,
    config: ModelConfig,
) -> LinearModel | None:
    """Train `member` on the sample, and return it as a model over the full `vocabularies`.

    Returns None if the sample has no character n-grams.
    """
    text_fields = [field for field in vocabularies if field.kind == "text"]
    if not text_fields:
        return None
    share_that_fits = min(character_sample_bytes(budget) / sample.estimated_size(), 1)
    sample = sample.head(int(sample.height * share_that_fits) + 1)
    targets = labels.encode(sample[LABEL])
    n_outputs = targets.output_classes.size
    settings = config.feature_settings
    corpus = count_corpus(
        {field.column: sample[field.column] for field in text_fields},
        text_fields,
        replace(settings, edges=False, patterns={}, functions={}),
        config.threads,
    )
    max_terms = budget.working_bytes // _BYTES_PER_WEIGHT // max(n_outputs, 2 * LANES)
    views = Views(corpus, max_terms, joined=False)
    if "characters" not in views.matrices:
        return None
    folds = np.zeros(sample.height, np.int64)
    no_folds = FoldPlan(folds, 0, folds[:0], False, corpus.fingerprints)
    task = make_task(views.matrices, targets, np.ones(sample.height, np.float32), no_folds)
    (model,) = train_members([member], task, config.seed, 1)
    zeros = np.zeros((views.matrices["terms"].width, n_outputs), np.float32)
    sample_fields = views.to_field_weights({"terms": zeros, "characters": model.weights})
    characters_by_field = {part.field: part.characters for part in sample_fields}

    # Each word of the full vocabulary gets the summed weights of its character n-grams.
    fields = []
    for field, (vocabulary, lengths) in vocabularies.items():
        weights = np.zeros((lengths.size, n_outputs), np.float32)
        characters = characters_by_field.get(field)
        if characters is not None:
            words = (lengths == 1).nonzero()[0]
            for batch in np.array_split(words, lengths.size // WORDS_PER_BATCH + 1):
                ngrams = extract_char_ngrams(vocabulary.lexicon.terms.take(batch), settings)
                weights[batch] = characters.lexicon.transform(ngrams).matmul(characters.weights)
        fields.append(FieldWeights(field, vocabulary, weights, characters))
    return LinearModel(settings, tuple(fields), model.biases, priors=model.biases)
