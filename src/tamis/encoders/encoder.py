"""A sentence encoder: texts are cut into windows of tokens, which become one unit vector."""

from __future__ import annotations

import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np

from tamis.data.caches import cache_folder
from tamis.data.files import atomic_write
from tamis.encoders import cache
from tamis.encoders.config import read_usage, token_weights
from tamis.encoders.files import TOKENIZER, TUNED_GRAPH, EncoderFiles
from tamis.errors import TamisError, shortened
from tamis.native.arrays import Array, Float32s, normalise_rows
from tamis.native.checksums import file_checksum, read_checked
from tamis.native.cluster import current_cluster
from tamis.native.threads import map_in_order

Windows: TypeAlias = list[list[int]]
"""The parts of a text as the network takes them: tokens, with the special ones and the prefix."""

# Its text's row, whether it is the first of that text, and its tokens.
_Window: TypeAlias = tuple[int, bool, list[int]]
_Input = TypeVar("_Input", bound=tuple[Any, ...])

# Raise this whenever a change here or in `graph` alters vectors, so that cached ones are not used.
_RECIPE = 1
MOST_WINDOWS = 64
# A batch of this many tokens stays in a core's own cache.
_TOKENS_A_BATCH = 400
# Texts are embedded and cached this many characters at a time, so an interrupt loses little.
_CHARACTERS_AT_ONCE = 500_000
_UNKNOWN = ("[UNK]", "<unk>")
_lock = threading.RLock()
_opened: dict[tuple[str, str, int], Encoder] = {}


def open_encoder(files: EncoderFiles) -> Encoder:
    """The two latest encoders stay loaded."""
    with _lock:
        key = files.identity.name, files.identity.digest, files.identity.rules
        _opened[key] = _opened.pop(key) if key in _opened else Encoder(files)
        if len(_opened) > 2:
            del _opened[next(iter(_opened))]
        return _opened[key]


