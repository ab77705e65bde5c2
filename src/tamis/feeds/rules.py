"""Rules that block items or always show them, whatever the model says."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from tamis.errors import TamisError, quoted
from tamis.fetch.urls import host_of, parse_typed_url
from tamis.native.arrays import Int64s
from tamis.project.store import Project

_MOST_RULES, _LONGEST_VALUE = 2_000, 500


@dataclass(frozen=True)
class Rule:
    id: int
    action: str
    kind: str
    value: str

    def __str__(self) -> str:
        return f"{'always show' if self.action == 'show' else 'block'} {self.kind} {self.value}"

    @property
    def test(self) -> pl.Expr:
        """A host takes in the hosts under it. A pattern is looked for in the title."""
        if self.kind == "host":
            return ("." + pl.col("host")).str.ends_with("." + self.value)
        if self.kind == "author":
            return pl.col("author").str.to_lowercase() == self.value.lower()
        # As plain text too, so that "C++" and "[video]" need no escaping.
        literal = pl.col("title").str.to_lowercase().str.contains(self.value.lower(), literal=True)
        return (
            literal | pl.col("title").str.contains(f"(?i){self.value}")
            if _is_regex(self.value)
            else literal
        )


def read_rules(project: Project) -> list[Rule]:
    return [Rule(*row) for row in project.database.execute("SELECT * FROM rules ORDER BY id")]


def add_rule(project: Project, action: str, kind: str, value: str) -> Rule:
    """Call this inside a transaction. Adding a rule twice adds it once."""
    assert action in ("block", "show") and kind in ("host", "author", "pattern")
    typed, value = value, " ".join(value.split())
    if kind == "host":
        value = (
            host_of(parse_typed_url(value.lstrip("*.")))
            or value.lower() * value.lstrip(".").isalnum()
        )
        value = value.lstrip(".")
    if not (0 < len(value) <= _LONGEST_VALUE and value.isprintable()):
        example = {"host": "example.org", "author": "a name", "pattern": "crypto|blockchain"}[kind]
        raise TamisError(f"{quoted([typed])} cannot be used as a {kind}. Give one like {example}.")
    if project.query_value("SELECT count(*) FROM rules") >= _MOST_RULES:
        raise TamisError(f"A project can have {_MOST_RULES:,} rules. Remove some first.")
    rule = Rule(0, action, kind, value)
    try:
        sample = pl.DataFrame(dict.fromkeys(("host", "author", "title"), ""))
        everything = sample.select(rule.test).item()
    except pl.exceptions.PolarsError:
        raise TamisError(
            f"The pattern {quoted([value])} is no regular expression that tamis takes. Close its "
            "brackets, and leave out look-arounds."
        ) from None
    if everything:
        raise TamisError(f"The pattern {quoted([value])} matches every title. Narrow it.")
    statement = (
        "INSERT INTO rules VALUES (NULL, ?, ?, ?) "
        "ON CONFLICT DO UPDATE SET action = excluded.action RETURNING *"
    )
    return Rule(*project.database.execute(statement, [action, kind, value]).fetchall()[0])


def remove_rule(project: Project, number: int) -> None:
    if not project.database.execute("DELETE FROM rules WHERE id = ?", [number]).rowcount:
        raise TamisError(f"There is no rule {number}. See their numbers with tamis feed rules.")


def match_rules(rules: list[Rule], items: pl.DataFrame) -> Int64s:
    """For each item, the place of the rule that decides it, or -1. To show outranks to block."""
    found = np.full(items.height, -1)
    tests = items.select(rule.test.alias(str(at)) for at, rule in enumerate(rules))
    for at in sorted(range(len(rules)), key=lambda at: (rules[at].action == "show", -at)):
        found[tests[str(at)].to_numpy()] = at
    return found


def _is_regex(pattern: str) -> bool:
    """Brackets, pluses and full stops by themselves are likelier meant as they stand."""
    return bool(re.search(r"[|\\^*]|\$$|\.[+?]|\][+?{]|\)\?|\w\?\w|\(\?", pattern))
