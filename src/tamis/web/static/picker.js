// The class buttons: a digit for each of the first ten, and type-ahead for the rest.

import { fill, h, key, number, toast } from "./dom.js";
import { ask, state } from "./server.js";

const DIGITS = [..."1234567890"];
const MOST_SHOWN = 100;
const NO_MATCH = "No class has that name. To add it, press ↓ and then Enter.";
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[\s_.-]+/g, " ").toLowerCase().trim();

function matches(typed) {
  const wanted = folded(typed);
  const rank = (name) => (name === wanted ? 0 : name.startsWith(wanted) ? 1 : 2);
  const found = state.classes.filter((one) => wanted.split(" ").every((word) => folded(one.name).includes(word)));
  return wanted ? found.toSorted((a, b) => rank(folded(a.name)) - rank(folded(b.name))) : found;
}

// Whether the project has too few classes to label with, so that they are still being named.
export const lacksClasses = () => state.classes.length < (state.settings.multi_label ? 1 : 2);

// `give` is called with the ids of the classes that were chosen.
export function picker(given, give) {
  const several = state.settings.multi_label;
  const many = state.classes.length > DIGITS.length;
  const naming = lacksClasses();
  const chosen = new Set(given);
  const list = h(many ? ".classes.many" : ".classes", { role: "group", "aria-label": "Classes" });
  const input = h("input.class-box", {
    "aria-label": "Find or add a class", placeholder: "Find or add a class", maxlength: 200, autocomplete: "off",
    hidden: !many && state.classes.length > 1, oninput: () => { active = null; draw(); }, onkeydown,
  });
  const spoken = h("span.unseen", { role: "status" });
  // The place of the button that Enter presses: -1 for none, and null until `draw` has chosen.
  let active = null;

  function pick(id) {
    input.value = "";
    if (!several) return give([id]);
    if (!chosen.delete(id)) chosen.add(id);
    draw();
  }

  async function create() {
    const { id } = await ask("classes", { name: input.value });
    // The first classes are seldom meant for the first document, so nothing is labelled yet.
    if (!naming) return pick(id);
    input.value = "";
    draw();
  }

  function draw() {
    const typed = input.value.trim();
    const found = matches(typed).slice(0, MOST_SHOWN);
    const focused = list.contains(document.activeElement) && document.activeElement.dataset.id;
    const buttons = found.map((one) => {
      const digit = DIGITS[state.classes.indexOf(one)];
      const pressed = (several || given) && String(chosen.has(one.id));
      return h("button", { onclick: () => pick(one.id), "aria-pressed": pressed, "aria-keyshortcuts": digit, "data-id": one.id },
        digit && !typed && key(digit), h("span", one.name), h("span.soft", { "aria-hidden": "true" }, number(state.counts[one.id] ?? 0)));
    });
    const isNew = typed && !found.some((one) => folded(one.name) === folded(typed));
    // Enter alone adds a class only where the page asks for names, so that a slip makes none.
    if (naming && isNew) active ??= found.length;
    active ??= found.length ? 0 : -1;
    if (isNew) {
      const adds = active >= found.length;
      buttons.push(h("button", { onclick: create }, h("span", `Add “${typed}”`), (adds || !found.length) && key(adds ? "Enter" : "↓ Enter")));
    }
    active = Math.min(Math.max(active, found.length ? 0 : -1), buttons.length - 1);
    const current = typed ? buttons[active] : undefined;
    fill(list, buttons);
    fill(spoken, typed && (current?.firstChild.textContent ?? NO_MATCH));
    current?.classList.add("active");
    current?.scrollIntoView({ block: "nearest" });
    if (focused) list.querySelector(`[data-id="${focused}"]`)?.focus();
  }

  function onkeydown(event) {
    if (!input.value.trim() || event.isComposing) return;
    if (event.key === "Enter" && active < 0) toast(NO_MATCH);
    else if (event.key === "Enter") list.children[active].click();
    else if (event.key === "ArrowDown" || event.key === "ArrowUp") active += event.key === "ArrowDown" ? 1 : -1;
    else if (event.key === "Escape") input.value = "";
    else return;
    event.preventDefault();
    event.stopPropagation();
    draw();
  }

  function find() {
    input.hidden = false;
    input.focus({ preventScroll: true });
  }

  const finish = () => give([...chosen]);
  const keys = { c: find, ...(several && { Enter: finish }) };
  DIGITS.forEach((digit, at) => { keys[digit] = () => state.classes[at] && pick(state.classes[at].id); });
  draw();
  return {
    keys, input, find, many,
    parts: [input, spoken, list, several && h("button.primary", { onclick: finish }, "Save and go on", key("Enter"))],
  };
}
