"""The types that options take. They describe other libraries' objects without importing them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias


class HasColumns(Protocol):
    """A data frame or a lazy frame."""

    @property
    def columns(self) -> Any: ...


class ArrowStream(Protocol):
    """Any table that offers the Arrow PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class OpenTable(Protocol):
    """A table that is being read in batches."""

    def read_all(self) -> Any: ...


class FittedClassifier(Protocol):
    """A fitted `tamis.Classifier`."""

    def predict_proba(self, X: Any) -> Any: ...

    def save(self, path: "FilePath") -> None: ...


FilePath: TypeAlias = str | PathLike[str]
"""A path, as a `str` or a `pathlib.Path`."""
Data: TypeAlias = FilePath | HasColumns | ArrowStream | OpenTable | Iterable[Any]
"""A file, folder, pattern or project; a list of paths, texts or dicts; a dict of columns; a pandas,
Polars or Arrow table; or a Hugging Face dataset."""
ModelSource: TypeAlias = FilePath | FittedClassifier
"""A model file, or a fitted `Classifier`."""
Columns: TypeAlias = str | Sequence[str] | None
"""The name of a column, or several names."""
Label: TypeAlias = str | int | float | bool
"""A class, as the data has it or as text."""
Size: TypeAlias = int | str
"""A number of bytes, or text such as "2MB" or "1.5GiB"."""
TermValues: TypeAlias = Literal["tfidf", "count", "binary"]
FeatureFunction: TypeAlias = Callable[[str], Any]
CustomFeatures: TypeAlias = (
    Mapping[str, str | FeatureFunction] | Iterable[FeatureFunction] | FeatureFunction
)
"""Regular expressions or functions of a text by name, or functions that go by their own names."""
