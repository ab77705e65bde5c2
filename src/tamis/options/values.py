"""The settings of a model by name: how each is typed, and what it may be.

The command builds its options from these tables, so nothing here imports a library.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tamis.errors import TamisError, quoted

Columns = str | Sequence[str] | None
Parser = Callable[[Any], Any]
"""Takes a value or its spelling. Raises `ValueError` with what a value must be."""


@dataclass(frozen=True)
class Option:
    metavar: str
    parse: Parser
    help: str


def whole(least: int, most: float = math.inf) -> Callable[[Any], int]:
    def parse(given: Any) -> int:
        text = str(given).strip().removesuffix(".0")
        if not (text.isdecimal() and least <= int(text) <= most):
            raise ValueError(f"a whole number from {least} {_up_to(most)}")
        return int(text)

    return parse


def number(least: float, most: float) -> Callable[[Any], float]:
    def parse(given: Any) -> float:
        try:
            value = math.nan if isinstance(given, bool) else float(given)
        except (TypeError, ValueError):
            value = math.nan
        if not least <= value <= most:
            raise ValueError(f"a number from {least:g} to {most:g}")
        return value

    return parse


def one_of(*names: str, **aliases: Any) -> Parser:
    def parse(given: Any) -> Any:
        known = {name: name for name in names} | aliases
        if (key := re.sub("[-_ ]", "", str(given).lower())) not in known:
            raise ValueError(f"one of {', '.join(names or aliases)}")
        return known[key]

    return parse


def size(least: int) -> Parser:
    """Bytes, from a number or from text such as 2MB or 1.5GiB."""

    def parse(given: Any) -> int:
        found = re.fullmatch(r"(\d+\.?\d*) *(?:([kmgt])(i?))?b?", str(given).strip().lower())
        unit = (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ") if found else 0
        if not found or not least <= float(found[1]) * unit < 2**62:
            example = "4GB" if least > 10**6 else "2MB"
            raise ValueError(f"a size such as {example}, of at least {least / 1e6:g} MB")
        return int(float(found[1]) * unit)

    return parse


def _up_to(most: float) -> str:
    return "up" if most >= 2**62 else f"to {most:,}"


def switch(value: Any) -> bool:
    """Parse a boolean, 1 or 0, or a word such as "on" or "no"."""
    text = str(value).strip().lower()
    if text in ("on", "true", "yes", "1"):
        return True
    if text in ("off", "false", "no", "0", "none"):
        return False
    raise ValueError("on or off")


def _lengths(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    if given.lower() in ("0", "none", "off"):
        return 0
    if not (sizes := re.fullmatch(r"(\d+)(?:[-,](\d+))?", given)):
        raise ValueError("a range of lengths such as 2-5")
    return int(sizes[1]), int(sizes[2] or sizes[1])


def name_or_none(given: Any) -> Any:
    return None if str(given).lower() in ("none", "off") else given


def lower_case(value: Any) -> str:
    return str(value).lower()


def _share(given: Any) -> float:
    return 0.1 if given is True else 0.0 if given is False else float(number(0, 0.5)(given))


def threshold(given: Any) -> Any:
    """A probability, None, or how to find one: "auto", "f1", "recall=0.9" or "precision=0.9"."""
    text = str(given).lower().replace(" ", "")
    if text in ("none", "auto", "f1"):
        return None if text == "none" else text
    goal = re.fullmatch(r"(recall|precision)[=:](.*)", text)
    try:
        return f"{goal[1]}={number(0.001, 1)(goal[2]):g}" if goal else number(0, 1)(given)
    except ValueError:
        raise ValueError("a probability, f1, recall=0.9, precision=0.9, auto or none") from None


FEATURES = {
    "ngrams": Option("N", whole(1), "the longest run of words; default 2"),
    "char_ngrams": Option("A-B", _lengths, "such as 2-5, or 0 for none"),
    "values": Option(
        "KIND", one_of("tfidf", "count", "binary"), "tfidf (default), count or binary"
    ),
    "keep_case": Option("", switch, "tell upper from lower case"),
    "stem": Option("LANGUAGE", name_or_none, "cut words to their stems, such as english"),
    "stop_words": Option("FILE", name_or_none, "a file of words to ignore, or a language"),
    "min_rows": Option("N", whole(1), "ignore terms found in fewer rows"),
    "edges": Option("", switch, "use a text's first and last characters; default: if short"),
}

REWRITING = {
    "resolve_pronouns": Option("", switch, "put names in place of English pronouns"),
    "augment": Option("N", whole(0, 20), "add N copies of each row, with synonyms swapped in"),
    "wordnet": Option("FOLDER", str, "where WordNet's files are; by default found or downloaded"),
}

LEARNING = {
    "l2": Option("X", number(0, 1e6), "the weight of the L2 penalty"),
    "l1": Option("X", number(0, 1e6), "the weight of the L1 penalty"),
    "optimizer": Option(
        "NAME",
        one_of("sgd", "minibatch", "gd", "lbfgs", batch="gd", fullbatch="gd", stochastic="sgd"),
        "sgd (the default), minibatch, gd (full batch) or lbfgs",
    ),
    "learning_rate": Option("X", number(1e-12, 1e30), "the size of the first step"),
    "batch_size": Option("N", whole(1), "rows to a step"),
    "epochs": Option("N", whole(1, 100_000), "the most passes over the rows"),
    "shuffle": Option("", switch, "shuffle the rows for each pass; on by default"),
    "early_stopping": Option("SHARE", _share, "stop early on this share of the rows, such as 0.1"),
    "smoothing": Option("X", number(1e-9, 1e6), "what naive Bayes adds to every count"),
    "dimensions": Option("N", whole(1, 2_000), "the size of the SVD"),
    "kernel": Option("NAME", one_of("linear", "rbf", "poly"), "linear (default), rbf or poly"),
    "trees": Option("N", whole(1, 10_000), "the trees of a forest, or rounds of boosting"),
    "depth": Option("N", whole(1, 10_000), "the most tests from a tree's root to a leaf"),
    "resample": Option(
        "HOW", one_of("over", "under", "smote", none=None), "even out classes: over, under or smote"
    ),
}

_PARSERS: dict[str, Parser] = {
    **{name: option.parse for name, option in (FEATURES | REWRITING | LEARNING).items()},
    "learner": name_or_none,
    "preset": str,
    "class_weight": name_or_none,
    "threshold": threshold,
    "seed": whole(0),
}


def setting_named(name: str, *others: str) -> str:
    """The name of a setting that can be varied, as Python spells it."""
    key, known = str(name).strip().lower().lstrip("-").replace("-", "_"), [*others, *_PARSERS]
    if key not in known:
        raise no_such_setting(name, known)
    return key


def no_such_setting(name: str, known: list[str]) -> TamisError:
    from difflib import get_close_matches

    close = get_close_matches(str(name), known, 1)
    advice = f'Did you mean "{close[0]}"?' if close else f"Choose from {', '.join(known)}."
    return TamisError(f"There is no setting {quoted([name])}. {advice}")


def parsed(name: str, given: Any, parse: Parser | None = None) -> Any:
    """A setting's value, from itself or from its spelling. None stands for the default."""
    try:
        return None if given is None else (parse or _PARSERS[name])(given)
    except ValueError as error:
        raise TamisError(f"{name} is {quoted([given])}. Give {error}.") from None


def format_value(value: Any) -> str:
    """A value as it would be typed."""
    if value is None or isinstance(value, bool):
        return {None: "none", True: "on", False: "off"}[value]
    if isinstance(value, tuple):
        return "-".join(map(str, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def as_values(given: Any) -> list[Any]:
    """The items of a sequence, or of text such as "1,10,50"."""
    if isinstance(given, str):
        return [part.strip() for part in given.split(",") if part.strip()]
    return list(given) if hasattr(given, "__iter__") else [given]


def listed(names: Columns) -> list[str]:
    """One name, several or none, as a list."""
    if names is None:
        return []
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return list(map(str, names)) if several else [str(names)]
