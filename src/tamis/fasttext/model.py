"""A tamis model with the methods, arguments and return shapes of fastText's."""

import functools
import logging
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
import polars as pl

from tamis.data.files import AnyPath
from tamis.errors import TamisError
from tamis.fasttext.dictionary import Dictionary, dictionary_of
from tamis.fasttext.lines import EOS, labels_of, read_lines, texts_of, tokenize
from tamis.features import strings
from tamis.features.ngrams import hash_strings
from tamis.model.classifier import Classifier, open_model, to_classifier
from tamis.model.decision import top_classes
from tamis.native.arrays import Array, Float64s
from tamis.options.values import parsed, size

PREFIX = "__label__"
_ROWS_STRETCHED_ON = 5_000


def load_model(path: AnyPath) -> "Model":
    return Model(path)


def warn_ignored(names: list[str]) -> None:
    if names:
        logging.getLogger("tamis").warning("tamis has no use for %s.", ", ".join(names))


class Model:
    def __init__(self, model_path: AnyPath | Classifier) -> None:
        self._model = classifier = open_model(model_path)
        origin = classifier.label_source
        self.label = PREFIX if origin.prefix is None else origin.prefix
        self._bare = list(map(str, classifier.classes.tolist()))
        self._names = np.array([self.label + name for name in self._bare], object)
        self._counts = np.array(origin.counts or [0] * len(self._bare))

    @property
    def classifier(self) -> Classifier:
        """The `tamis.Classifier`, whose classes lack the prefix."""
        return to_classifier(self._model)

    def predict(
        self, text: Any, k: int = 1, threshold: float = 0.0, on_unicode_error: str = "strict"
    ) -> tuple[Any, Any]:
        """For one text, a tuple of labels and an array. For a list, a list of each of those."""
        texts = text if isinstance(text, list) else [text]
        if "\n" in (everything := "".join(texts)):
            raise TamisError("predict processes one line at a time (remove '\\n')")
        if self.label in everything:
            texts = texts_of(pl.Series(texts), self.label).to_list()
        best, shares, counts = self.ranked(texts, k, threshold)
        if not isinstance(text, list):
            return tuple(self._names[best[0, : counts[0]]]), shares[0, : counts[0]]
        labels, rows = self._names[best].tolist(), list(shares.astype(np.float32))
        for row in (counts < best.shape[1]).nonzero()[0].tolist():
            labels[row], rows[row] = labels[row][: counts[row]], rows[row][: counts[row]]
        return labels, rows

    def test(self, path: AnyPath, k: int = 1, threshold: float = 0.0) -> tuple[int, float, float]:
        """The number of lines with a known label, and the precision and recall at `k`."""
        return self.score_file(path, k, threshold)[:3]

    def test_label(
        self, path: AnyPath, k: int = 1, threshold: float = 0.0
    ) -> dict[str, dict[str, float]]:
        return self.score_file(path, k, threshold)[3]

    def score_file(
        self, path: AnyPath, k: int, threshold: float
    ) -> tuple[int, float, float, dict[str, dict[str, float]]]:
        """Those of `test` and of `test_label`, from one reading."""
        rows, counts = self._counted(path, k, threshold)
        each = {
            name: {
                "precision": _ratio(right, predicted),
                "recall": _ratio(right, wanted),
                "f1score": _ratio(2 * right, predicted + wanted),
            }
            for name, right, predicted, wanted in zip(
                self.labels, *counts[:, self._order], strict=True
            )
        }
        right, predicted, wanted = counts.sum(axis=1)
        return rows, _ratio(right, predicted), _ratio(right, wanted), each

    def quantize(
        self,
        input: AnyPath | None = None,
        qout: bool = False,
        cutoff: int = 0,
        retrain: bool = False,
        epoch: int | None = None,
        lr: float | None = None,
        thread: int | None = None,
        verbose: int | None = None,
        dsub: int = 2,
        qnorm: bool = False,
        *,
        max_size: int | str | None = None,
    ) -> None:
        """Keep a byte for each weight, of at most `cutoff` terms or in at most `max_size` bytes.

        The lines of `input` keep the probabilities of a pruned model in line with the whole one's.
        """
        from tamis.model.compression import compress

        if retrain and not input:
            raise TamisError("Need input file path if retraining")
        given = {"qout": qout, "epoch": epoch, "lr": lr, "dsub": dsub != 2, "qnorm": qnorm}
        warn_ignored([name for name, value in given.items() if value])
        sample = None
        if input and (cutoff or max_size):
            texts = pl.concat(texts_of(some, self.label)[::10] for some in read_lines(input))
            sample = self._model.documents(texts[:: len(texts) // _ROWS_STRETCHED_ON + 1])
        most = parsed("max_size", max_size, size(1_000))
        self._model = compress(self._model, most, cutoff or None, sample)
        vars(self).pop("_dictionary", None)

    def save_model(self, path: AnyPath) -> None:
        """The file is a tamis model, whatever it is called."""
        to_classifier(self._model).save(path)

    def is_quantized(self) -> bool:
        return bool(getattr(self._model.scorer, "quantised", False))

    def get_labels(self, include_freq: bool = False, on_unicode_error: str = "strict") -> Any:
        """The commonest first."""
        labels = self._names[self._order].tolist()
        return (labels, self._counts[self._order]) if include_freq else labels

    def get_label_id(self, label: str) -> int:
        return int(self.labels.index(label)) if label in self.labels else -1

    def get_words(self, include_freq: bool = False, on_unicode_error: str = "strict") -> Any:
        """The commonest first, as tamis spells them: in lower case, and apart from punctuation.

        Words from fewer than three lines are kept only as hashes, and so are not among them.
        """
        words = list(self._dictionary.ids)
        return (words, self._dictionary.counts.copy()) if include_freq else words

    labels = property(get_labels)
    words = property(get_words)

    def get_word_id(self, word: str) -> int:
        """Its place in `words`, or -1. The ids of labels follow, and then those of hashed words."""
        ids = self._dictionary.ids
        if word in ids:
            return ids[word]
        if word.startswith(self.label) and (place := self.get_label_id(word)) >= 0:
            return len(ids) + place
        column = self._column(word)
        return len(ids) + len(self._bare) + column if column >= 0 else -1

    def __contains__(self, word: str) -> bool:
        """Whether the model knows the word, be it only as a hash."""
        return word in self._dictionary.ids or self._column(word) >= 0

    def get_line(self, text: Any, on_unicode_error: str = "strict") -> tuple[Any, Any]:
        """A line's words and its known labels. For a list, a list of each of those."""
        texts = text if isinstance(text, list) else [text]
        if any("\n" in one for one in texts):
            raise TamisError("get_line processes one line at a time (remove '\\n')")
        known, words, labels = set(self.labels), [], []
        for one in texts:
            tokens = tokenize(one + "\n")
            tokens = tokens[: tokens.index(EOS) + 1]
            words.append([token for token in tokens if not token.startswith(self.label)])
            labels.append([token for token in tokens if token in known])
        return (words, labels) if isinstance(text, list) else (words[0], labels[0])

    def get_word_vector(self, *_: object, **options: object) -> NoReturn:
        raise TamisError("This model has no vectors. For vectors of texts, use tamis.embed.")

    get_sentence_vector = get_nearest_neighbors = get_dimension = __getitem__ = get_word_vector

    def ranked(self, texts: Any, k: int, threshold: float) -> tuple[Array, Float64s, Array]:
        """Each text's `k` likeliest classes, their shares, and how many reach `threshold`."""
        if k < 1 and k != -1:
            raise TamisError("k needs to be 1 or higher!")
        best, shares = top_classes(self._model.probabilities(texts), None if k < 0 else k)
        return best, shares, (shares >= threshold).sum(axis=1)

    def format_predictions(
        self, path: AnyPath, k: int, threshold: float, *, with_probabilities: bool
    ) -> Iterator[str]:
        """What the command prints for each batch of lines."""
        for lines in read_lines(path):
            best, found, counts = self.ranked(texts_of(lines, self.label), k, threshold)
            cells = self._names[best].tolist()
            if with_probabilities:
                cells = [
                    [f"{n} {p:g}" for n, p in zip(*pair, strict=True)]
                    for pair in zip(cells, found.tolist(), strict=True)
                ]
            yield "".join(
                " ".join(row[:count]) + "\n"
                for row, count in zip(cells, counts.tolist(), strict=True)
            )

    @functools.cached_property
    def _dictionary(self) -> Dictionary:
        return dictionary_of(self._model)

    def _column(self, word: str) -> int:
        lexicon = self._model.scorer.fields[0].vocabulary.lexicon
        (column,) = lexicon.index.find(hash_strings(strings.from_list([" " + word])))
        return -1 if " " in word else int(column)

    @property
    def _order(self) -> Array:
        return np.argsort(-self._counts, kind="stable")

    def _counted(self, path: AnyPath, k: int, threshold: float) -> tuple[int, Array]:
        """For each class: how often it was rightly predicted, predicted, and wanted."""
        width, rows = len(self._bare), 0
        totals = np.zeros((3, width), np.int64)
        numbers = {name: n for n, name in enumerate(self._bare)}
        known = (
            pl.element().replace_strict(numbers, default=None, return_dtype=pl.Int64).drop_nulls()
        )
        for lines in read_lines(path):
            labels = labels_of(lines, self.label).list.eval(known)
            scored = labels.list.len() > 0
            sizes = labels.filter(scored).list.len().to_numpy()
            wanted = labels.explode().drop_nulls().to_numpy()
            best, shares, _ = self.ranked(texts_of(lines.filter(scored), self.label), k, threshold)
            owners, places = (shares >= threshold).nonzero()
            said = best[owners, places]
            right = np.isin(
                owners * width + said, np.arange(sizes.size).repeat(sizes) * width + wanted
            )
            totals += [np.bincount(some, minlength=width) for some in (said[right], said, wanted)]
            rows += sizes.size
        return rows, totals


def _ratio(part: int, whole: int) -> float:
    return float(part / whole) if whole else float("nan")
