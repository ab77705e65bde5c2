"""Changing the rules as an action of the history. Undo restores the rows of `RULE_TABLES`."""

from collections.abc import Sequence

from tamis.feeds.rules import Rule, add_rule, read_rules, remove_rule
from tamis.project.actions import Outcome
from tamis.project.store import Project

RULE_TABLES = ("rules",)


def change_rules(project: Project, add: Sequence[Rule] = (), remove: Sequence[int] = ()) -> Outcome:
    """Remove the rules with these ids, and add others.

    The answer's "replaced" has the rules that gave way to their opposites, as text.
    """
    before = read_rules(project)
    for rule_id in remove:
        remove_rule(project, rule_id)
    for rule in add:
        add_rule(project, rule)
    after = read_rules(project)
    unchanged = set(before) & set(after)
    added = [rule for rule in after if rule not in unchanged]
    removed = [rule for rule in before if rule.id in remove]
    replaced = [rule for rule in before if rule not in unchanged and rule.id not in remove]
    answer = {"replaced": list(map(str, replaced))}
    changes = [f"adding the rule “{rule}”" for rule in added]
    changes += [f"removing the rule “{rule}”" for rule in removed]
    if not changes:
        return Outcome(answer=answer)
    description = changes[0] if len(changes) == 1 else f"changing {len(changes):,} rules"
    return Outcome("rules", description, answer=answer)


def mute_host(project: Project, rule: Rule) -> Outcome:
    """Add a rule that blocks a host, as the queue's Mute does."""
    outcome = change_rules(project, [rule])
    if not outcome.description:
        return outcome
    return Outcome("mute", f"muting {rule.value}", answer=outcome.answer)
