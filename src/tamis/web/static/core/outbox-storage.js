// The outbox's entries in localStorage, where they outlive a reload and a closed tab.
//
// Each entry has a key of its own, so two tabs never overwrite each other's. A tab that has entries
// keeps a lease, and the others take its entries over once that has ended. Web Locks would be simpler,
// but browsers withhold them from team servers on plain HTTP.

const ENTRY_PREFIX = "tamis.outbox.";
const LEASE_PREFIX = "tamis.lease.";
const LEASE_MS = 4000;

export function createId() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

// Identifies this load of the app. After a reload, the earlier load counts as a closed tab.
export const TAB_ID = createId();

export function isOutboxKey(key) {
  return key === null || key.startsWith(ENTRY_PREFIX) || key.startsWith(LEASE_PREFIX);
}

export function loadEntries() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(ENTRY_PREFIX));
  return keys.map((key) => JSON.parse(localStorage.getItem(key))).filter(Boolean);
}

// Returns whether the entry was stored. The browser's storage may be full.
export function storeEntry(entry) {
  return tryToStore(ENTRY_PREFIX + entry.request, JSON.stringify(entry));
}

export function removeEntry(entry) {
  localStorage.removeItem(ENTRY_PREFIX + entry.request);
}

let isClosed = false;

// A page may still write as it closes. It takes no new lease then, which the next page would wait for.
export function setClosed(closed) {
  isClosed = closed;
  if (closed) endLease();
}

export function renewLease() {
  if (!isClosed) tryToStore(LEASE_PREFIX + TAB_ID, Date.now() + LEASE_MS);
}

export function endLease(tab = TAB_ID) {
  localStorage.removeItem(LEASE_PREFIX + tab);
}

export function hasLease(tab) {
  return Number(localStorage.getItem(LEASE_PREFIX + tab)) > Date.now();
}

function tryToStore(key, value) {
  try {
    localStorage.setItem(key, value);
    return true;
  } catch {
    return false;
  }
}
