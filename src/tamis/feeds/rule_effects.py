"""What a project's rules do to its unread items."""

from typing import Any

import numpy as np
import polars as pl

from tamis.feeds.rules import NO_RULE, Rule, find_matches, match_rules
from tamis.native.arrays import Bools

_MAX_PREVIEWED = 10


def describe_rule_effects(
    rules: list[Rule], unread: pl.DataFrame
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Return each rule with the number of items that it decides, and the items that are hidden."""
    deciding_rule = match_rules(rules, unread)
    described = [
        vars(rule) | {"text": str(rule), "items": int((deciding_rule == index).sum())}
        for index, rule in enumerate(rules)
    ]
    blocking_ids = [rule.id if rule.action == "block" else None for rule in rules]
    # An item that matches no rule has the index -1, which picks the last None.
    blocked_by = pl.Series("rule", [*blocking_ids, None], pl.Int64).gather(deciding_rule)
    hidden = unread.select("title", "url", "author", blocked_by).drop_nulls("rule").reverse()
    return described, hidden.to_dicts()


def preview_rule(
    rule: Rule, rules: list[Rule], items: pl.DataFrame, is_unread: Bools, is_liked: Bools
) -> dict[str, Any]:
    """Return what a rule would do beside the stored `rules`.

    "total" counts the unread items that it would hide or show, and "items" has the newest of them.
    "liked" counts the liked items that it would have caught. "overriding" names the rules that
    show some of what it blocks, and "overridden" counts the unread items that they show.
    """
    is_match = find_matches([rule], items).to_series().to_numpy()
    # Only a show rule can outrank another rule, and the new rule replaces its own opposite.
    stronger = [
        other
        for other in rules
        if (rule.action, other.action) == ("block", "show")
        and (other.kind, other.value) != (rule.kind, rule.value)
    ]
    shown_by = match_rules(stronger, items)
    is_overridden = is_match & (shown_by != NO_RULE)
    is_decided = is_match & ~is_overridden
    decided = items.filter(is_decided & is_unread)
    return {
        "total": decided.height,
        "items": decided.select("title", "url").tail(_MAX_PREVIEWED).reverse().to_dicts(),
        "liked": int((is_decided & is_liked).sum()),
        "overriding": [str(stronger[index]) for index in np.unique(shown_by[is_overridden])],
        "overridden": int((is_overridden & is_unread).sum()),
    }
