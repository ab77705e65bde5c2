// Building pages. Text only ever becomes a text node, so no document can be markup.

export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  return dress(element, children);
}

export function svg(tag, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), children);
}

// A plain object among the children holds attributes and listeners.
function dress(element, children) {
  for (const child of children.flat(Infinity)) {
    if (child?.constructor === Object) {
      for (const [name, value] of Object.entries(child)) {
        if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
        else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
      }
    } else if (child || child === 0) element.append(child);
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren();
  return dress(element, children);
}

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Number((100 * share).toFixed(1))}%`;
export const card = (title, ...children) => h("section.card", h("h2", title), children);
export const figure = (value, caption) => h("", h("b", value), h("span.soft", caption));
// The class box takes letters and Esc for itself. While it has the focus, such keys show an Esc first.
export const key = (name) => h(/^([A-Z]|Esc)$/.test(name) ? "kbd.after-escape" : "kbd", { "aria-hidden": "true" }, name);

export function ago(date) {
  const minutes = (Date.now() - Date.parse(date)) / 60000;
  if (!(minutes < 7 * 1440)) return date.slice(0, 10);
  const [count, unit] = minutes < 60 ? [minutes, "minute"] : minutes < 1440 ? [minutes / 60, "hour"] : [minutes / 1440, "day"];
  return `${counted(Math.max(Math.floor(count), 1), unit)} ago`;
}

export function save(blob, download) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

export function field(title, control, hint) {
  return h("label.field", h("span", title), control, hint && h("span.soft", hint));
}

export function choice(attributes, title, hint) {
  return h("label.choice", h("input", attributes), h("span", title, hint && h("span.soft", hint)));
}

export function select(attributes, pairs, chosen) {
  return h("select", attributes, pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
}

export function form(submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(new FormData(event.target), event.submitter);
  };
  return h("form", { onsubmit }, children);
}

export function table(header, rows) {
  const line = (tag, cells) => h("tr", cells.map((cell) => h(tag, cell)));
  return h("table", h("thead", line("th", header)), h("tbody", rows.map((row) => line("td", row))));
}

export function meter(share) {
  const bar = h("");
  bar.style.width = `${100 * Math.min(share, 1)}%`;
  return h(".meter", { "aria-hidden": "true" }, bar);
}

let fading;
export function toast(text, bad = false) {
  const place = fill(document.querySelector("#toast"), h(bad ? "p.bad" : "p", text));
  clearTimeout(fading);
  fading = setTimeout(() => fill(place), bad ? 9000 : 2000 + 40 * text.length);
}

// Resolves to whether `action` was chosen.
export function dialog(title, content, action) {
  const box = h("dialog", { "aria-label": title }, h("h2", title), content);
  box.append(h(".row",
    action && h("button.primary", { onclick: () => box.close("yes") }, action),
    h("button", { onclick: () => box.close(), autofocus: true }, action ? "Cancel" : "Close")));
  document.body.append(box);
  box.showModal();
  return new Promise((resolve) => box.addEventListener("close", () => {
    box.remove();
    resolve(box.returnValue === "yes");
  }));
}

// `text` as nodes, with each of `marks` ([words, class name]) marked. `stems` lets words run on.
export function marked(text, marks, stems = false) {
  if (!marks.length) return [text];
  const sorted = marks.toSorted((a, b) => b[0].length - a[0].length);
  const patterns = sorted.map(([words]) => {
    const body = words.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
    if (!/^[\p{Script=Latin}\p{Script=Cyrillic}\p{Script=Greek}\d]/u.test(words)) return `(${body})`;
    return `((?<![\\p{L}\\d])${body}${stems ? "\\p{L}*" : "(?![\\p{L}\\d])"})`;
  });
  const nodes = [];
  let end = 0;
  for (const found of text.matchAll(new RegExp(patterns.join("|"), "giu"))) {
    const kind = sorted[found.slice(1).findIndex(Boolean)][1];
    nodes.push(text.slice(end, found.index), h("mark", { class: kind }, found[0]));
    end = found.index + found[0].length;
  }
  return [...nodes, text.slice(end)];
}
