// The list of keyboard shortcuts.

import { dialog, table } from "../dom.js";

const LABELLING_KEYS = [
  ["Give one of the first ten classes", "1 … 0"],
  ["Exclude with a reason, in a review that has some", "3 … 0"],
  ["Find or add a class", "C"],
  ["Save several classes", "Enter"],
  ["Skip", "S or →"],
  ["Undo", "U or ←"],
  ["Write a note", "N"],
  ["Mark the telling words", "W"],
  ["Show the model's guess", "G"],
  ["Show or hide the codebook", "D"],
  ["Find more like it", "M"],
  ["Search", "/"],
  ["Leave a box, so that letters act as keys", "Esc"],
];

// `keys` lists pairs of what a key does and its name.
export function showKeys(keys = LABELLING_KEYS) {
  return dialog("Keys", table(["to", "press"], keys));
}
