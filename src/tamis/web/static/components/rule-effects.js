// Sentences about what a feed rule does, from the server's preview of it.

import { counted, number } from "../dom.js";

const quote = (rules) => rules.map((rule) => `“${rule}”`).join(", ");

// Says which other rules still show some of what this one blocks. It is "" if none does.
export function describeOverride({ overriding, overridden }) {
  if (overriding.length === 0) return "";
  const rules = overriding.length === 1 ? `Your rule ${quote(overriding)} comes` : `Your rules ${quote(overriding)} come`;
  return `${rules} first, so ${number(overridden)} of the unread items that match will still show.`;
}

// Says what a rule that was just added does, after the sentence `opening`.
export function describeAddedRule(opening, action, effects) {
  const replaced = effects.replaced.length > 0 && `It replaces your rule ${quote(effects.replaced)}.`;
  const effect = `It ${action === "block" ? "hides" : "shows"} ${counted(effects.total, "unread item")}.`;
  return [opening, effect, replaced, describeOverride(effects)].filter(Boolean).join(" ");
}