class Encoder:
    def __init__(self, files: EncoderFiles) -> None:
        self.files = files
        try:
            self._config = config = files.settings("config.json")
            self.hidden_size = int(config.get("hidden_size") or config["dim"])
            self.depth = int(config.get("num_hidden_layers") or config.get("n_layers") or 12)
            self.usage = read_usage(files)
            joined = self.hidden_size * len(self.usage.modes)
            self.width = min(self.usage.truncate or joined, joined)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise self.unusable(error) from None
        self._graph_key = f"{files.identity.digest}-{_RECIPE}"
        # Equal files can be used differently under another name, and then give other vectors.
        usage = zlib.crc32(repr(self.usage).encode())
        self.key = f"{self._graph_key}-{usage}"

    def embed(
        self,
        texts: Sequence[str],
        threads: int | None,
        done: Callable[[float], None] | None = None,
        *,
        cls_vectors: bool = False,
    ) -> Float32s:
        """(texts, width). A row depends on its own text alone.

        With `cls_vectors`, a second unit vector follows in each row: the state of the text's first
        token. It shows the form of a sentence, such as what a question asks for.
        """
        keys = cache.make_keys(texts, f"{self.key}+" if cls_vectors else self.key)
        width = 2 * self.width if cls_vectors else self.width
        vectors = cache.look_up(list(set(keys)))
        # In order of length, texts that can share a batch come together.
        missing = {
            k: t for k, t in zip(keys, texts, strict=True) if len(vectors.get(k, b"")) != 2 * width
        }
        order = sorted(missing, key=lambda key: len(missing[key]))
        sizes = np.cumsum([len(missing[key]) + 1 for key in order])
        remote = current_cluster.get()
        at_once = _CHARACTERS_AT_ONCE if remote is None else _CHARACTERS_AT_ONCE // 5
        cuts = [*np.flatnonzero(np.diff(sizes // at_once, prepend=-1)).tolist(), len(order)]
        jobs = ([missing[key] for key in order[start:stop]] for start, stop in pairwise(cuts))
        found: Iterator[Array] = (_embedded((self.files, threads, self), job) for job in jobs)
        if remote is not None and missing:
            found = remote.map_in_order(_embedded, (self.files, 1, None), jobs)
        for (start, stop), rows in zip(pairwise(cuts), found, strict=True):
            new = dict(zip(order[start:stop], map(bytes, rows[:, :width]), strict=True))
            cache.store(new)
            vectors |= new
            if done is not None:
                done(float(sizes[stop - 1] / sizes[-1]))
        joined = np.frombuffer(b"".join(map(vectors.__getitem__, keys)), np.float16)
        return normalise_rows(joined.astype(np.float32).reshape(-1, self.width)).reshape(-1, width)

    def windows(self, texts: list[str]) -> list[Windows]:
        opening, prefix, closing = self._frame
        room = max(self.usage.window - len(opening) - len(prefix) - len(closing), 1)
        if self.usage.joint_prefix:
            tokens = self._tokens([self.usage.prefix + text for text in texts])
        else:
            tokens = (prefix + ids for ids in self._tokens(texts))
        cut = len(prefix)
        return [
            [opening + ids[:cut] + part + closing for part in _split_evenly(ids[cut:], room)]
            for ids in tokens
        ]

    def skipped(self, length: int) -> int:
        """How many tokens at the start of a window of this length take no part in pooling."""
        if self.usage.include_prompt or not self.usage.prefix:
            return 0
        (prefix,) = self._tokens([self.usage.prefix])
        return min(len(self._frame[0]) + len(prefix), length - 1)

    def count_tokens(self, texts: list[str]) -> int:
        """The texts' number of tokens, with four for each that the encoder does not know."""
        ids = [token for tokens in self._tokens(texts) for token in tokens]
        return len(ids) + 3 * sum(ids.count(self._tokenizer.token_to_id(n)) for n in _UNKNOWN)

    def _tokens(self, texts: list[str]) -> Iterator[list[int]]:
        with _lock:
            tokenizer = self._tokenizer
        texts = [text.encode(errors="replace").decode() for text in texts]
        return (one.ids for one in tokenizer.encode_batch_fast(texts, add_special_tokens=False))

    def vectors_of(self, texts: list[str], threads: int | None) -> Float32s:
        """Each text's vector and then its opening, with no cache."""
        with _lock:
            session, shares_batches = self._session
        every = [
            (row, not place, window)
            for row, windows in enumerate(self.windows(texts))
            for place, window in enumerate(windows)
        ]
        batches = batches_of(every, shared=shares_batches)
        inputs = [one.name for one in session.get_inputs()]
        opening, prefix, _ = self._frame

        def run(batch: list[_Window]) -> tuple[Float32s, Float32s]:
            ids = np.array([window for *_, window in batch], np.int64)
            given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            states = session.run(None, {name: given[name] for name in inputs})[0]
            if states.ndim == 2:
                return self._at_width(states), self._at_width(states)
            first = min(len(opening) + len(prefix), ids.shape[1] - 1)
            return self._pooled(states), self._at_width(states[:, first])

        sums, cls_vectors = np.zeros((2, len(texts), self.width), np.float32)
        for batch, found in zip(batches, map_in_order(run, batches, threads, 8), strict=True):
            for (row, opens, _), vector, first in zip(batch, *found, strict=True):
                sums[row] += vector
                if opens:
                    cls_vectors[row] = first
        return np.hstack([normalise_rows(sums), cls_vectors])

    def _pooled(self, states: Array) -> Float32s:
        """From (windows, tokens, numbers) to (windows, width)."""
        length = states.shape[1]
        skipped, parts = self.skipped(length), []
        for mode in self.usage.modes:
            if mode in ("mean", "max"):
                parts.append(getattr(states[:, skipped:], mode)(axis=1))
            else:
                weights = token_weights(mode, length, skipped)
                parts.append((states * weights[:, None]).sum(axis=1))
        return self._at_width(np.hstack(parts))

    def _at_width(self, rows: Array) -> Float32s:
        """Unit rows, repeated or cut short to the encoder's width."""
        return normalise_rows(np.tile(rows, -(-self.width // rows.shape[1]))[:, : self.width])

    @cached_property
    def _tokenizer(self) -> Any:
        import tokenizers

        try:
            tokenizer = tokenizers.Tokenizer.from_str(self.files.read("tokenizer.json").decode())
            stated = self.files.settings(TOKENIZER).get("do_lower_case")
        except Exception as error:
            raise self.unusable(error) from None
        normalizers, normalizer = tokenizers.normalizers, tokenizer.normalizer
        # In transformers, a BERT tokeniser's settings outrank its own file.
        if isinstance(normalizer, normalizers.BertNormalizer) and stated is not None:
            normalizer.lowercase = bool(stated)
        if self.usage.lower_case:
            steps = [normalizers.Lowercase(), *([] if normalizer is None else [normalizer])]
            tokenizer.normalizer = normalizers.Sequence(steps)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        # "[SEP]" in a user's text is text.
        tokenizer.encode_special_tokens = True
        return tokenizer

    @cached_property
    def _frame(self) -> tuple[list[int], list[int], list[int]]:
        """The special tokens before each window, the prefix, and the special tokens after."""
        encode = self._tokenizer.encode
        bare, whole = encode("a", add_special_tokens=False).ids, encode("a").ids
        at = whole.index(bare[0])
        prefix = encode(self.usage.prefix.strip(), add_special_tokens=False).ids
        return whole[:at], prefix, whole[at + len(bare) :]

    @cached_property
    def _session(self) -> tuple[Any, bool]:
        """With whether texts can share a batch. An exported graph gets them one at a time."""
        kept = cache_folder() / f"{self._graph_key}.onnx"
        # ONNX Runtime's errors share no class but Exception.
        try:
            if graph := read_checked(kept):
                return session_of(graph), True
            graph = None if (tuned := self.files.weights == TUNED_GRAPH) else self._built()
            if graph is None:
                return session_of(self.files.read(self.files.weights)), tuned
            with suppress(OSError, TamisError):
                kept.parent.mkdir(0o700, parents=True, exist_ok=True)
                with atomic_write(kept) as file:
                    file.writelines([graph, file_checksum(graph, kept)])
            return session_of(graph), True
        except Exception as error:
            raise self.unusable(error) from None

    def _built(self) -> bytes | None:
        """None for an exported graph that is not understood, and so is run as it is."""
        from tamis.encoders.onnx_graph import FAMILIES, build_graph, can_build
        from tamis.encoders.weights import read_weights

        exported = self.files.weights.endswith(".onnx")
        if can_build(self._config):
            with suppress(KeyError) if exported else nullcontext():
                return build_graph(read_weights(self.files), self._config)
        if not exported:
            raise ValueError(f"without an ONNX file, it must be one of {', '.join(FAMILIES)}")
        return None

    def unusable(self, error: Exception) -> TamisError:
        return TamisError(
            f"The encoder {self.files.identity.name} cannot be used ({shortened(str(error), 99)}). "
            "Fetch its files again, or choose another."
        )


def _embedded(shared: tuple[EncoderFiles, int | None, Encoder | None], texts: list[str]) -> Array:
    files, threads, encoder = shared
    return (encoder or open_encoder(files)).vectors_of(texts, threads).astype(np.float16)


def session_of(graph: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # One single-threaded run on each core beats one run on all of them.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    # On a CPU, that fused operator is several times slower than its parts.
    disabled = ["SkipLayerNormFusion"]
    onnxruntime.disable_telemetry_events()
    return onnxruntime.InferenceSession(
        graph, options, ["CPUExecutionProvider"], disabled_optimizers=disabled
    )


def batches_of(inputs: list[_Input], *, shared: bool = True) -> list[list[_Input]]:
    """Each input ends in its tokens. A batch has inputs of one length, the longest first."""
    by_length: dict[int, list[_Input]] = {}
    for one in inputs:
        by_length.setdefault(len(one[-1]), []).append(one)
    batches = []
    for length, alike in sorted(by_length.items(), reverse=True):
        size = max(_TOKENS_A_BATCH // length, 1) if shared else 1
        batches += [alike[start : start + size] for start in range(0, len(alike), size)]
    return batches


def _split_evenly(ids: list[int], room: int) -> list[list[int]]:
    """Parts of equal length. Of a very long text, some from its start to its end."""
    count = max(-(-len(ids) // room), 1)
    shown = min(count, MOST_WINDOWS)
    chosen = [(count - 1) * place // max(shown - 1, 1) for place in range(shown)]
    return [ids[len(ids) * at // count : len(ids) * (at + 1) // count] for at in chosen]
