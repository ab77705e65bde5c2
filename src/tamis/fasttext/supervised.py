"""`train_supervised`: from fastText's lines and options to a tamis model."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tamis.errors import TamisError
from tamis.fasttext.dictionary import count_words, keep_counts
from tamis.fasttext.lines import labels_of, read_lines, texts_of
from tamis.fasttext.model import PREFIX, Model, warn_ignored
from tamis.model.classifier import to_classifier
from tamis.model.config import ModelConfig
from tamis.model.featurize import featurize
from tamis.model.fitted import FittedModel
from tamis.model.targets import encode_labels
from tamis.model.training.fit import fit_model

# fastText's options in its own order, with its defaults.
OPTIONS: dict[str, Any] = {
    **{"input": "", "lr": 0.1, "dim": 100, "ws": 5, "epoch": 5, "minCount": 1, "minCountLabel": 0},
    **{"minn": 0, "maxn": 0, "neg": 5, "wordNgrams": 1, "loss": "softmax", "bucket": 2_000_000},
    **{"thread": 0, "lrUpdateRate": 100, "t": 1e-4, "label": PREFIX, "verbose": 2},
    **{"pretrainedVectors": "", "seed": 0, "autotuneValidationFile": "", "autotuneMetric": "f1"},
    **{"autotunePredictions": 1, "autotuneDuration": 300, "autotuneModelSize": ""},
}
_USED = {"input", "minCount", "minCountLabel", "minn", "maxn", "wordNgrams", "loss", "thread"}
_USED |= {"label", "verbose", "seed", "autotuneModelSize"}
_OLDER = {"min_count": "minCount", "word_ngrams": "wordNgrams", "label_prefix": "label"}
_OLDER |= {"lr_update_rate": "lrUpdateRate", "pretrained_vectors": "pretrainedVectors"}


def train_supervised(*arguments: Any, preset: str = "fast", **options: Any) -> Model:
    """Options that have no meaning here, such as `lr` and `dim`, are named in a note."""
    given = dict(zip(OPTIONS, arguments, strict=False))
    for name, value in options.items():
        if (name := _OLDER.get(name, name)) not in OPTIONS:
            raise TypeError(f"unexpected keyword argument '{name}'")
        if name in given:
            raise TypeError(f"multiple values for argument '{name}'")
        given[name] = value
    warn_ignored([name for name in given if name not in _USED])
    how = OPTIONS | given
    if how["loss"] not in ("softmax", "hs", "ns", "ova", "one-vs-all"):
        raise TamisError(f'There is no loss "{how["loss"]}". Choose softmax or ova.')
    rows, counts = _examples(how["input"], how["label"], how["minCountLabel"])
    config = ModelConfig.of(
        preset=preset,
        seed=how["seed"],
        threads=how["thread"] or None,
        # Pairs of words cost little here, and fastText's default leaves them out only for speed.
        ngrams=max(how["wordNgrams"], 2),
        char_ngrams=(max(how["minn"], 1), how["maxn"]) if how["maxn"] else None,
        min_rows=max(how["minCount"], 1),
    )
    fitted = _fit(config, rows, one_against_all=how["loss"] in ("ova", "one-vs-all"))
    each = [counts[name] for name in fitted.classes]
    labels = replace(fitted.label_source, prefix=how["label"], counts=each, lines=rows.height)
    model = Model(to_classifier(replace(fitted, label_source=labels)))
    vars(model).update(how)
    if most := how["autotuneModelSize"]:
        model.quantize(how["input"], max_size=most)
    return model


def _fit(config: ModelConfig, rows: pl.DataFrame, *, one_against_all: bool) -> FittedModel:
    rows = rows.with_row_index("line")
    if one_against_all:
        targets, weights = encode_labels(rows["label"].to_list()), None
    else:
        # As in fastText, a line's labels share its weight.
        rows = rows.with_columns(weight=1 / pl.col("label").list.len()).explode("label")
        targets, weights = encode_labels(rows["label"]), np.asarray(rows["weight"])
    corpus = featurize(config, rows["text"])
    # Fitting overwrites the counts.
    words = count_words(
        next(iter(corpus.fields.values())), rows["line"].is_first_distinct().to_numpy()
    )
    fitted = fit_model(config, corpus, targets, weights, record_history=True).model
    return keep_counts(fitted, *words)


def _examples(path: Any, prefix: str, fewest: int) -> tuple[pl.DataFrame, dict[str, int]]:
    """The lines that have a label, and how often each label comes."""
    if not (path and prefix):
        raise TamisError("Training needs an input file, and a label prefix that is not empty.")
    lines = pl.concat([pl.Series(dtype=pl.String), *read_lines(path)])
    labels = labels_of(lines, prefix)
    counts = {
        name: n for name, n in labels.explode().drop_nulls().value_counts().rows() if n >= fewest
    }
    if not counts:
        raise TamisError(f"{path} has no labels. Start each line with one, like {prefix}spam.")
    labels = labels.list.eval(pl.element().filter(pl.element().is_in(list(counts))))
    rows = pl.DataFrame({"text": texts_of(lines, prefix), "label": labels})
    return rows.filter(pl.col("label").list.len() > 0), counts
