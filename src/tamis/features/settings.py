"""What the features of a model are made from: its fields and its feature settings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

from tamis.errors import TamisError

FieldKind: TypeAlias = Literal["text", "category", "url", "edges", "custom"]
Values: TypeAlias = Literal["tfidf", "count", "binary"]
Function: TypeAlias = Callable[[str], Any]
CustomFeatures: TypeAlias = Mapping[str, str | Function] | Iterable[Function] | Function

MAX_NGRAM = 10
NAMED_KINDS = ("text", "category", "url")


@dataclass(frozen=True)
class Field:
    """One namespace of terms. A text column can feed several: words, edges and custom features."""

    column: str
    kind: FieldKind

    @property
    def is_named(self) -> bool:
        """Whether users name it. The other kinds come with a text field."""
        return self.kind in NAMED_KINDS


def columns_by_kind(fields: Sequence[Field]) -> dict[str, list[str]]:
    """The columns of the fields that users name, as `Classifier` takes them."""
    return {kind: [f.column for f in fields if f.kind == kind] for kind in NAMED_KINDS}


@dataclass(frozen=True)
class FeatureSettings:
    ngrams: int = 2
    """The longest run of tokens that counts as a term."""
    phrase_weight: float = 1.0
    """The value of a term of several tokens, beside 1 for a single token."""
    char_ngrams: tuple[int, int] | None = None
    values: Values = "tfidf"
    keep_case: bool = False
    stem: str | None = None
    stop_words: tuple[str, ...] = ()
    min_rows: int = 1
    edges: bool | None = None
    """Whether a text's first and last characters are terms. None: only when texts are short."""
    patterns: dict[str, str] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)

    def __post_init__(self) -> None:
        shortest, longest = self.char_ngrams or (1, 1)
        if not (_is_whole(self.ngrams) and 1 <= self.ngrams <= MAX_NGRAM):
            raise TamisError(f"ngrams is {self.ngrams!r}. Give a number from 1 to {MAX_NGRAM}.")
        if not (_is_whole(shortest, longest) and 1 <= shortest <= longest <= MAX_NGRAM):
            raise TamisError(
                f"Character n-grams of {shortest} to {longest} are not possible. "
                f"Give the shortest and then the longest, from 1 to {MAX_NGRAM}."
            )
        if not all(isinstance(text, str) for text in (*self.stop_words, *self.patterns.values())):
            raise TamisError("A stop word or a pattern is not text. Give each as a str.")
        if self.values not in ("tfidf", "count", "binary"):
            raise TamisError(f'values is "{self.values}". Choose tfidf, count or binary.')
        if not (_is_whole(self.min_rows) and self.min_rows >= 1):
            raise TamisError(f"min_rows is {self.min_rows!r}. Give a whole number from 1 up.")


def english_stop_words() -> list[str]:
    """The Glasgow Information Retrieval Group's list, as scikit-learn has it."""
    return Path(__file__).with_name("stop_words.txt").read_text("utf-8").split()


def _is_whole(*numbers: object) -> bool:
    return all(hasattr(number, "__index__") for number in numbers)


def split_custom_features(
    features: CustomFeatures | None,
) -> tuple[dict[str, str], dict[str, Function]]:
    """Part users' features into regular expressions and functions, each by its name."""
    named: Mapping[str, str | Function]
    if isinstance(features, Mapping):
        named = features
    else:
        listed = [features] if callable(features) else list(features or ())
        named = {getattr(function, "__name__", ""): function for function in listed}
        if len(named) < len(listed) or "" in named:
            raise TamisError(
                "Each feature needs a name of its own. "
                'Pass features={"name": regular expression or function}.'
            )
    patterns = {name: value for name, value in named.items() if isinstance(value, str)}
    functions = {name: value for name, value in named.items() if callable(value)}
    for name in named.keys() - patterns.keys() - functions.keys():
        raise TamisError(f'Feature "{name}" must be a regular expression as a str, or a function.')
    return patterns, functions
