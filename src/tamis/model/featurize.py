"""From what a `Classifier` is given to a corpus: counted terms and, for some presets, vectors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tamis.errors import TamisError
from tamis.features.counts import Corpus, count_corpus, fingerprint_rows
from tamis.features.documents import Documents, count_documents, take_documents
from tamis.features.settings import FeatureSettings, Field, split_custom_features
from tamis.features.stop_words import load_stop_words
from tamis.model.inputs import choose_fields, row_texts, to_documents
from tamis.model.targets import as_list
from tamis.options.values import parsed

if TYPE_CHECKING:
    from tamis.model.classifier import Classifier

MAX_UNLABELLED_ROWS = 10_000
# Self-training trains on them once for each fold, so long texts are held to this much.
_MOST_UNLABELLED_CHARACTERS = 2_000_000
# Up to this many labelled rows, looking for near copies takes a few milliseconds.
_FEW_ROWS = 1_000
# Texts of no more characters than this, on average, are also judged by how they open.
_A_SENTENCE = 120


def count(
    model: Classifier,
    X: Any,
    unlabelled: Any,
    threads: int | None,
    done: Callable[[float], None] | None,
) -> Corpus:
    recipe, settings = model.recipe(), model.feature_settings()
    fields = choose_fields(X, model.text, model.category, model.url)
    documents = raw = to_documents(X, fields, by_name=True)
    pile = None if unlabelled is None else _thinned(to_documents(unlabelled, fields))
    rows, copies, others = count_documents(raw), parsed("augment", model.augment) or 0, pile
    if model.resolve_pronouns:
        documents = resolved(model, raw, fields, done)
        others = resolved(model, pile, fields, done) if pile and recipe.uses_unlabelled else None
    every = documents = _with_copies(model, documents, fields, copies) if copies else documents
    some = _for_self_training(others, rows) if others is not None and recipe.self_trains else None
    firsts = None
    if some is not None or _are_few(raw):
        from tamis.model.training.near_duplicates import near_copies

        firsts, some = near_copies(raw, some, fields, threads)
    if some is not None:
        every = {name: [*as_list(texts), *some[name]] for name, texts in documents.items()}
    corpus = count_corpus(every, fields, settings, threads)
    prints = (
        corpus.fingerprints[:rows]
        if documents is raw
        else fingerprint_rows(raw, fields, settings, threads)
    )
    extra = count_documents(every) - count_documents(documents)
    corpus = replace(
        corpus, fingerprints=prints, copies=copies, n_unlabelled=extra, unlabelled_documents=pile
    )
    if firsts is not None:
        corpus = replace(corpus, originals=prints[firsts])
    if recipe.uses_encoder and rows:
        return _encoded(model, corpus, documents, others, fields, threads, done)
    return corpus


def _for_self_training(pile: Documents, labelled: int) -> Documents | None:
    from tamis.model.training.task import MIN_CALIBRATION_ROWS

    some = _thinned(pile, count_documents(pile) * _MOST_UNLABELLED_CHARACTERS // _characters(pile))
    # Fewer than the labelled rows add next to nothing, and would still take the time.
    return (
        some
        if some is not None and count_documents(some) >= labelled >= MIN_CALIBRATION_ROWS
        else None
    )


def _are_few(documents: Documents) -> bool:
    is_short = 1 < count_documents(documents) <= _FEW_ROWS
    return is_short and _characters(documents) <= _MOST_UNLABELLED_CHARACTERS


def _characters(documents: Documents) -> int:
    return sum(len(text) for texts in documents.values() for text in as_list(texts))


def resolved(
    model: Classifier,
    documents: Documents,
    fields: Sequence[Field],
    done: Callable[[float], None] | None = None,
) -> Documents:
    from tamis.rewrite.columns import resolve_pronouns_in_texts

    texts = (field.column for field in fields if field.kind == "text")
    return documents | {
        name: resolve_pronouns_in_texts(as_list(documents[name]), model.threads, done)
        for name in texts
    }


def _with_copies(
    model: Classifier, documents: Documents, fields: Sequence[Field], count: int
) -> Documents:
    """Each row is followed by its copies."""
    from tamis.rewrite.columns import make_synonym_copies

    every = take_documents(documents, np.arange(count_documents(documents)).repeat(1 + count))
    for name in {field.column for field in fields if field.kind == "text"}:
        texts = as_list(documents[name])
        pairs = zip(
            texts, make_synonym_copies(texts, count, int(model.seed), model.wordnet), strict=True
        )
        every[name] = [one for text, copies in pairs for one in (text, *copies)]
    return every


def require_use_for_unlabelled(model: Classifier) -> None:
    if not model.recipe().uses_unlabelled:
        raise TamisError(
            f"{model.name} has no use for unlabelled rows. Give --preset semantic or balanced."
        )


def feature_settings(model: Classifier) -> FeatureSettings:
    preset = model.recipe()
    sizes = preset.char_ngrams if model.char_ngrams is None else model.char_ngrams
    if sizes and (not isinstance(sizes, Sequence) or len(sizes) != 2):
        raise TamisError(f"char_ngrams is {sizes!r}. Give two lengths, such as (2, 5), or 0.")
    stop_words = model.stop_words
    if isinstance(stop_words, str):
        stop_words = load_stop_words(stop_words)
    patterns, functions = split_custom_features(model.features)
    return FeatureSettings(
        ngrams=model.ngrams,
        phrase_weight=preset.phrase_weight,
        char_ngrams=(sizes[0], sizes[1]) if sizes else None,
        values=model.values,
        keep_case=bool(model.keep_case),
        stem="english" if model.stem is True else model.stem or None,  # type: ignore[comparison-overlap]
        stop_words=tuple(sorted(stop_words or ())),
        min_rows=model.min_rows,
        edges=model.edges,
        patterns=patterns,
        functions=functions,
    )


def _thinned(documents: Documents, most: int = MAX_UNLABELLED_ROWS) -> Documents | None:
    """At most this many, from all over, and none that is empty."""
    rows = count_documents(documents)
    some = take_documents(documents, np.linspace(0, rows - 1, min(rows, most)).astype(np.int64))
    columns: Documents = {name: as_list(texts) for name, texts in some.items()}
    filled = np.flatnonzero(
        [any(map(str.strip, row)) for row in zip(*columns.values(), strict=True)]
    )
    return take_documents(columns, filled) if filled.size else None


def _encoded(
    model: Classifier,
    corpus: Corpus,
    documents: Documents,
    unlabelled: Documents | None,
    fields: Sequence[Field],
    threads: int | None,
    done: Callable[[float], None] | None,
) -> Corpus:
    from tamis.encoders.files import MULTILINGUAL_ENCODER
    from tamis.encoders.selection import select_encoder
    from tamis.model.semantic import language_coverage_of, vectors_of

    if all(field.kind != "text" for field in fields):
        raise TamisError(f"{model.name} reads texts, but no field is one. Name one with --text.")
    if tunes := model.recipe().finetunes:
        from tamis.model.training.finetune import require_pytorch

        require_pytorch()
        corpus = replace(corpus, documents=documents)
    tables = [row_texts(table, fields) for table in (documents, unlabelled) if table]
    encoder, notes = select_encoder(model.encoder, *tables, to_tune=tunes)
    first, *others = [as_list(documents[f.column]) for f in fields if f.kind == "text"]
    cls_vectors = not (tunes or others) and sum(map(len, first)) <= _A_SENTENCE * len(first)
    vectors = vectors_of(encoder, documents, fields, threads, done, cls_vectors=cls_vectors)
    if unlabelled is not None and not tunes:
        pile = vectors_of(encoder, unlabelled, fields, threads, done, cls_vectors=cls_vectors)
        corpus = replace(corpus, unlabelled_vectors=pile[pile.any(axis=1)])
    # The multilingual encoder cuts Finnish or Korean words into many tokens, yet knows them.
    is_multilingual = encoder.identity.name == MULTILINGUAL_ENCODER
    language_coverage = 1.0 if is_multilingual else language_coverage_of(encoder, documents, fields)
    if language_coverage < 0.5 and model.encoder is not None:
        notes.append(
            "The encoder knows few of these words. "
            "If they are not English, try --encoder multilingual."
        )
    corpus = replace(
        corpus, encoder=encoder, notes=tuple(notes), language_coverage=language_coverage
    )
    return replace(corpus, vectors=vectors, cls_vectors=cls_vectors)
