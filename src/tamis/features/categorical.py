"""Fields whose terms are listed rather than tokenised: categories, URLs and users' features."""

import math
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real

import numpy as np
import polars as pl

from tamis.errors import TamisError
from tamis.features import strings
from tamis.features.documents import Texts
from tamis.features.settings import FeatureSettings, FieldKind, Function
from tamis.features.tokens import Tokens
from tamis.native.arrays import offsets_from_lengths

_URL = (
    r"^(?:[a-z][a-z0-9+.-]*://|//)?(?:[^/?#@]*@)?(?:www\.)?(?<host>[^/?#:]*)[^/?#]*(?<path>[^?#]*)"
)
_MOST_DOMAIN_PARTS = 3
# A number becomes one term for each of these that it reaches.
_STEPS = [2.0**power for power in range(-4, 21)]


def tokens_of(texts: Texts, kind: FieldKind, settings: FeatureSettings) -> Tokens:
    column = strings.to_series(texts)
    if kind == "custom":
        parts = [_matches(column, name, regex) for name, regex in settings.patterns.items()]
        parts += [_results(column, name, call) for name, call in settings.functions.items()]
    else:
        value = pl.lit(column).str.normalize("NFKC").str.strip_chars()
        if kind == "url" or not settings.keep_case:
            value = value.str.to_lowercase()
        parts = _url_parts(value) if kind == "url" else [value.replace("", None)]
    lists = pl.select(pl.concat_list(parts).list.drop_nulls()).to_series()
    rows = offsets_from_lengths(lists.list.len().to_numpy())
    return Tokens(strings.from_series(" " + lists.explode().drop_nulls()), rows[:-1], rows[1:])


def _url_parts(url: pl.Expr) -> list[pl.Expr]:
    """The host, the domains above it and the words of the path."""
    parts = url.str.extract_groups(_URL)
    host = parts.struct.field("host").replace("", None)
    domains = [
        "domain:" + host.str.extract(rf"(?:^|\.)((?:[^.]+\.){{{dots}}}[^.]+)$")
        for dots in range(_MOST_DOMAIN_PARTS)
    ]
    path = parts.struct.field("path").str.replace_all("%20", " ", literal=True)
    words = path.str.extract_all(r"[\p{L}\p{M}\p{N}]+").list.eval("path:" + pl.element())
    return ["host:" + host, *domains, words]


def _matches(column: pl.Series, name: str, regex: str) -> pl.Expr:
    try:
        counts = column.str.count_matches(regex)
    except pl.exceptions.PolarsError as error:
        cause = [line for line in str(error).splitlines() if line.startswith("error: ")]
        raise TamisError(
            f'The regular expression of feature "{name}" cannot be used'
            f"{''.join(': ' + line.removeprefix('error: ') for line in cause[:1])}. "
            "Correct it, or use a Python function."
        ) from None
    distinct, places = np.unique(counts.to_numpy(), return_inverse=True)
    terms = [
        [name, *(f"{name}>={s:.0f}" for s in _STEPS if 1 < s <= n)] if n else [] for n in distinct
    ]
    return pl.lit(pl.Series(terms, dtype=pl.List(pl.String)).gather(places))


def _results(column: pl.Series, name: str, function: Function) -> pl.Expr:
    terms = [list(_described(name, function(text))) for text in column.to_list()]
    return pl.lit(pl.Series(terms, dtype=pl.List(pl.String)))


def _described(name: str, value: object) -> Iterator[str]:
    """Terms for whatever a feature function returned."""
    if value is None or isinstance(value, bool | np.bool_):
        if value:
            yield name
    elif isinstance(value, Real):
        size = float(value)
        sign, side = ("-", "<=") if size < 0 else ("", ">=")
        yield from (f"{name}{side}{sign}{step:.7g}" for step in _STEPS if step <= math.fabs(size))
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _described(f"{name}.{key}", inner)
    elif isinstance(value, Iterable) and not isinstance(value, str):
        yield from (f"{name}={item}" for item in sorted(map(str, value)))
    else:
        yield f"{name}={value}"
