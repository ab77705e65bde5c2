// The Quality page of a reading queue: how well it ranks, and what its model has learnt.

import { live } from "../core/live.js";
import { card, figure, fill, h, meter, number, percent } from "../dom.js";

const FEATURE_TITLES = { word: "Words", host: "Hosts", author: "Submitters", source: "Sources" };
const SIDE_TITLES = { for: "For", against: "Against" };

export function qualityPage(page) {
  const content = h("");
  fill(page, h("h1", "Quality"), content);
  live(content, "feed/quality", ({ auc, caught, budget, liked, disliked, sentences, weights }) => fill(content,
    h("section.card",
      h(".figures",
        figure(auc === null ? "–" : auc.toFixed(2), "AUC, forward in time"),
        figure(caught === null ? "–" : percent(caught), `of what you like is in the top ${percent(budget)}`),
        figure(number(liked), "liked"),
        figure(number(disliked), "disliked")),
      sentences.map((sentence) => h("p", sentence))),
    h(".columns", Object.entries(weights).map(([kind, sides]) => weightsCard(kind, sides)))));
}

// `sides` has the terms with the largest weights `for` and `against`.
function weightsCard(kind, sides) {
  const maxWeight = Math.max(...Object.values(sides).flat().map((term) => Math.abs(term.weight)));
  const bar = (term) => h("", h("span", { dir: "auto" }, term.name), meter(Math.abs(term.weight) / maxWeight));
  return card(FEATURE_TITLES[kind] ?? kind, h(".sides", Object.entries(sides).map(([side, terms]) =>
    h(`.weights.${side}`, h("h3.soft", SIDE_TITLES[side]), terms.map(bar)))));
}
