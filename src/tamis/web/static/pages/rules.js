// The Rules page: hosts, authors and titles that are always hidden or always shown.

import { externalLink } from "../components/external-link.js";
import { describeAddedRule, describeOverride } from "../components/rule-effects.js";
import { live } from "../core/live.js";
import { write } from "../core/outbox.js";
import { card, counted, fill, form, h, number, select, table, toast } from "../dom.js";

const ACTIONS = [["block", "Block"], ["show", "Always show"]];
const KINDS = [["host", "the host"], ["author", "the author"], ["words", "titles with"], ["regex", "titles matching a regex"]];
const HINTS = {
  host: "A host, such as example.org, includes its subdomains.",
  author: "The author's whole name, in any letter case.",
  words: "A whole word or a phrase, in any letter case: AI does not match Ukraine.",
  regex: "A regular expression, such as crypto|blockchain. It also matches inside words.",
};

export function rulesPage(page) {
  const content = h("");
  fill(page, h(".narrow", h("h1", "Rules"), card("Rules come before the model", newRuleForm()), content));
  live(content, "feed/rules", (answer) => {
    const rows = answer.rules.map((rule) => [rule.text, number(rule.items), removeButton(rule)]);
    fill(content,
      rows.length > 0 && card("Your rules", h(".rules", table(["rule", "unread items", h("span.unseen", "Remove")], rows))),
      answer.total > 0 && hiddenItemsCard(answer));
  });
}

function newRuleForm() {
  const valueBox = h("input", { name: "value", required: true, maxlength: 500, "aria-label": "Which", dir: "auto" });
  const hint = h("p.soft", HINTS.host);
  const preview = h(".rule-preview");
  const readFields = () => Object.fromEntries(new FormData(element));
  let view = null;

  function updatePreview() {
    hint.textContent = HINTS[readFields().kind];
    if (valueBox.value.trim()) {
      view?.refresh();
      const getPath = () => `feed/rules/preview?${new URLSearchParams(readFields())}`;
      view ??= live(preview, getPath, (effects) => fill(preview, describePreview(readFields().action, effects)));
    } else {
      view?.stop();
      view = null;
      fill(preview);
    }
  }

  async function add() {
    const fields = readFields();
    const effects = await write("feed/rules", fields, { description: "a new rule" });
    toast(describeAddedRule("Added the rule.", fields.action, effects));
    if (valueBox.value === fields.value) valueBox.value = "";
    updatePreview();
  }

  const element = form(add, { oninput: updatePreview },
    h(".row",
      select({ name: "action", "aria-label": "What to do" }, ACTIONS),
      select({ name: "kind", "aria-label": "By what" }, KINDS),
      valueBox,
      h("button.primary", "Add")),
    hint, preview);
  return element;
}

function describePreview(action, effects) {
  if (effects.reason) return h("p.bad", effects.reason);
  const isBlock = action === "block";
  const sentences = [
    `This rule would ${isBlock ? "hide" : "show"} ${counted(effects.total, "unread item")}.`,
    isBlock && effects.liked > 0 && `It also matches ${counted(effects.liked, "item")} that you liked.`,
    describeOverride(effects),
    effects.total > effects.items.length && `These are the newest ${effects.items.length}.`,
  ];
  return [
    h("p", { role: "status" }, sentences.filter(Boolean).join(" ")),
    h("ul", effects.items.map((item) => h("li", { dir: "auto" }, externalLink(item.url, item.title)))),
  ];
}

function removeButton(rule) {
  async function onclick() {
    await write("feed/rules/remove", { id: rule.id }, { description: "the removal of a rule" });
    toast(`Removed the rule “${rule.text}”. Press U to undo.`);
  }
  return h("button", { "aria-label": `Remove ${rule.text}`, onclick }, "Remove");
}

function hiddenItemsCard({ rules, hidden, total }) {
  const ruleTexts = new Map(rules.map((rule) => [rule.id, rule.text]));
  return card(`${counted(total, "unread item")} hidden`,
    total > hidden.length && h("p.soft", `These are the newest ${hidden.length}.`),
    hidden.map((item) =>
      h("p", { dir: "auto" }, externalLink(item.url, item.title), " ", h("span.soft", ruleTexts.get(item.rule)))));
}
