// The settings of the reading queue.

import { write } from "../core/outbox.js";
import { state } from "../core/state.js";
import { choice, field, form, h } from "../dom.js";

const MINUTES_IN_WEEK = 10080;

// `onSaved` is called with a message for the person.
export function queueSettingsForm(onSaved) {
  const { settings } = state;
  const isSemantic = settings.preset === "semantic";

  async function save(data) {
    const otherPreset = isSemantic ? "balanced" : settings.preset;
    const changes = {
      ...Object.fromEntries(data),
      pages: data.has("pages"),
      random_share: `${data.get("random_share")}%`,
      preset: data.has("preset") ? "semantic" : otherPreset,
    };
    await write("settings", { settings: changes }, { description: "the settings" });
    onSaved("Saved the settings.");
  }

  const numberBox = (name, value, max) => h("input", { name, type: "number", min: 0, max, step: "any", required: true, value });
  const randomPercent = Number((100 * settings.random_share).toFixed(4));
  return form(save,
    field("Your interests", h("textarea", { name: "description", rows: 2, maxlength: 10000 }, settings.description),
      "They order the queue until your marks take over."),
    h(".pairs",
      field("How much to show", h("input", { name: "top", required: true, value: settings.top }),
        "A share of the unread items, like 25%, or a count."),
      field("Random picks, %", numberBox("random_share", randomPercent, 100), "Only these show what the queue misses."),
      field("Fetch every, minutes", numberBox("fetch_every", settings.fetch_every, MINUTES_IN_WEEK),
        "While this app runs. 0 is never.")),
    choice({ type: "checkbox", name: "pages", checked: settings.pages }, "Fetch the linked pages",
      "The model then reads each article, and each site sees a visit."),
    choice({ type: "checkbox", name: "preset", checked: isSemantic }, "Read for meaning, not only for words",
      "It learns from fewer marks, and downloads 23 MB for English and 480 MB for other languages."),
    h(".row", h("button.primary", "Save settings")));
}
