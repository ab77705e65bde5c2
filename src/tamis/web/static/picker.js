// The class buttons: a digit for each of the first ten, and type-ahead for the rest.

import { fill, h, key, number } from "./dom.js";
import { ask, state } from "./server.js";

const DIGITS = [..."1234567890"];
const MOST_SHOWN = 100;
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[\s_.-]+/g, " ").toLowerCase().trim();

function matches(typed) {
  const wanted = folded(typed);
  const rank = (name) => (name === wanted ? 0 : name.startsWith(wanted) ? 1 : 2);
  const found = state.classes.filter((one) => wanted.split(" ").every((word) => folded(one.name).includes(word)));
  return wanted ? found.toSorted((a, b) => rank(folded(a.name)) - rank(folded(b.name))) : found;
}

// `give` is called with the ids of the classes that were chosen.
export function picker(current, give) {
  const several = state.settings.multi_label;
  const many = state.classes.length > DIGITS.length;
  const chosen = new Set(current);
  const list = h(many ? ".classes.many" : ".classes", { role: "group", "aria-label": "Classes" });
  const input = h("input", {
    "aria-label": "Find or add a class", placeholder: "Find or add a class", maxlength: 200, autocomplete: "off",
    hidden: !many && state.classes.length > 1, oninput: () => { active = 0; draw(); }, onkeydown,
  });
  const spoken = h("span.unseen", { role: "status" });
  let active = 0;

  function pick(id) {
    input.value = "";
    if (!several) return give([id]);
    if (!chosen.delete(id)) chosen.add(id);
    draw();
  }

  async function create() {
    const { id } = await ask("classes", { name: input.value });
    // The first class is seldom meant for the first document, so nothing is labelled yet.
    if (state.classes.length > 2) return pick(id);
    input.value = "";
    draw();
  }

  function draw() {
    const typed = input.value.trim();
    const found = matches(typed).slice(0, MOST_SHOWN);
    const focused = list.contains(document.activeElement) && document.activeElement.dataset.id;
    const buttons = found.map((one) => {
      const digit = DIGITS[state.classes.indexOf(one)];
      const pressed = (several || current) && String(chosen.has(one.id));
      return h("button", { onclick: () => pick(one.id), "aria-pressed": pressed, "aria-keyshortcuts": digit, "data-id": one.id },
        digit && !typed && key(digit), h("span", one.name), h("span.soft", { "aria-hidden": "true" }, number(state.counts[one.id] ?? 0)));
    });
    if (typed && !found.some((one) => folded(one.name) === folded(typed))) {
      buttons.push(h("button", { onclick: create }, `Add “${typed}”`));
    }
    active = Math.max(Math.min(active, buttons.length - 1), 0);
    fill(list, buttons);
    fill(spoken, typed && buttons[active].firstChild.textContent);
    if (typed) buttons[active].classList.add("active");
    if (typed) buttons[active].scrollIntoView({ block: "nearest" });
    if (focused) list.querySelector(`[data-id="${focused}"]`)?.focus();
  }

  function onkeydown(event) {
    if (!input.value.trim() || event.isComposing) return;
    if (event.key === "Enter") list.children[active].click();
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
