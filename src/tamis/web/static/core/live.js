// Live views: parts of a page that follow the project as it changes, and say when they are behind.

import { h } from "../dom.js";
import { readWithStamp, refreshState } from "./api.js";
import { ServerError, pause } from "./http.js";
import { hasPendingWrites } from "./outbox.js";
import {
  announceChange, getCurrentStamp, isConnected, isCurrent, isStateCurrent, onChange, state, waitUntil,
} from "./state.js";

// A view asks no more often than this, however fast the project changes.
const MIN_INTERVAL_MS = 300;

// Keeps `element` up to date for as long as it is on the page.
//
// `source` is the path to GET, or a function that returns it. `render(answer)` draws the answer, and is
// called again whenever the answer or `state` differs. Until the answer reflects the project's current
// version, the element is `aria-busy` and shows "Updating…". An answer is behind if its `version` is
// lower than the project's, or if it says `working`.
//
// Returns `{ ready, refresh, stop }`. `ready` resolves after the first answer. Call `refresh()` when
// `source()` would return another path.
export function live(element, source, render) {
  const view = new LiveView(element, source, render);
  return { ready: view.ready, refresh: () => view.refresh(), stop: () => view.stop() };
}

// Calls `render()` now, and whenever `state` differs, for as long as `element` is on the page.
export function liveState(element, render) {
  let drawn = describeState();
  render();
  const stop = onChange(() => {
    if (!element.isConnected) return stop();
    if (drawn === describeState()) return;
    drawn = describeState();
    keepFocus(element, render);
  });
}

class LiveView {
  #element;
  #getPath;
  #render;
  #status = h("span.live-status", { role: "status" });
  // The stamp of the answer on screen. It is null while a better answer is known to be due.
  #stamp = null;
  #drawn = null;
  #error = null;
  #refreshes = 0;
  #isStopped = false;

  constructor(element, source, render) {
    this.#element = element;
    this.#getPath = typeof source === "function" ? source : () => source;
    this.#render = render;
    element.classList.add("live");
    this.#showStatus();
    // The caller may still be building the page, so the element is first looked for a moment later.
    this.ready = Promise.resolve().then(() => this.#load());
    this.ready.then(() => this.#follow(), () => this.stop());
  }

  refresh() {
    this.#refreshes += 1;
    this.#stamp = null;
    this.#showStatus();
    announceChange();
  }

  stop() {
    this.#isStopped = true;
    this.#status.remove();
    this.#element.removeAttribute("aria-busy");
  }

  #isWanted() {
    return !this.#isStopped && this.#element.isConnected;
  }

  #isBehind() {
    return this.#stamp === null || !isCurrent(this.#stamp);
  }

  async #follow() {
    const stopListening = onChange(() => this.#showStatus());
    try {
      while (this.#isWanted()) {
        const refreshes = this.#refreshes;
        await Promise.race([pause(MIN_INTERVAL_MS), waitUntil(() => refreshes !== this.#refreshes || !this.#isWanted())]);
        await waitUntil(() => this.#isBehind() || !this.#isWanted());
        await this.#load();
      }
    } finally {
      stopListening();
    }
  }

  async #load() {
    const refreshes = this.#refreshes;
    try {
      const reply = await readWithStamp(this.#getPath(), undefined, () => this.#isWanted());
      // `render` may read `state`, for the names of classes for instance.
      if (reply && !isStateCurrent()) await refreshState();
      if (!reply || !this.#isWanted()) return;
      if (refreshes !== this.#refreshes) return await this.#load();
      this.#error = null;
      await this.#draw(reply, refreshes);
    } catch (error) {
      if (!(error instanceof ServerError)) throw error;
      // The view tries again when the project next changes.
      this.#error = error;
      this.#stamp = getCurrentStamp();
    }
    this.#showStatus();
  }

  async #draw({ answer, stamp }, refreshes) {
    const { version = stamp.version, state: _, ...content } = answer;
    const description = JSON.stringify(content) + describeState() + refreshes;
    if (description !== this.#drawn) {
      this.#drawn = description;
      await keepFocus(this.#element, () => this.#render(answer));
    }
    const isDue = answer.working || refreshes !== this.#refreshes;
    this.#stamp = isDue ? null : { ...stamp, version };
  }

  #showStatus() {
    if (this.#isStopped) return;
    const isUpdating = this.#isBehind() || hasPendingWrites() || !isConnected();
    const text = this.#error?.message ?? (isUpdating ? describeDelay() : "");
    this.#element.ariaBusy = String(isUpdating);
    this.#status.classList.toggle("failed", this.#error !== null);
    if (this.#status.textContent !== text) this.#status.textContent = text;
    // `render` usually replaces all of the element's children.
    if (this.#status.parentNode !== this.#element) this.#element.append(this.#status);
  }
}

function describeDelay() {
  return isConnected() ? "Updating…" : "Updating once the server can be reached";
}

// Returns the state as text, without the parts that only track the background training.
function describeState() {
  // There can be thousands of classes, and `revision` changes whenever they do.
  const { learnt, judgements, classes, ...shown } = state;
  return JSON.stringify(shown);
}

// Calls `render`. If that replaces the focused control, the focus moves to the control that took its place.
function keepFocus(element, render) {
  const focused = document.activeElement;
  const hadFocus = element.contains(focused);
  const result = render();
  if (hadFocus && !focused.isConnected && document.activeElement === document.body) {
    const identify = (control) => control.getAttribute("href") ?? control.ariaLabel ?? control.textContent;
    const successor = [...element.querySelectorAll(focused.localName)].find((control) => identify(control) === identify(focused));
    successor?.focus({ preventScroll: true });
  }
  return result;
}
