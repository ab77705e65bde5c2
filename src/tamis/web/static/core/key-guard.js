// The input guard for keys: a key counts only for a thing that the person has had time to see.

// The same key again, sooner than this after the next thing appeared, is half of a double tap.
const TIME_TO_SEE_MS = 200;
// Another key, sooner than this after the previous one, is a finger that caught two keys.
const SLIP_MS = 50;

// What keys act on now: `{ element, shownAt, isBusy }`.
let subject = null;
let previousKey = { name: null, time: -Infinity, wasSeen: true };

// Says that keys act on `element` from now on, as when the next document appears. The element gets the
// attribute `data-seen` once any key counts for it.
//
// Returns `act(work)`, which runs the async function `work` unless an earlier one is still running.
// Wrap in it whatever leads to the element's replacement.
export function guardInput(element) {
  const guarded = { element, shownAt: performance.now(), isBusy: false };
  subject = guarded;
  markSeenLater(guarded);
  return async function act(work) {
    if (guarded.isBusy) return undefined;
    guarded.isBusy = true;
    try {
      return await work();
    } finally {
      guarded.isBusy = false;
    }
  };
}

// Takes note of a key press, and returns whether it came too early to be meant for what is on screen.
export function isTooEarly(name, time) {
  const isEarly = subject !== null && subject.element.isConnected && followsTooClosely(name, time);
  previousKey = { name, time, wasSeen: !isEarly && !(subject?.isBusy && subject.element.isConnected) };
  if (isEarly) markSeenLater(subject);
  return isEarly;
}

function markSeenLater(guarded) {
  guarded.element.removeAttribute("data-seen");
  clearTimeout(guarded.timer);
  guarded.timer = setTimeout(() => guarded.element.setAttribute("data-seen", ""), TIME_TO_SEE_MS);
}

function followsTooClosely(name, time) {
  const sincePreviousKey = time - previousKey.time;
  const sinceShown = time - subject.shownAt;
  // Typing that began before the thing appeared is not meant for it, however long it goes on.
  if (!previousKey.wasSeen && !subject.isBusy && sincePreviousKey < TIME_TO_SEE_MS) return true;
  if (previousKey.time > subject.shownAt) return false;
  if (sinceShown < 0) return true;
  return name === previousKey.name ? sinceShown < TIME_TO_SEE_MS : sincePreviousKey < SLIP_MS;
}
