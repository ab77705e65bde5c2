// The definitions and examples of the classes, below the document that is being labelled.

import { read } from "../core/api.js";
import { liveState } from "../core/live.js";
import { getPreference, setPreference } from "../core/preferences.js";
import { state } from "../core/state.js";
import { fill, h, key } from "../dom.js";
import { withLineBreaks } from "./picker.js";

const MAX_ENTRIES = 10;

// Entries change only with the project's revision, so labelling seldom has to ask for any.
let cache = { scope: null, entries: new Map(), requested: new Set() };
let redrawPanel = () => {};

// Returns the panel's `element`, the `button` and `keys` that hide it, and `show(ids, pointedId)`,
// which lists the first of those classes and brings the one that is pointed at into view.
export function codebookPanel() {
  const list = h("dl");
  const element = h("section.codebook-panel", { "aria-label": "Codebook", tabindex: 0 }, list);
  const button = h("button.codebook-toggle", { onclick: toggle, "aria-keyshortcuts": "D" }, key("D"), "Codebook");
  let shownIds = [];
  let pointed;
  let drawn;

  function toggle() {
    if (state.has_codebook) setPreference("hide-codebook", element.hidden ? "" : "on");
    draw();
  }

  function show(ids, pointedId) {
    shownIds = ids.slice(0, MAX_ENTRIES);
    pointed = pointedId;
    if (pointed !== undefined && !shownIds.includes(pointed)) shownIds.unshift(pointed);
    draw();
  }

  function draw() {
    button.hidden = !state.has_codebook;
    element.hidden = button.hidden || Boolean(getPreference("hide-codebook"));
    button.ariaPressed = String(!element.hidden);
    if (element.hidden) return;
    const entries = getEntries(shownIds).filter((entry) => entry.description || entry.examples.length > 0);
    const content = JSON.stringify([entries, pointed]);
    if (content === drawn) return;
    drawn = content;
    fill(list, entries.map((entry) =>
      h(entry.id === pointed ? ".pointed" : "", h("dt", withLineBreaks(entryHeading(entry))), h("dd", entryBody(entry)))));
    element.scrollTop = list.querySelector(".pointed")?.offsetTop ?? 0;
  }

  redrawPanel = draw;
  liveState(element, draw);
  return { element, button, keys: { d: toggle }, show };
}

export function entryHeading({ label, name }) {
  return name ? `${label} ${name}` : label;
}

export function entryBody({ description, examples }) {
  return [
    description && h("p.definition", description),
    examples.length > 0 && h("ul.examples", { "aria-label": "Examples" }, examples.map((example) => h("li", example))),
  ];
}

// Returns the entries that have been fetched, and asks for the others.
function getEntries(ids) {
  const scope = `${state.projectId} ${state.revision}`;
  if (cache.scope !== scope) cache = { scope, entries: new Map(), requested: new Set() };
  const missing = ids.filter((id) => !cache.requested.has(id));
  if (missing.length > 0) fetchEntries(cache, missing);
  return ids.flatMap((id) => cache.entries.get(id) ?? []);
}

async function fetchEntries({ entries, requested }, ids) {
  for (const id of ids) requested.add(id);
  const answer = await read(`codebook?${new URLSearchParams(ids.map((id) => ["ids", id]))}`);
  for (const entry of answer.entries) entries.set(entry.id, entry);
  redrawPanel();
}
