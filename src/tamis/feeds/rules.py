"""Rules that block items or always show them, whatever the model's score."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from tamis.errors import TamisError, quoted
from tamis.feeds.title_words import spaced_tokens
from tamis.fetch.urls import host_of, parse_typed_url
from tamis.native.arrays import Int64s
from tamis.project.store import Project

NO_RULE = -1
_MAX_RULES = 2_000
_MAX_VALUE_LENGTH = 500
# Each kind of rule, with what its value is called and an example of one.
_KINDS = {
    "host": ("a host", "example.org"),
    "author": ("an author", "a name"),
    "words": ("a word or a phrase", "machine learning"),
    "regex": ("a regular expression", "crypto|blockchain"),
    "pattern": ("a pattern", "crypto|blockchain"),
}
# Brackets, pluses and full stops by themselves are more likely meant literally, so are not here.
_REGEX_SYNTAX = re.compile(r"[|\\^*]|\$$|\.[+?]|\][+?{]|\)\?|\w\?\w|\(\?")


@dataclass(frozen=True)
class Rule:
    """An `action` to take on the items whose host, author or title matches `value`."""

    id: int
    action: str
    kind: str
    value: str

    def __str__(self) -> str:
        return f"{'always show' if self.action == 'show' else 'block'} {self.kind} {self.value}"

    @property
    def predicate(self) -> pl.Expr:
        """Whether an item matches. A host includes its subdomains.

        The title is searched for whole "words", for a "regex", or for a "pattern", which is a part
        of a word too, and also a regular expression if it looks like one. All ignore letter case.
        """
        if self.kind == "host":
            return ("." + pl.col("host")).str.ends_with("." + self.value)
        if self.kind == "author":
            return pl.col("author").str.to_lowercase() == self.value.lower()
        if self.kind == "words":
            return pl.col("tokens").str.contains(_tokenise_phrase(self.value), literal=True)
        if self.kind == "regex":
            return pl.col("title").str.contains(f"(?i){self.value}")
        # A pattern always matches literally too, so that "C++" and "[video]" need no escaping.
        literal = pl.col("title").str.to_lowercase().str.contains(self.value.lower(), literal=True)
        if _REGEX_SYNTAX.search(self.value):
            return literal | pl.col("title").str.contains(f"(?i){self.value}")
        return literal


def read_rules(project: Project) -> list[Rule]:
    """Return the project's rules, oldest first."""
    return [Rule(*row) for row in project.database.execute("SELECT * FROM rules ORDER BY id")]


def parse_rule(action: str, kind: str, value: str) -> Rule:
    """Return the rule for what a user typed, with the id 0, or say why it cannot be one."""
    assert action in ("block", "show")
    noun, example = _KINDS[kind]
    cleaned = " ".join(value.split())
    if kind == "host":
        cleaned = _parse_host(cleaned)
    is_usable = 0 < len(cleaned) <= _MAX_VALUE_LENGTH and cleaned.isprintable()
    if not is_usable or (kind == "words" and _tokenise_phrase(cleaned).isspace()):
        raise TamisError(f"{quoted([value])} cannot be used as {noun}. Give one like {example}.")
    rule = Rule(0, action, kind, cleaned)
    _check_pattern(rule)
    return rule


def add_rule(project: Project, rule: Rule) -> None:
    """Add a rule, or set the action of an equal one. Call this inside a transaction."""
    if project.query_value("SELECT count(*) FROM rules") >= _MAX_RULES:
        raise TamisError(f"A project can have {_MAX_RULES:,} rules. Remove some first.")
    statement = (
        "INSERT INTO rules VALUES (NULL, ?, ?, ?) "
        "ON CONFLICT DO UPDATE SET action = excluded.action"
    )
    project.database.execute(statement, [rule.action, rule.kind, rule.value])


def remove_rule(project: Project, rule_id: int) -> None:
    """Remove a rule. Call this inside a transaction."""
    if not project.database.execute("DELETE FROM rules WHERE id = ?", [rule_id]).rowcount:
        raise TamisError(f"There is no rule {rule_id}. See their numbers with tamis feed rules.")


def find_matches(rules: list[Rule], items: pl.DataFrame) -> pl.DataFrame:
    """Return a boolean column for each rule, which says whether each item matches it."""
    if any(rule.kind == "words" for rule in rules):
        items = items.with_columns(tokens=spaced_tokens(pl.col("title")))
    return items.select(rule.predicate.alias(str(index)) for index, rule in enumerate(rules))


def match_rules(rules: list[Rule], items: pl.DataFrame) -> Int64s:
    """Return for each item the index of the rule that applies to it, or `NO_RULE`.

    If an item matches both a show rule and a block rule, it is shown. Otherwise the oldest applies.
    """
    rule_indices = np.full(items.height, NO_RULE)
    matches = find_matches(rules, items)
    # Rules are applied from the lowest precedence up, so that each overwrites the weaker ones.
    for index in sorted(range(len(rules)), key=lambda i: (rules[i].action == "show", -i)):
        rule_indices[matches[str(index)].to_numpy()] = index
    return rule_indices


@lru_cache(_MAX_RULES)
def _tokenise_phrase(phrase: str) -> str:
    return str(pl.select(spaced_tokens(pl.lit(phrase))).item())


def _parse_host(value: str) -> str:
    """Return the host in a URL or a domain, or a top-level domain such as ".ru", or else ""."""
    host = host_of(parse_typed_url(value.lstrip("*.")))
    if not host and value.lstrip(".").isalnum():
        host = value.lower()
    return host.lstrip(".")


def _check_pattern(rule: Rule) -> None:
    """Refuse an invalid regular expression, or one that matches even an empty title."""
    empty_item = pl.DataFrame(dict.fromkeys(("host", "author", "title"), ""))
    try:
        matches_everything = find_matches([rule], empty_item).item()
    except pl.exceptions.PolarsError:
        raise TamisError(
            f"The pattern {quoted([rule.value])} is not a regular expression that tamis supports. "
            "Close its brackets, and leave out look-arounds."
        ) from None
    if matches_everything:
        raise TamisError(f"The pattern {quoted([rule.value])} matches every title. Narrow it.")
