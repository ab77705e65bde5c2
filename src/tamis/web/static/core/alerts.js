// Warnings that stay on screen for as long as they are true.
//
// They float above the page. In its flow they would move the buttons under the reader's finger.

import { h } from "../dom.js";

const container = document.querySelector("#alerts");
const alerts = new Map();

// Shows the alert called `name`, or removes it if `text` is empty. `actions` maps the text of each
// button to its listener, and that of each link to its address.
export function showAlert(name, text, actions = {}) {
  const previous = alerts.get(name);
  // A screen reader would read an unchanged alert again if it were replaced.
  if ((previous?.text ?? "") === (text ?? "")) return;
  previous?.element.remove();
  alerts.delete(name);
  if (text) {
    const buttons = Object.entries(actions).map(([title, action]) =>
      (typeof action === "string" ? h("a", { href: action }, title) : h("button", { onclick: action }, title)));
    const element = h(".alert", { "data-name": name }, h("span", text), buttons);
    alerts.set(name, { text, element });
    container.append(element);
  }
  container.hidden = alerts.size === 0;
}

// Shows an alert that stays until the person dismisses it.
export function showNotice(name, text) {
  showAlert(name, text, { Dismiss: () => showAlert(name, null) });
}

// Removes every alert whose name starts with `prefix`, except those named in `keep`.
export function removeAlerts(prefix, keep) {
  for (const name of [...alerts.keys()]) {
    if (name.startsWith(prefix) && !keep.includes(name)) showAlert(name, null);
  }
}
