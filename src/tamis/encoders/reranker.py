"""A cross-encoder, which reads a query and a passage together and scores how well they match."""

from collections.abc import Callable, Sequence

import numpy as np
import tokenizers

from tamis.encoders.files import EncoderFiles
from tamis.encoders.onnx_graph import build_graph, can_build
from tamis.encoders.runtime import BATCHES_AHEAD, batch_by_length, create_session
from tamis.encoders.weights import read_weights
from tamis.errors import TamisError
from tamis.native.arrays import Float32s
from tamis.native.threads import map_in_order

_MAX_TOKENS = 384
_MAX_CHARACTERS = 4_000
_PAIRS_PER_CHUNK = 2_000
_WORD_EMBEDDINGS = "embeddings.word_embeddings.weight"
_TYPE_EMBEDDINGS = "embeddings.token_type_embeddings.weight"


class Reranker:
    """A BERT-family cross-encoder with one output."""

    def __init__(self, files: EncoderFiles) -> None:
        config = files.read_json("config.json")
        weights = read_weights(files) if can_build(config) else {}
        self._head = _read_head(weights, files.identity.name)
        # The graph has no token types. So the vocabulary is doubled: a token of the second text
        # gets a shifted id, whose embedding has the second type's added.
        words = weights[_WORD_EMBEDDINGS]
        types = weights[_TYPE_EMBEDDINGS]
        self._id_shift = len(words) if len(types) > 1 else 0
        if self._id_shift:
            weights[_WORD_EMBEDDINGS] = np.vstack([words, words + types[-1] - types[0]])
        self._session = create_session(build_graph(weights, config))
        self._tokenizer = tokenizers.Tokenizer.from_str(files.read("tokenizer.json").decode())
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._tokenizer.encode_special_tokens = True

    def score(
        self, pairs: Sequence[tuple[str, str]], threads: int | None, done: Callable[[float], None]
    ) -> Float32s:
        """Return a logit for each pair of a query and a passage. Each depends only on its pair."""
        scores = np.empty(len(pairs), np.float32)
        for start in range(0, len(pairs), _PAIRS_PER_CHUNK):
            done(start / len(pairs))
            sequences = self._tokenise(pairs[start : start + _PAIRS_PER_CHUNK])
            batches = batch_by_length(list(enumerate(sequences, start)))
            results = map_in_order(self._score_batch, batches, threads, BATCHES_AHEAD)
            for batch, logits in zip(batches, results, strict=True):
                scores[[index for index, _ in batch]] = logits
        return scores

    def _tokenise(self, pairs: Sequence[tuple[str, str]]) -> list[list[int]]:
        truncated = [(query[:_MAX_CHARACTERS], text[:_MAX_CHARACTERS]) for query, text in pairs]
        return [
            (np.array(encoding.ids) + self._id_shift * np.array(encoding.type_ids)).tolist()
            for encoding in self._tokenizer.encode_batch_fast(truncated)
        ]

    def _score_batch(self, batch: list[tuple[int, list[int]]]) -> Float32s:
        pooler_weights, pooler_bias, output_weights, output_bias = self._head
        ids = np.array([sequence for _, sequence in batch], np.int64)
        cls_states = self._session.run(None, {"input_ids": ids})[0][:, 0]
        # Unlike BLAS, einsum gives a row the same result in any batch.
        pooled = np.tanh(np.einsum("nj,kj->nk", cls_states, pooler_weights) + pooler_bias)
        return np.asarray(np.einsum("nk,k->n", pooled, output_weights[0]) + output_bias)


def _read_head(weights: dict[str, Float32s], model_name: str) -> list[Float32s]:
    """Return the weights and bias of the pooler, and then those of the output layer."""
    if "classifier.weight" in weights:
        layers = "pooler.dense", "classifier"
    else:
        # RoBERTa's names for the same two layers.
        layers = "classifier.dense", "classifier.out_proj"
    names = [f"{layer}.{part}" for layer in layers for part in ("weight", "bias")]
    if any(name not in weights for name in names) or weights[names[-1]].size != 1:
        raise TamisError(
            f"{model_name} is not a BERT-family cross-encoder with one output. "
            "Name another, or leave the name out."
        )
    return [weights[name] for name in names]
