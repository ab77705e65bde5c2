"""A linear model joined by a sentence encoder: the `semantic` and `finetune` presets."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tamis.encoders.cache import bypass_cache
from tamis.encoders.encoder import open_encoder
from tamis.encoders.files import EncoderFiles
from tamis.features.documents import Documents, count_documents
from tamis.features.ngrams import Ngrams
from tamis.features.settings import Field
from tamis.features.strings import pack_documents
from tamis.features.tokens import format_term, tokenise
from tamis.learners import kernel_ridge
from tamis.model.linear import LinearModel
from tamis.model.targets import as_list
from tamis.native.arrays import Array, Float32s, normalise_rows

# To explain a document, it is read again without each word, until this many characters are read.
_MOST_CHARACTERS_REREAD = 20_000
_ROWS_JUDGED, _CHARACTERS_JUDGED = 200, 1_000
# Tokens to a word.
_FLUENT, _LOST = 1.4, 2.0


def embed_documents(
    files: EncoderFiles,
    documents: Documents,
    fields: Sequence[Field],
    threads: int | None,
    done: Callable[[float], None] | None = None,
    *,
    cls_vectors: bool = False,
) -> Float32s:
    """The vectors of the text fields side by side, at unit length. An empty text has zeros.

    With `cls_vectors`, which is for a single field, the state of its first token follows.
    """
    encoder = open_encoder(files)
    texts = [text for f in fields if f.kind == "text" for text in as_list(documents[f.column])]
    vectors = encoder.embed(texts, threads, done, cls_vectors=cls_vectors)
    vectors[[not text.strip() for text in texts]] = 0
    rows = np.hstack(np.split(vectors, len(texts) // count_documents(documents)))
    return rows if cls_vectors else normalise_rows(rows)


def measure_language_coverage(
    files: EncoderFiles, documents: Documents, fields: Sequence[Field]
) -> float:
    """From 0 to 1: how well the encoder knows the texts' language.

    An encoder has a token or two for a word of its own languages, and spells other words out.
    """
    step = count_documents(documents) // _ROWS_JUDGED + 1
    columns = [as_list(documents[f.column][::step]) for f in fields if f.kind == "text"]
    texts = [text[:_CHARACTERS_JUDGED] for column in columns for text in column]
    words = tokenise(pack_documents(texts), False)
    pieces = open_encoder(files).count_tokens(texts) / max(
        int((words.stops - words.starts).sum()), 1
    )
    return float(np.interp(pieces, [_FLUENT, _LOST], [1, 0]))


@dataclass(frozen=True)
class SemanticModel(LinearModel):
    encoder: EncoderFiles
    known: Array
    """The kernel's landmarks, in float16: centroids of three or more training rows."""
    coefficients: Float32s
    """(landmarks, outputs), for the kernel."""
    directions: Float32s
    """(width, outputs): what the vector adds by its likeness to the classes and their names.
    If the model reads openings, as many rows again follow for those."""

    def logits(self, documents: Documents, threads: int | None) -> Float32s:
        vectors = self._vectors(documents, threads)
        # The encoder knows every word, so only a document with no text falls back on the priors.
        words = LinearModel(self.settings, self.fields, self.biases, self.biases)
        logits = words.logits(documents, threads)
        unknown = ~vectors.any(axis=1) & (logits == self.biases).all(axis=1)
        logits = logits + self._scores(vectors)
        logits[unknown] = self.priors
        return logits

    def shares(self, document: Documents) -> Iterator[tuple[Field, Ngrams, Float32s]]:
        """A word's share also has what the encoder's part of the log-odds loses without it."""
        texts = {name: as_list(column)[0] for name, column in document.items()}
        room = _MOST_CHARACTERS_REREAD // (sum(map(len, texts.values())) + 1)
        for field, ngrams, shares in super().shares(document):
            words = (ngrams.lengths == 1).nonzero()[0]
            if field.kind == "text" and words.size and room:
                # Long words say the most.
                names = dict(
                    zip(words, map(format_term, ngrams.to_strings(words).to_list()), strict=True)
                )
                tried = sorted(names, key=lambda entry: -len(names[entry]))[:room]
                text = texts[field.column]
                variants = {name: [one] * (len(tried) + 1) for name, one in texts.items()}
                variants[field.column] = [text, *(_without(names[at], text) for at in tried)]
                with bypass_cache():
                    scores = self._scores(self._vectors(dict(variants), 1))
                shares[tried] += scores[0] - scores[1:]
            yield field, ngrams, shares

    @cached_property
    def _known(self) -> Float32s:
        return self.known.astype(np.float32)

    def _vectors(self, documents: Documents, threads: int | None) -> Float32s:
        fields = [p.field for p in self.fields]
        cls_vectors = len(self.directions) > self.known.shape[1]
        return embed_documents(self.encoder, documents, fields, threads, cls_vectors=cls_vectors)

    def _scores(self, vectors: Float32s) -> Float32s:
        near = kernel_ridge.scores(
            vectors[:, : self.known.shape[1]], self._known, self.coefficients
        )
        return np.asarray(near + vectors @ self.directions)


def _without(word: str, text: str) -> str:
    edge = r"\b" if word.isascii() and word.isalnum() else ""
    return re.sub(edge + re.escape(word) + edge, " ", text, flags=re.IGNORECASE)
