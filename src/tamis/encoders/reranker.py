"""A cross-encoder, which reads a query and a passage together and says how well they match."""

from collections.abc import Callable, Sequence

import numpy as np
import tokenizers

from tamis.encoders.encoder import batches_of, session_of
from tamis.encoders.files import EncoderFiles
from tamis.encoders.onnx_graph import build_graph, can_build
from tamis.encoders.weights import read_weights
from tamis.errors import TamisError
from tamis.native.arrays import Float32s
from tamis.native.threads import map_in_order

_MOST_TOKENS, _PAIRS_AT_ONCE, _CHARACTERS_READ = 384, 2_000, 4_000
_WORDS, _SIDES = (f"embeddings.{kind}_embeddings.weight" for kind in ("word", "token_type"))


class Reranker:
    def __init__(self, files: EncoderFiles) -> None:
        config = files.settings("config.json")
        weights = read_weights(files) if can_build(config) else {}
        # BERT has a pooler and a layer. RoBERTa calls the same two a classifier.
        layers = (
            ("pooler.dense", "classifier")
            if "classifier.weight" in weights
            else ("classifier.dense", "classifier.out_proj")
        )
        self._head = [
            weights.get(f"{layer}.{part}") for layer in layers for part in ("weight", "bias")
        ]
        if any(one is None for one in self._head) or np.size(self._head[-1]) != 1:  # type: ignore[arg-type]
            raise TamisError(
                f"{files.identity.name} is no BERT-family cross-encoder with one output. "
                "Name another, or leave the name out."
            )
        # The graph knows one side, so a token of the second is another word, with that side added.
        words, sides = weights[_WORDS], weights[_SIDES]
        self._words = len(words) if len(sides) > 1 else 0
        if self._words:
            weights[_WORDS] = np.vstack([words, words + sides[-1] - sides[0]])
        self._session = session_of(build_graph(weights, config))
        self._tokenizer = tokenizers.Tokenizer.from_str(files.read("tokenizer.json").decode())
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        self._tokenizer.encode_special_tokens = True

    def score(
        self, pairs: Sequence[tuple[str, str]], threads: int | None, done: Callable[[float], None]
    ) -> Float32s:
        """Log-odds. Each depends on its own pair alone."""
        scores = np.empty(len(pairs), np.float32)
        pooler, shift, layer, bias = map(np.asarray, self._head)

        def run(batch: list[tuple[int, list[int]]]) -> Float32s:
            ids = np.array([tokens for _, tokens in batch], np.int64)
            firsts = self._session.run(None, {"input_ids": ids})[0][:, 0]
            pooled = np.tanh(np.einsum("nj,kj->nk", firsts, pooler) + shift)
            return np.asarray(np.einsum("nk,k->n", pooled, layer[0]) + bias)

        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            done(start / len(pairs))
            some = [
                (a[:_CHARACTERS_READ], b[:_CHARACTERS_READ])
                for a, b in pairs[start : start + _PAIRS_AT_ONCE]
            ]
            encoded = self._tokenizer.encode_batch_fast(some)
            inputs = [
                (np.array(one.ids) + self._words * np.array(one.type_ids)).tolist()
                for one in encoded
            ]
            batches = batches_of(list(enumerate(inputs, start)))
            for batch, found in zip(batches, map_in_order(run, batches, threads, 8), strict=True):
                scores[[place for place, _ in batch]] = found
        return scores
