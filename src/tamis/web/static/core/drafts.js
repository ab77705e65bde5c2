// The note and the ticks that a person has entered for a document, but not yet saved with a label.
//
// They are kept for the tab, so they survive a look at another page and a reload.

import { state } from "./state.js";

function storageKey(documentId) {
  return `tamis.draft.${state.projectId}.${state.person}.${documentId}`;
}

// Returns `{ note, classes }`. Either can be missing.
export function getDraft(documentId) {
  return JSON.parse(sessionStorage.getItem(storageKey(documentId))) ?? {};
}

export function updateDraft(documentId, changes) {
  sessionStorage.setItem(storageKey(documentId), JSON.stringify({ ...getDraft(documentId), ...changes }));
}

export function clearDraft(documentId) {
  sessionStorage.removeItem(storageKey(documentId));
}
