// How well the queue ranks, and what its model has learnt.

import { card, figure, fill, h, meter, number, percent } from "./dom.js";
import { ask } from "./server.js";

const TITLES = { word: "Words", host: "Hosts", author: "Submitters", source: "Sources" };

export async function tastePage(page) {
  const { auc, caught, budget, liked, disliked, sentences, weights } = await ask("feed/quality");
  const kinds = Object.entries(weights);
  const side = (name, some, most) => h(`.weights.${name}`, h("h3.soft", name === "for" ? "For" : "Against"),
    some.map((one) => h("", h("span", { dir: "auto" }, one.name), meter(Math.abs(one.weight) / most))));
  fill(page, h("h1", "Quality"),
    h("section.card", h(".figures",
      figure(auc === null ? "–" : auc.toFixed(2), "AUC, forward in time"),
      figure(caught === null ? "–" : percent(caught), `of what you like is in the top ${percent(budget)}`),
      figure(number(liked), "liked"), figure(number(disliked), "disliked")),
    sentences.map((sentence) => h("p", sentence))),
    h(".columns", kinds.map(([kind, sides]) => {
      const most = Math.max(...Object.values(sides).flat().map((one) => Math.abs(one.weight)));
      return card(TITLES[kind] ?? kind, h(".sides", Object.entries(sides).map(([name, some]) => side(name, some, most))));
    })));
}
