// One document, set for reading, beside the means to judge it. Every page that labels uses this.

import { dialog, fill, h, key, marked, percent, table, toast } from "./dom.js";
import { picker } from "./picker.js";
import { ask, follow, labelName, saved, state, write } from "./server.js";

const KEYS = [
  ["Give one of the first ten classes", "1 … 0"], ["Find or add a class", "C"], ["Save several classes", "Enter"],
  ["Skip", "S or →"], ["Undo", "U or ←"], ["Write a note", "N"], ["Mark the telling words", "W"],
  ["Show the model's guess", "G"], ["Find more like it", "M"], ["Search", "/"], ["Leave a box, so that letters act as keys", "Esc"],
];
const drafts = new Map();
const hasKeyboard = matchMedia("(pointer: fine)").matches;

export const showKeys = () => dialog("Keys", table(["to", "press"], KEYS));
export const when = (seconds) => new Date(1000 * seconds).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const saying = (one) => (one.action === "skip" ? "skipped" : labelName(one.classes));

// `chosen` says where the document was found, unless it was handed out. `done` gets the server's
// answer to a label or an undo. `skip`, if given, takes the place of storing a skip. `above` can be
// a function of the means to give a label.
export function read(page, doc, { chosen, done, skip, above, below, found = [], keys = {} }) {
  const body = h("");
  const guesses = h("p.notice", { hidden: true });
  const legend = h("p.soft", { hidden: true });
  const note = h("textarea", {
    "aria-label": "Note", placeholder: "A note, saved with your label. Esc leaves the box.", rows: 2, maxlength: 10000,
    hidden: !drafts.get(doc.id), oninput: () => drafts.set(doc.id, note.value),
  }, drafts.get(doc.id));
  let busy = false;

  // Keys pressed before the next document shows must not judge it unseen.
  async function once(work) {
    if (busy) return;
    busy = true;
    try {
      await work();
    } finally {
      busy = false;
    }
  }

  const give = (classes) => once(async () => {
    const answer = await write("judge", { document: doc.id, classes, chosen, note: note.value });
    drafts.delete(doc.id);
    toast(classes ? `Saved: ${labelName(classes)}` : "Skipped");
    if (page.isConnected) await done(answer);
  });

  function draw(words) {
    const texts = doc.texts.filter(([, text]) => text.trim());
    const brief = texts.length === 1 && texts[0][1].length < 240;
    fill(body, !texts.length && h("p.soft", "This document has no text."), texts.map(([name, text], at) => {
      const marks = words.filter(([field]) => field === name).map(([, word, weight]) => [word, weight > 0 ? "for" : "against"]);
      const heading = !at && texts.length > 1 && text.length < 400;
      const content = marks.length ? marked(text, marks) : marked(text, found, true);
      return h(heading ? "h2" : brief ? "p.text.brief" : "p.text", { dir: "auto" }, content);
    }));
  }

  function assist() {
    const [words, guess] = ["words", "guess"].map(saved.get);
    for (const name of ["words", "guess"]) toggles[name].setAttribute("aria-pressed", Boolean(saved.get(name)));
    guesses.hidden = !guess;
    legend.hidden = !words;
    fill(guesses, "The model is thinking…");
    const subject = state.settings.goal === "find" ? labelName([state.settings.positive]) : "its guess";
    fill(legend, "The model reads words as ", h("mark.for", "for"), " or ", h("mark.against", "against"), ` ${subject}.`);
    draw([]);
    if (!words && !guess) return;
    let answers = 0;
    follow(`documents/${doc.id}/guess`, body, (answer) => {
      const likely = answer.guesses?.map(([name, share]) => `${name} ${percent(Math.min(Math.max(share, 0.001), 0.999))}`).join(" · ");
      if (likely || answer.reason) fill(guesses, likely ?? answer.reason);
      if (answer.reason) fill(legend, answer.reason);
      if (answer.words && saved.get("words")) draw(answer.words);
      // While a team labels, there is always a newer model on its way.
      return !answer.words || ++answers < 3;
    });
  }

  const toggle = (name) => () => {
    saved.set(name, saved.get(name) ? "" : "on");
    assist();
  };
  // Where letters go to the type-ahead box, the arrows are the keys to show.
  const tool = (letter, text, onclick, arrow) => {
    keys[letter.toLowerCase()] = onclick;
    return h("button", { onclick, "aria-keyshortcuts": letter }, key((classes.many && arrow) || letter), text);
  };
  const classes = picker(doc.classes, give);
  const toggles = { words: tool("W", "Words", toggle("words")), guess: tool("G", "Guess", toggle("guess")) };
  const tools = h(".tools",
    tool("S", skip ? "Pass" : "Skip", skip ?? (() => give(null)), "→"),
    tool("U", "Undo", () => once(() => undo(done)), "←"),
    tool("N", "Note", () => { note.hidden = false; note.focus(); }),
    tool("C", "Class", classes.find), toggles.words, toggles.guess,
    tool("M", "Similar", () => location.assign(`#/similar?id=${doc.id}`)));
  const lead = typeof above === "function" ? above(give) : above;
  const details = doc.details.length > 0 && h("details",
    { open: Boolean(saved.get("details")), ontoggle: (event) => saved.set("details", event.target.open ? "on" : "") },
    h("summary", "Other columns"), h("dl", doc.details.map(([name, text]) => [h("dt", name), h("dd", { dir: "auto" }, text)])));
  const said = doc.judgements?.length > 0 && h("ul.said", doc.judgements.map((one) =>
    h("li", h("span.chip", saying(one)), `${one.person}, ${when(one.time)}`, one.note && h("p", one.note))));
  const article = h("article.card", { tabindex: -1, "aria-label": "Document", "data-id": doc.id },
    body, doc.cut && h("p.soft", "The rest is too long to show. The model reads all of it."), details, said);

  fill(page, h("h1.unseen", "Label"), h(".desk", article, h("aside", { "aria-label": "Your label" }, lead, classes.parts, guesses, note, tools, legend, below)));
  page.keys = { ...classes.keys, ...keys, ArrowRight: keys.s, ArrowLeft: keys.u };
  page.typeAhead = classes.input;
  assist();
  scrollTo(0, 0);
  if ((classes.many && hasKeyboard) || state.classes.length < 2) classes.find();
  else article.focus({ preventScroll: true });
}

export async function undo(done) {
  const answer = await write("undo");
  const { undone } = answer;
  if (!undone) return toast("There is nothing to undo.");
  toast(`Undid: ${undone.description}`);
  if (undone.document === undefined) return;
  Object.assign(answer, await ask("next", {}));
  if (undone.note) drafts.set(undone.document, undone.note);
  if (undone.document !== answer.document?.id) {
    const from = ["review", "conflict", "search"].includes(undone.chosen) ? undone.chosen : "history";
    const address = `#/document?id=${undone.document}&from=${from}`;
    if (location.hash === address) dispatchEvent(new HashChangeEvent("hashchange"));
    else location.hash = address;
  } else if (["", "#/"].includes(location.hash)) await done(answer);
  else location.hash = "#/";
}
