// The input guard for clicks and taps. It covers every button and link, with no help from the pages.
//
// After a click, an invisible shield covers that spot for a moment, so the second half of a double click
// reaches nothing. The shield comes back if another control then appears in that spot, so on a
// slow server an impatient second click does not reach the newcomer either.

import { h } from "../dom.js";

const CONTROLS = "button, a[href], summary, [role=button]";
const DOUBLE_CLICK_MS = 400;
const TIME_TO_SEE_MS = 300;
// After this long, whatever appears under the last click is unrelated to it.
const MAX_WATCH_MS = 30000;

const shield = h(".click-shield", { "aria-hidden": "true", onmousedown: (event) => event.preventDefault() });
const observer = new MutationObserver(coverNewControl);
let lastClick = null;
let coveredUntil = 0;
let uncoverTimer;

export function guardPointer() {
  addEventListener("click", onClick, { capture: true });
}

function onClick(event) {
  if (event.target === shield) return event.stopPropagation();
  const control = event.target.closest(CONTROLS);
  // A click that comes from the keyboard or from a script has no count.
  if (!control || event.detail === 0) return;
  lastClick = { control, x: event.clientX, y: event.clientY, time: performance.now(), isReplaced: false };
  shield.style.left = `${event.clientX}px`;
  shield.style.top = `${event.clientY}px`;
  cover(DOUBLE_CLICK_MS);
  observer.observe(document.body, { childList: true, subtree: true, attributeFilter: ["open", "hidden"] });
}

function cover(milliseconds) {
  coveredUntil = Math.max(coveredUntil, performance.now() + milliseconds);
  placeShield();
  clearTimeout(uncoverTimer);
  uncoverTimer = setTimeout(() => {
    coveredUntil = 0;
    shield.remove();
  }, coveredUntil - performance.now());
}

// An open dialog lies above everything else, so the shield has to be inside it.
function placeShield() {
  const parent = document.querySelector("dialog[open]") ?? document.body;
  if (coveredUntil > 0 && shield.parentNode !== parent) parent.append(shield);
}

function coverNewControl() {
  placeShield();
  const hasExpired = performance.now() - lastClick.time > MAX_WATCH_MS;
  if (lastClick.isReplaced || hasExpired) {
    if (coveredUntil === 0) observer.disconnect();
    return;
  }
  const topmost = document.elementsFromPoint(lastClick.x, lastClick.y).find((element) => element !== shield);
  const control = topmost?.closest(CONTROLS);
  if (control && control !== lastClick.control) {
    lastClick.control = control;
    // A page often redraws at once, and again when the server answers. The watch outlasts the first.
    lastClick.isReplaced = performance.now() - lastClick.time > DOUBLE_CLICK_MS;
    cover(TIME_TO_SEE_MS);
  }
}
