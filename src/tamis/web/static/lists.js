// Search results and the history.

import { counted, fill, h, marked, select } from "./dom.js";
import { saying, when } from "./reader.js";
import { ask, follow, labelName, state } from "./server.js";

const SHOWN = [["mine", "Mine"], ["all", "Everyone's"], ["skipped", "Skipped"], ["notes", "With a note"]];
const CHOSEN = {
  random: "drawn at random", find: "ranked by the model", teach: "chosen to teach", overlap: "second opinion",
  search: "found by search", history: "changed later", review: "reviewed", conflict: "conflict settled",
  imported: "imported", given: "known in advance", earlier: "from before an import",
  queue: "in the queue", picked: "a random pick", cluster: "from a ticked cluster", revised: "changed in ASReview",
};

export function entry(one, from, footer, words = []) {
  const query = new URLSearchParams([["id", one.id], ["from", from], ...words.map((word) => ["word", word])]);
  const marks = words.map((word) => [word]);
  return h("li", h("a", { href: `#/document?${query}` },
    one.title && h("strong", { dir: "auto" }, marked(one.title, marks, true)),
    h("p", { dir: "auto" }, marked(one.text || (one.title ? "" : "(no text)"), marks, true)),
    h("p.soft", footer)));
}

const labelChip = (one) => (one.classes ? h("span.chip", labelName(one.classes)) : one.provisional && h("span.chip", `${one.provisional} (provisional)`));

// The arrow keys, or J and K, walk a list.
export function walking(page) {
  const step = (by) => () => {
    const links = [...page.querySelectorAll(".list a")];
    links[Math.max(links.indexOf(document.activeElement) + by, 0)]?.focus();
  };
  page.keys = { ArrowDown: step(1), j: step(1), ArrowUp: step(-1), k: step(-1), Escape: () => location.assign("#/") };
}

export async function searchPage(page, query) {
  const typed = query.get("q") ?? "";
  const { results, total, words, unindexed } = await ask(`search?${new URLSearchParams({ q: typed })}`);
  const stems = words.map((word) => word.replace(/(?<=\p{L}{4})(ing|ed|es|e|s)$/u, ""));
  fill(page, h(".narrow",
    h("h1", `${counted(total, "document")} for “${typed}”`),
    unindexed > 0 && h("p.notice", `${counted(unindexed, "new document")} cannot be searched yet. Reload in a few seconds.`),
    h("p.soft", total > results.length && `These are the best ${results.length}. `, "You can use \"a phrase\", this OR that, -without and begin*."),
    h("ul.list", results.map((one) => entry(one, "search", labelChip(one), stems)))));
  walking(page);
  page.querySelector(".list a")?.focus({ preventScroll: true });
}

export async function similarPage(page, query) {
  await follow(`documents/${Number(query.get("id"))}/similar`, page, ({ source, results, working, status, reason }) => {
    fill(page, h(".narrow", h("h1", "More like this"), h("p.notice", { dir: "auto" }, source.title || source.text),
      !results.length && h("p.soft", working ? `${status}…` : reason ?? "No other document is like it."),
      h("ul.list", results.map((one) => entry(one, "search", [labelChip(one), `likeness ${one.score.toFixed(2)}`])))));
    walking(page);
    page.querySelector(".list a")?.focus({ preventScroll: true });
  });
}

export async function historyPage(page, query) {
  const list = h("ul.list");
  const more = h("button", { onclick: load, hidden: true }, "Show more");
  const filter = (name) => (event) => {
    if (event.target.value) query.set(name, event.target.value);
    else query.delete(name);
    location.hash = `#/history?${query}`;
  };

  async function load() {
    const answer = await ask(`history?${query}&start=${list.children.length}`);
    list.append(...answer.results.map((one) => {
      const { person, time, chosen, note } = one.judgement;
      const footer = [h("span.chip", saying(one.judgement)), `${person}, ${when(time)} · ${CHOSEN[chosen]}`, note && ` · “${note}”`];
      return entry(one, "history", footer);
    }));
    more.hidden = !answer.more;
  }

  await load();
  const classes = [["", "Any class"], ...state.classes.map((one) => [String(one.id), one.name])];
  fill(page, h(".narrow", h("h1", "History"),
    h(".row",
      select({ "aria-label": "Whose", onchange: filter("show") }, SHOWN, query.get("show")),
      select({ "aria-label": "Class", onchange: filter("label") }, classes, query.get("label"))),
    list.children.length ? list : h("p.soft", "Nothing here yet."), more));
  walking(page);
}
