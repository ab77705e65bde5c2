// Classes, the goal, and more documents.

import { card, choice, dialog, field, fill, form, h, select, toast } from "./dom.js";
import { downloads } from "./progress.js";
import { ask, className, saved, state } from "./server.js";
import { queueSettings } from "./sources.js";
import { goals, uploader } from "./upload.js";

const SHARES = [
  ["recall", "Target recall, %", 50, 100, "Find says when this share of the relevant documents is in hand."],
  ["confidence", "Confidence, %", 60, 99.9, "How sure it must be of that."],
  ["random_share", "Drawn at random, %", 0, 100, "Only these show how good the model is."],
  ["overlap", "Labelled by two people, %", 0, 100, "These measure agreement."],
];
const MOST_EDITED = 30;

export function applyTheme() {
  document.documentElement.dataset.theme = saved.get("theme");
}

export function settingsPage(page) {
  const again = (text) => {
    toast(text);
    settingsPage(page);
  };
  const theme = (event) => {
    saved.set("theme", event.target.value);
    applyTheme();
  };
  const themes = [["", "As the system"], ["light", "Light"], ["dark", "Dark"]];
  fill(page, h(".narrow", h("h1", "Settings"),
    state.settings.goal === "follow" ? [card("Queue", queueSettings(again)), downloads()] : [
      card("Classes", classes(again)),
      card("What comes next", choosing(again)),
      state.settings.feed_import && card("Queue", queueSettings(again)),
    ],
    card("Add documents", uploader(async (notes) => {
      await dialog("Imported", notes.map((note) => h("p", note)));
      location.hash = "#/";
    })),
    card("This browser", field("Colours", select({ onchange: theme }, themes, saved.get("theme"))))));
}

function classes(again) {
  const pairs = state.classes.map((one) => [String(one.id), one.name]);
  const name = (label) => h("input", { name: "name", "aria-label": label, placeholder: label, required: true, maxlength: 200 });
  const change = async (body, text) => again(await ask("classes", body) && text);
  const add = (data) => change({ name: data.get("name") }, "Added the class.");
  const rename = (data) => change({ id: Number(data.get("id")), name: data.get("name") }, "Renamed the class.");

  async function merge(data) {
    const [id, into] = ["id", "into"].map((part) => Number(data.get(part)));
    const warning = h("p", `Everything labelled “${className(id)}” becomes “${className(into)}”. This cannot be undone.`);
    if (id === into || await dialog("Merge classes", warning, "Merge")) await change({ id, into }, "Merged the classes.");
  }

  return [
    h("p", pairs.slice(0, MOST_EDITED).map(([, text]) => h("span.chip", text)), pairs.length > MOST_EDITED && `and ${pairs.length - MOST_EDITED} more`),
    form(add, h(".row", name("A new class"), h("button", "Add"))),
    pairs.length > 0 && form(rename, h(".row", select({ name: "id", "aria-label": "Class to rename" }, pairs), "to", name("Its new name"), h("button", "Rename"))),
    pairs.length > 1 && form(merge, h(".row", select({ name: "id", "aria-label": "Class to merge" }, pairs, pairs[1][0]), "into",
      select({ name: "into", "aria-label": "Class to merge it into" }, pairs), h("button", "Merge"))),
  ];
}

function choosing(again) {
  const { settings } = state;
  const shown = (name) => String(Number((100 * settings[name]).toFixed(4)));
  const names = state.classes.map((one) => [one.name, one.name]);

  async function save(data) {
    const changes = { goal: data.get("goal"), description: data.get("description"), multi_label: data.has("multi_label") };
    if (data.has("semantic") !== (settings.preset === "semantic")) changes.preset = data.has("semantic") ? "semantic" : "balanced";
    // A share that was left alone keeps following the goal.
    for (const [name] of SHARES) if (data.get(name) !== shown(name)) changes[name] = `${data.get(name)}%`;
    await ask("settings", { positive: changes.goal === "find" ? data.get("positive") : null, settings: changes });
    again("Saved the settings.");
  }

  return form(save, goals(settings.goal),
    names.length > 0 && field("The class to find", select({ name: "positive" }, names, className(settings.positive))),
    field("What you are looking for", h("textarea", { name: "description", rows: 2, maxlength: 10000 }, settings.description), "It orders the pile until labels take over."),
    h(".pairs", SHARES.map(([name, title, min, max, hint]) =>
      field(title, h("input", { name, type: "number", min, max, step: "any", required: true, value: shown(name) }), hint))),
    choice({ type: "checkbox", name: "multi_label", checked: settings.multi_label }, "A document can have several classes"),
    choice({ type: "checkbox", name: "semantic", checked: settings.preset === "semantic" }, "Read for meaning, not only for words",
      "It learns from fewer labels. It downloads 23 MB, and reads about a hundred abstracts a second."),
    h(".row", h("button.primary", "Save settings")));
}
