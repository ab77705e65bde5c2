// A person's label or skip, in words.

import { labelName } from "../core/state.js";

export function describeJudgement(judgement) {
  return judgement.action === "skip" ? "skipped" : labelName(judgement.classes);
}

// `seconds` counts from 1970, as the server's times do.
export function formatTime(seconds) {
  return new Date(1000 * seconds).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
