// The Rules page: hosts, authors and titles that are always hidden or always shown.

import { externalLink } from "../components/external-link.js";
import { live } from "../core/live.js";
import { write } from "../core/outbox.js";
import { card, counted, fill, form, h, number, select, table } from "../dom.js";

const ACTIONS = [["block", "Block"], ["show", "Always show"]];
const KINDS = [["host", "the host"], ["author", "the author"], ["pattern", "titles with"]];

export function rulesPage(page) {
  const ruleList = h("");
  const hiddenItems = h("");
  const content = h("", card("Rules come before the model", newRuleForm(), ruleList), hiddenItems);
  fill(page, h(".narrow", h("h1", "Rules"), content));
  live(content, "feed/rules", (answer) => {
    const rows = answer.rules.map((rule) => [rule.text, number(rule.items), removeButton(rule)]);
    fill(ruleList, rows.length > 0 && table(["rule", "unread items", h("span.unseen", "Remove")], rows));
    fill(hiddenItems, answer.total > 0 && hiddenItemsCard(answer));
  });
}

function newRuleForm() {
  const valueBox = h("input", { name: "value", required: true, maxlength: 500, "aria-label": "Which" });
  async function add(data) {
    await write("feed/rules", Object.fromEntries(data), { description: "a new rule" });
    valueBox.value = "";
  }
  return form(add, h(".row",
    select({ name: "action", "aria-label": "What to do" }, ACTIONS),
    select({ name: "kind", "aria-label": "By what" }, KINDS),
    valueBox,
    h("button.primary", "Add")));
}

function removeButton(rule) {
  const onclick = () => write("feed/rules/remove", { id: rule.id }, { description: "the removal of a rule" });
  return h("button", { "aria-label": `Remove ${rule.text}`, onclick }, "Remove");
}

function hiddenItemsCard({ rules, hidden, total }) {
  const ruleTexts = new Map(rules.map((rule) => [rule.id, rule.text]));
  return card(`${counted(total, "unread item")} hidden`,
    total > hidden.length && h("p.soft", `These are the newest ${hidden.length}.`),
    hidden.map((item) =>
      h("p", { dir: "auto" }, externalLink(item.url, item.title), " ", h("span.soft", ruleTexts.get(item.rule)))));
}
