// Keyboard shortcuts.
//
// A page sets `page.keys`, which maps key names ("s", "1", "Enter", "ArrowLeft") to functions. It may
// also set `page.typeAhead`, a text box that passes keys other than letters on while it is empty.

import { isTooEarly } from "./key-guard.js";

// These only move about, so they may repeat and may come at any time.
const MOVEMENT_KEYS = ["ArrowUp", "ArrowDown", "PageUp", "PageDown", "Home", "End", "Tab"];
// These change nothing, so they need not wait for a document to be seen.
const HARMLESS_KEYS = ["/", "?"];
const MODIFIER_KEYS = ["Shift", "Control", "Alt", "Meta", "AltGraph", "CapsLock"];
const TEXT_FIELDS = "input:not([type=checkbox], [type=radio], [type=file]), textarea, select";
const PRESSABLE = "button, a, summary, input";

export function handleKeys(getPage, globalKeys) {
  // The guard comes first, so it also covers the listeners of single elements, and buttons' own Enter.
  addEventListener("keydown", (event) => guardKey(event, getPage()), { capture: true });
  addEventListener("keydown", (event) => runShortcut(event, getPage(), globalKeys));
}

// Returns the name of a key as `page.keys` has it. A digit counts on every layout, with or without Shift.
function nameKey(event) {
  if (/^Digit\d$/.test(event.code) && !/^[/?]$/.test(event.key)) return event.code.at(-1);
  return event.key?.length === 1 ? event.key.toLowerCase() : event.key;
}

function isMovement(name, event, page) {
  if (name === " ") return !event.target.matches(PRESSABLE);
  const walksList = ["j", "k"].includes(name) && page.keys?.j;
  return walksList || MOVEMENT_KEYS.includes(name) || MODIFIER_KEYS.includes(name);
}

function guardKey(event, page) {
  const name = nameKey(event);
  // The browser's own shortcuts, such as Ctrl+R, are never held back.
  const isBrowserKey = event.ctrlKey || event.metaKey || event.altKey || /^F\d+$/.test(name);
  if (isBrowserKey || event.isComposing || isMovement(name, event, page)) return;
  const isTyping = event.target.matches(name === "Enter" ? "textarea" : TEXT_FIELDS);
  const isHeld = event.repeat && !isTyping;
  const isInPage = event.target === document.body || event.target.closest("main");
  const isEarly = isInPage && !isHeld && !HARMLESS_KEYS.includes(name) && isTooEarly(name, event.timeStamp);
  if (isHeld || isEarly) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}

function runShortcut(event, page, globalKeys) {
  if (document.querySelector("dialog[open]") || event.isComposing || event.defaultPrevented) return;
  const { target } = event;
  let name = nameKey(event);
  if (target.matches(TEXT_FIELDS)) {
    if (name === "Escape") return document.querySelector("main").focus({ preventScroll: true });
    const isLetter = /^\p{L}$/u.test(event.key) && !event.ctrlKey && !event.metaKey;
    if (target !== page.typeAhead || target.value || isLetter) return;
  }
  if ((event.ctrlKey || event.metaKey) && name === "z" && !event.shiftKey) name = "u";
  else if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (name === "Enter" && target !== page.typeAhead && target.matches(PRESSABLE)) return;
  const action = { ...globalKeys, ...page.keys }[name];
  if (typeof action !== "function") return;
  event.preventDefault();
  if (!event.repeat || isMovement(name, event, page)) action();
}
