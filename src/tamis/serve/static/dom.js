// Building pages. Text only ever becomes a text node, so no document can turn into markup.

const MINUTES_IN_HOUR = 60;
const MINUTES_IN_DAY = 1440;
const MAX_DAYS_AGO = 7;
const ERROR_TOAST_MS = 9000;

// Creates an element, in the style of hyperscript: `h("p.soft", { title: "Hint" }, "text", child)`.
// The tag is "div" if it is left out. A plain object among the children holds attributes and listeners.
// Lists are flattened, and false, null and "" are skipped.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  return appendChildren(element, children);
}

// As `h`, for an SVG element.
export function svg(tag, ...children) {
  return appendChildren(document.createElementNS("http://www.w3.org/2000/svg", tag), children);
}

// Replaces the element's children, which are given as for `h`, and returns the element.
export function fill(element, ...children) {
  element.replaceChildren();
  return appendChildren(element, children);
}

function appendChildren(element, children) {
  for (const child of children.flat(Infinity)) {
    if (child?.constructor === Object) setAttributes(element, child);
    else if (child || child === 0) element.append(child);
  }
  return element;
}

function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
}

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Number((100 * share).toFixed(1))}%`;

// Says how long ago an ISO date was, or gives its day if that was over a week ago.
export function ago(date) {
  const minutes = (Date.now() - Date.parse(date)) / 60000;
  const describe = (count, unit) => `${counted(Math.max(Math.floor(count), 1), unit)} ago`;
  if (minutes < MINUTES_IN_HOUR) return describe(minutes, "minute");
  if (minutes < MINUTES_IN_DAY) return describe(minutes / MINUTES_IN_HOUR, "hour");
  if (minutes < MAX_DAYS_AGO * MINUTES_IN_DAY) return describe(minutes / MINUTES_IN_DAY, "day");
  return date.slice(0, "2000-01-01".length);
}

export function card(title, ...children) {
  return h("section.card", h("h2", title), children);
}

// Returns a large number with a caption below it.
export function figure(value, caption) {
  return h("", h("b", value), h("span.soft", caption));
}

// Returns the hint for a key. The class box takes letters and Esc for itself, so while it has the
// focus, the style sheet shows an Esc before those.
export function key(name) {
  const needsEscape = /^([A-Z]|Esc)$/.test(name);
  return h(needsEscape ? "kbd.after-escape" : "kbd", { "aria-hidden": "true" }, name);
}

// Hands a blob to the browser as a download.
export function save(blob, fileName) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// Returns a form control with its title above and a hint below.
export function field(title, control, hint) {
  return h("label.field", h("span", title), control, hint && h("span.soft", hint));
}

// Returns a checkbox or a radio button with its title and a hint.
export function choice(attributes, title, hint) {
  return h("label.choice", h("input", attributes), h("span", title, hint && h("span.soft", hint)));
}

// `options` are pairs of a value and its text.
export function select(attributes, options, selectedValue) {
  return setOptions(h("select", attributes), options, selectedValue);
}

// Gives a select these options, and returns it. Options that are there already stay, so an open list does not close.
export function setOptions(element, options, selectedValue) {
  const present = [...element.children].map((option) => [option.value, option.textContent]);
  if (JSON.stringify(present) === JSON.stringify(options)) return element;
  return fill(element, options.map(([value, text]) => h("option", { value, selected: value === selectedValue }, text)));
}

// `onSubmit` is called with the FormData and the button that was pressed.
export function form(onSubmit, ...children) {
  function onsubmit(event) {
    event.preventDefault();
    onSubmit(new FormData(event.target), event.submitter);
  }
  return h("form", { onsubmit }, children);
}

export function table(header, rows) {
  const tableRow = (tag, cells) => h("tr", cells.map((cell) => h(tag, cell)));
  return h("table", h("thead", tableRow("th", header)), h("tbody", rows.map((row) => tableRow("td", row))));
}

// Returns a bar that is filled to `share`, from 0 to 1.
export function meter(share) {
  const bar = h("");
  bar.style.width = `${100 * Math.min(share, 1)}%`;
  return h(".meter", { "aria-hidden": "true" }, bar);
}

let toastTimer;

// Shows a message for long enough to read it.
export function toast(text, isError = false) {
  const container = fill(document.querySelector("#toast"), h(isError ? "p.bad" : "p", text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(container), isError ? ERROR_TOAST_MS : 2000 + 40 * text.length);
}

// Shows a modal dialog. With `actionTitle` it offers that button beside Cancel, and resolves to whether it was pressed.
export function dialog(title, content, actionTitle) {
  const element = h("dialog", { "aria-label": title }, h("h2", title), content, h(".row",
    actionTitle && h("button.primary", { onclick: () => element.close("yes") }, actionTitle),
    h("button", { onclick: () => element.close(), autofocus: true }, actionTitle ? "Cancel" : "Close")));
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) => element.addEventListener("close", () => {
    element.remove();
    resolve(element.returnValue === "yes");
  }));
}

// Returns `text` as nodes in which some phrases are marked. `marks` are pairs of a phrase and the CSS class
// of its mark. With `asPrefixes`, a phrase also marks the words that start with it.
export function marked(text, marks, asPrefixes = false) {
  if (marks.length === 0) return [text];
  const longestFirst = marks.toSorted(([first], [second]) => second.length - first.length);
  const pattern = longestFirst.map(([phrase]) => `(${phrasePattern(phrase, asPrefixes)})`).join("|");
  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(new RegExp(pattern, "giu"))) {
    const [, cssClass] = longestFirst[match.slice(1).findIndex(Boolean)];
    nodes.push(text.slice(end, match.index), h("mark", { class: cssClass }, match[0]));
    end = match.index + match[0].length;
  }
  return [...nodes, text.slice(end)];
}

function phrasePattern(phrase, asPrefix) {
  const escaped = phrase.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  // Other scripts may have no spaces between words, so a phrase in them matches anywhere.
  if (!/^[\p{Script=Latin}\p{Script=Cyrillic}\p{Script=Greek}\d]/u.test(phrase)) return escaped;
  return `(?<![\\p{L}\\d])${escaped}${asPrefix ? "\\p{L}*" : "(?![\\p{L}\\d])"}`;
}
