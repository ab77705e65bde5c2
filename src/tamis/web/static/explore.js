// The pile's clusters on a map, and what to do with those that are ticked.

import { card, choice, counted, fill, form, h, select, toast } from "./dom.js";
import { drawMap } from "./map.js";
import { ask, follow, state } from "./server.js";

export async function explorePage(page, query) {
  const meaning = query.has("meaning") ? query.get("meaning") === "true" : state.settings.preset === "semantic";
  const [atlas, notes, standing] = [h("", h("p.soft", { role: "status" }, "Reading the pile…")), h(""), h("")];
  let [survey, ticked] = ["", new Set()];

  async function decide(path, clusters, label, said) {
    await ask(`explore/${path}`, { map_id: survey, clusters: [...clusters], label });
    toast(said);
    describe();
  }
  const withTicked = (act) => (...given) => (ticked.size ? act(...given) : toast("Tick some clusters first.", true));

  function describe() {
    const undo = (path, text) => h("button", { onclick: () => decide(path, [], null, "Done.") }, text);
    fill(standing,
      state.favoured > 0 && h(".row", h("span.chip", `${counted(state.favoured, "document")} come first`), h("a", { href: "#/label" }, "Label them"), undo("first", "Treat all alike")),
      state.provisional > 0 && h(".row", h("span.chip", counted(state.provisional, "provisional label")), undo("provisional", "Take them all back")));
  }

  const again = (data) => {
    location.hash = `#/explore?${new URLSearchParams({ meaning: data.has("meaning"), ...(data.get("clusters") && { clusters: data.get("clusters") }) })}`;
  };
  const provide = withTicked((data) => decide("provisional", ticked, Number(data.get("label")), "Gave the provisional labels."));
  fill(page, h("h1", "Explore"),
    form(again, h(".row", h("input", { name: "clusters", type: "number", min: 1, max: 1000, value: query.get("clusters"), "aria-label": "Number of clusters", placeholder: "Clusters: automatic" }),
      choice({ type: "checkbox", name: "meaning", checked: meaning }, "By meaning (downloads 23 MB for English, 480 MB for other languages)"), h("button", "Cluster again"))),
    atlas, notes,
    card("With the ticked clusters",
      h(".row", h("button.primary", { onclick: withTicked(() => decide("first", ticked, null, "They now come first.")) }, "Label these first")),
      state.classes.length > 0 && form(provide, h(".row", select({ name: "label", "aria-label": "Provisional label" }, state.classes.map((one) => [String(one.id), one.name])),
        h("button", "Give this label provisionally"))),
      h("p.soft", "Provisional labels train the model until somebody reads the document. No score counts them."), standing));
  describe();
  query.set("meaning", meaning);
  await follow(`explore?${query}`, page, (answer) => {
    survey = answer.map_id ?? "";
    fill(notes, ...(answer.notes ?? []).map((note) => h("p.soft", note)));
    if (answer.map) drawMap(atlas, answer.map, (chosen) => { ticked = chosen; });
    else fill(atlas, h("p.soft", { role: "status" }, answer.reason ?? `${answer.status}…`));
  });
}
