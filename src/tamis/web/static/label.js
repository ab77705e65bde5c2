// The page on which people spend their time, and one document opened from a list.

import { counted, fill, h, key, meter, number } from "./dom.js";
import { lacksClasses } from "./picker.js";
import { read, showKeys, undo } from "./reader.js";
import { ask, state } from "./server.js";

export async function labelPage(page) {
  function show({ document: doc }) {
    if (doc) return read(page, doc, { done: show, above: notice(), below: standing() });
    page.keys = { u: () => undo(show), ArrowLeft: () => undo(show) };
    const others = state.documents - state.labelled - state.skipped - state.conflicts;
    fill(page, h(".narrow", h("section.card",
      h("h1", "Nothing is left to hand out"),
      h("p", `${number(state.labelled)} of ${counted(state.documents, "document")} have a label.`),
      others > 0 && h("p", `Other people have ${number(others)} open.`),
      h(".row",
        h("a.button.primary", { href: "#/progress" }, "See the results"),
        state.skipped > 0 && h("a.button", { href: "#/history?show=skipped" }, `Look at ${number(state.skipped)} skipped`),
        state.conflicts > 0 && h("a.button", { href: "#/team" }, `Settle ${counted(state.conflicts, "conflict")}`),
        h("button", { onclick: page.keys.u }, "Undo")))));
  }
  show(await ask("next", { revision: state.revision }));
}

export async function documentPage(page, query) {
  const doc = await ask(`documents/${Number(query.get("id"))}`);
  const back = () => (history.length > 1 ? history.back() : location.assign("#/"));
  const found = query.getAll("word").map((word) => [word]);
  const chosen = query.get("from") ?? "search";
  const above = h("button", { onclick: back }, key("Esc"), "Back");
  const below = chosen === "conflict" && h("p.soft", "Your label settles this conflict.");
  read(page, doc, { chosen, found, above, below, done: back, skip: back, keys: { Escape: back } });
}

function notice() {
  if (lacksClasses()) return h("p.notice", "Type the name of each class, and press Enter.");
  return state.reached && h("p.notice", "You have reached your target recall. ", h("a", { href: "#/progress" }, "You can stop."));
}

function standing() {
  const keys = (event) => {
    event.preventDefault();
    showKeys();
  };
  return h(".soft",
    meter(state.labelled / state.documents),
    h("p", `${number(state.labelled)} of ${number(state.documents)} labelled`),
    h("p.keyboard", `Labelling as ${state.person} · `, h("a", { href: "#/", onclick: keys }, "Keys")),
    state.favoured > 0 && h("p", `${number(state.favoured)} from `, h("a", { href: "#/explore" }, "ticked clusters"), " come first"),
    state.status && h("p", state.status));
}
