// The model's guess for a document, and the words behind it. Both are hidden until the person asks.

import { live } from "../core/live.js";
import { getPreference, setPreference } from "../core/preferences.js";
import { labelName, state } from "../core/state.js";
import { fill, h, key, percent } from "../dom.js";

// No model is ever certain, so a probability is never rounded to 0% or 100%.
const MIN_SHOWN_PROBABILITY = 0.001;

// Returns the element that shows the hints, the two buttons that toggle them, and the buttons' keys.
// `markWords` is called with the words to mark in the document.
export function modelHints(documentId, markWords) {
  const guess = h("p.notice");
  const legend = h("p.soft");
  const element = h(".hints", guess, legend);
  const keys = { w: () => toggle("words"), g: () => toggle("guess") };
  const buttons = {
    words: h("button", { onclick: keys.w, "aria-keyshortcuts": "W" }, key("W"), "Words"),
    guess: h("button", { onclick: keys.g, "aria-keyshortcuts": "G" }, key("G"), "Guess"),
  };
  let view = null;

  function toggle(name) {
    setPreference(name, getPreference(name) ? "" : "on");
    markWords([]);
    start();
  }

  function start() {
    for (const [name, button] of Object.entries(buttons)) button.ariaPressed = String(Boolean(getPreference(name)));
    guess.hidden = !getPreference("guess");
    legend.hidden = !getPreference("words");
    element.hidden = guess.hidden && legend.hidden;
    view?.stop();
    if (element.hidden) return;
    render({});
    view = live(element, `documents/${documentId}/guess`, render);
  }

  function render({ guesses, words, reason, closest = [] }) {
    const heading = guesses ? "Close in the codebook, with no labels yet" : "Closest in the codebook";
    const suggestion = closest.length > 0 ? `${heading}: ${closest.map(withTitle).join(" · ")}` : null;
    if (guesses) fill(guess, guesses.map(describeGuess).join(" · "), suggestion && [h("br"), suggestion]);
    else fill(guess, suggestion ?? reason ?? "The model is thinking…");
    fill(legend, reason ?? describeMarks());
    if (words && !legend.hidden) markWords(words);
  }

  start();
  return { element, buttons: Object.values(buttons), keys };
}

function describeGuess([name, probability]) {
  const shown = Math.min(Math.max(probability, MIN_SHOWN_PROBABILITY), 1 - MIN_SHOWN_PROBABILITY);
  return `${withTitle(name)} ${percent(shown)}`;
}

// A code means little without the name that the codebook gives it.
function withTitle(name) {
  const title = state.classes.find((entry) => entry.name === name)?.title;
  return title ? `${name} (${title})` : name;
}

function describeMarks() {
  const subject = state.settings.goal === "find" ? labelName([state.settings.positive]) : "its guess";
  return ["The model reads words as ", h("mark.for", "for"), " or ", h("mark.against", "against"), ` ${subject}.`];
}
