"""What a project's rules do to its unread items."""

from typing import Any

import polars as pl

from tamis.feeds.rules import Rule, match_rules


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
