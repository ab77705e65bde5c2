"""Check a value against the annotation of an option that has no parser."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from numbers import Number
from os import PathLike
from types import NoneType, UnionType
from typing import Any, BinaryIO, Union, get_args, get_origin

from tamis.errors import TamisError, quoted
from tamis.options.aliases import FittedClassifier, HasColumns

_DESCRIPTIONS: dict[Any, str] = {
    PathLike: "a path",
    str: "a string",
    int: "a number",
    float: "a number",
    Mapping: "a dict",
    Collection: "a list",
    Sequence: "a list",
    Callable: "a function",
    BinaryIO: "a binary stream",
    HasColumns: "a table",
    FittedClassifier: "a fitted Classifier",
}
_COLUMN_ADVICE = "Give the name of a column, not its values."


def union_members(annotation: Any) -> list[Any]:
    """Return the types that an annotation allows, without their type arguments."""
    is_union = get_origin(annotation) in (Union, UnionType)
    members = get_args(annotation) if is_union else (annotation,)
    return [get_origin(member) or member for member in members]


def check_type(name: str, value: Any, annotation: Any, advice: str = "") -> Any:
    """Return the value, with NumPy's and pandas' types as Python's, or raise a `TamisError`."""
    kinds = union_members(annotation)
    if HasColumns in kinds:
        # Tables come in too many types to list. Their readers check the rest.
        if not isinstance(value, Number | NoneType):
            return value
    else:
        converted = to_builtin(value, as_mapping=Mapping in kinds)
        if any(_is_instance(converted, kind) for kind in kinds):
            return converted
    choices = [text for kind, text in _DESCRIPTIONS.items() if kind in kinds]
    if PathLike in kinds:
        choices.remove("a string")
    wanted = " or ".join(dict.fromkeys(choices))
    raise TamisError(f"{name} is {describe_value(value)}. Give {wanted}. {advice}".strip())


def check_column_names(name: str, value: Any, annotation: Any) -> Any:
    """Check an option that names columns. pandas also names them by number."""
    names = to_builtin(value)
    if type(names) is int:
        return str(names)
    if isinstance(names, list) and hasattr(value, "shape"):
        is_named_series = type(value).__name__ == "Series" and bool(value.name)
        has_repeats = len(set(map(str, names))) < len(names)
        if is_named_series or has_repeats or Collection not in union_members(annotation):
            raise TamisError(f"{name} is {describe_value(value)}. {_COLUMN_ADVICE}")
    return check_type(name, names, annotation)


def to_builtin(value: Any, *, as_mapping: bool = False) -> Any:
    """Convert NumPy's scalars, and make a list of an array, a Series or an iterator.

    With `as_mapping`, a pandas Series becomes a dict from its index to its values.
    """
    if as_mapping and hasattr(value, "keys") and not isinstance(value, Mapping):
        return dict(value.items())
    for method in ("tolist", "to_list"):
        if hasattr(value, method):
            return getattr(value, method)()
    is_stream = hasattr(value, "write")
    return list(value) if isinstance(value, Iterator) and not is_stream else value


def describe_value(value: Any) -> str:
    """Describe a value for a message: a scalar by itself, and anything else by its type."""
    if isinstance(value, str):
        return quoted([value])
    if isinstance(value, Number | NoneType):
        return str(value)
    name = "array" if type(value).__name__ == "ndarray" else type(value).__name__
    return f"{'an' if name[0].lower() in 'aeiou' else 'a'} {name}"


def _is_instance(value: Any, kind: Any) -> bool:
    if kind is BinaryIO:
        return hasattr(value, "write")
    if kind is FittedClassifier:
        return hasattr(type(value), "predict_proba")
    if kind in (Collection, Sequence):
        return isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return isinstance(value, kind)
