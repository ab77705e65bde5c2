// Step through the labels that the audit doubts, and keep or change each.

import { fill, h, key } from "./dom.js";
import { read } from "./reader.js";
import { ask, follow, labelName } from "./server.js";

export async function reviewPage(page) {
  const say = (text) => {
    page.keys = {};
    fill(page, h(".narrow", h("h1", "Review"), h("section.card", h("p", text))));
  };

  async function show(suspects, at) {
    if (at === suspects.length) return say(at ? "You have been through every doubtful label." : "The model doubts no label that has not been reviewed.");
    const doc = await ask(`documents/${suspects[at].id}`);
    const next = () => show(suspects, at + 1);
    if (!doc.classes) return next();
    const keys = {};
    const above = (give) => [
      h("p.notice", `${at + 1} of ${suspects.length}. This is labelled `, h("b", labelName(doc.classes)),
        ". The model suggests ", h("b", labelName(suspects[at].suggested)), ", and can be wrong."),
      h("button", { onclick: (keys.k = () => give(doc.classes)), "aria-keyshortcuts": "K" }, key("K"), "Keep the label"),
    ];
    read(page, doc, { chosen: "review", done: next, skip: next, above, keys });
  }

  say("Looking for labels that may be wrong…");
  await follow("review", page, ({ suspects, reason, working }) => {
    if (working && !suspects.length) return true;
    if (reason) say(`Nothing can be reviewed yet. ${reason}`);
    else show(suspects, 0);
    return false;
  });
}
