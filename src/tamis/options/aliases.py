"""The types that options take. They describe other libraries' objects without importing them."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from os import PathLike
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Literal,
    Protocol,
    SupportsFloat,
    SupportsIndex,
    TypeAlias,
    TypeVar,
)

_Passed = TypeVar("_Passed")
_Stored = TypeVar("_Stored")

if TYPE_CHECKING:

    class Parsed(Generic[_Passed, _Stored]):
        """The type of an option that takes more types than it holds once it is parsed.

        Type checkers take a field's argument from `__set__`, and its value from `__get__`.
        """

        def __get__(self, instance: object, owner: object) -> _Stored: ...

        def __set__(self, instance: object, value: _Passed) -> None: ...

else:

    class Parsed:
        """At run time, `Parsed[A, B]` is `B`, which signatures and the reference show."""

        def __class_getitem__(cls, types):
            return types[1]


class NumpyBool(Protocol):
    """`numpy.bool`, which is not a `bool`."""

    def item(self) -> bool: ...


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
Columns: TypeAlias = str | Collection[str] | None
"""The name of a column, or several names."""
Label: TypeAlias = str | int | float | bool
"""A class, as the data has it or as text."""
Size: TypeAlias = int | str
"""A number of bytes, or text such as "2MB" or "1.5GiB"."""
TermValues: TypeAlias = Literal["tfidf", "count", "binary"]
FeatureFunction: TypeAlias = Callable[[str], Any]
CustomFeatures: TypeAlias = (
    Mapping[str, str | FeatureFunction]
    | Sequence[FeatureFunction]
    | Set[FeatureFunction]
    | FeatureFunction
)
"""Regular expressions or functions of a text by name, or functions that go by their own names."""

# The types of options that also take NumPy's scalars.
Int: TypeAlias = Parsed[SupportsIndex, int]
OptionalInt: TypeAlias = Parsed[SupportsIndex | None, int | None]
Float: TypeAlias = Parsed[SupportsFloat, float]
OptionalFloat: TypeAlias = Parsed[SupportsFloat | None, float | None]
FloatOrText: TypeAlias = Parsed[SupportsFloat | str, float | str]
OptionalFloatOrText: TypeAlias = Parsed[SupportsFloat | str | None, float | str | None]
Bool: TypeAlias = Parsed[bool | NumpyBool, bool]
OptionalBool: TypeAlias = Parsed[bool | NumpyBool | None, bool | None]
OptionalLabel: TypeAlias = Parsed[SupportsFloat | str | None, Label | None]
OptionalSize: TypeAlias = Parsed[SupportsIndex | str | None, Size | None]
