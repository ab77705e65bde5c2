// From a file to a project: choose it, say which columns to read, and say what for.

import { card, choice, counted, field, fill, form, h, select, toast } from "./dom.js";
import { ask, send, state } from "./server.js";
import { follower } from "./sources.js";

export function startPage(page) {
  const opened = () => dispatchEvent(new HashChangeEvent("hashchange"));
  const open = (name) => async () => opened(await ask("open", { name }));
  fill(page, h(".narrow",
    h("h1", "Sort a pile of text"),
    h("p", "Label a few documents. A model learns as you go, chooses what to show you next, and sorts the rest."),
    h("section.card", uploader((notes) => opened(toast(notes.join(" "))))),
    card("Or filter Hacker News and your feeds", follower(opened)),
    state.projects.length > 0 && card("Or go on with", h(".row", state.projects.map((name) => h("button", { onclick: open(name) }, name)))),
    h("p.soft", `Your texts and labels stay on this computer. Projects are kept in ${state.folder}.`)));
}

export function goals(chosen) {
  const goal = (value) => ({ type: "radio", name: "goal", value, checked: value === chosen });
  return h("fieldset", h("legend", "Goal"),
    choice(goal("find"), "Find the relevant ones", "The likeliest come first, and you are told when you can stop."),
    choice(goal("teach"), "Teach a model to sort them all", "Those that it would learn most from come first."));
}

const SEPARATORS = [["", "Work it out"], ["none", "Nothing: each cell is one class"], ...[...";,|#/+&"].map((one) => [one, one]), [" ", "A space"], ["\n", "A line break"]];

const ENCODINGS = Object.entries({
  "utf-8": "Unicode", "utf-16": "Unicode", cp1252: "Western European", "iso8859-15": "Western European",
  "mac-roman": "Western European, Mac", cp850: "Western European, DOS", cp1250: "Central European", "iso8859-2": "Central European",
  cp1257: "Baltic", cp1251: "Cyrillic", "koi8-r": "Cyrillic", cp866: "Cyrillic, DOS", cp1253: "Greek", "iso8859-7": "Greek",
  cp1254: "Turkish", cp1255: "Hebrew", cp1256: "Arabic", cp874: "Thai", cp1258: "Vietnamese", gb18030: "Simplified Chinese",
  cp950: "Traditional Chinese, Big5", cp932: "Japanese, Shift JIS", euc_jp: "Japanese", cp949: "Korean",
}).map(([name, script]) => [name, `${script} (${name})`]);

// `done` is given what the import had to say.
export function uploader(done) {
  const place = h("");

  // These can take long and are not repeated, so a failure leads back to the step before.
  async function waiting(text, work) {
    const before = [...place.children];
    fill(place, h("p", { role: "status" }, text));
    try {
      await work();
    } catch (error) {
      fill(place, before);
      throw error;
    }
  }
  const post = async (path, body) => (await send(path, body)).json();

  function begin() {
    const onchange = ({ target }) => {
      const [file] = target.files;
      waiting(`Reading ${file.name}…`, async () => {
        const sent = await post(`upload?${new URLSearchParams({ name: file.name })}`, file);
        target.value = "";
        await inspect(file.name, sent);
      });
    };
    return fill(place, h("label.drop", h("b", "Choose a file, or drop it here"),
      h("span.soft", `${state.formats}, or one text a line`), h("input", { type: "file", onchange })));
  }

  async function inspect(name, source) {
    const found = await post("columns", source);
    if (found.sheets) {
      const pick = (sheet) => () => waiting("Reading…", () => inspect(name, { ...source, sheet }));
      return fill(place, h("h2", "Which sheet?"), h(".row", found.sheets.map((sheet) => h("button", { onclick: pick(sheet) }, sheet))));
    }
    const another = h("button", { type: "button", onclick: begin }, "Choose another file");
    const reread = ({ target }) => waiting("Reading…", () => inspect(name, { ...source, encoding: target.value || null }));
    const encoding = (hint) => field("Encoding", select({ onchange: reread }, [["", "Work it out"], ...ENCODINGS], source.encoding ?? ""), hint);
    if (found.undecodable) {
      return fill(place, h("h2", "Which encoding?"), h("p", found.undecodable), encoding("Choose one, or save the file as UTF-8."), h(".row", another));
    }
    const guess = found.encoding && `Read as ${found.encoding}. If letters look wrong below, choose another encoding.`;
    const sought = field("What are you looking for?", h("textarea", { name: "description", rows: 2, maxlength: 10000 }), "Optional. A sentence, or some words, to bring the first ones up.");
    const classes = field("Classes", h("input", { name: "classes", placeholder: "billing, delivery, other" }), "With commas between them. You can add more as you go.");
    const positive = h("");
    const perClass = found.indicators ? [[found.indicators, `A column for each class (${found.indicators})`]] : [];
    const separator = field("What parts several labels in a cell?", select({ name: "separator" }, SEPARATORS, ""));

    function adapt(data) {
      const finding = data.get("goal") === "find";
      const values = finding && Object.hasOwn(found.values, data.get("label")) ? found.values[data.get("label")] : [];
      const likely = data.get("positive") ?? values.find((value) => /^(relevant|include|yes|true|1)/i.test(value));
      [sought.hidden, classes.hidden] = [!finding, finding];
      separator.hidden = separator.control.disabled = !data.get("label") || data.get("label") === found.indicators;
      fill(positive, values.length > 0 && field("The label to find", select({ name: "positive" }, values.map((one) => [one, one]), likely)));
    }

    function submit(data) {
      const body = { ...source, text: data.getAll("text"), label: data.get("label") || null, positives: data.has("positives") };
      if (body.label && data.get("separator")) body.label_separator = data.get("separator");
      if (!body.text.length && !body.positives) return toast("Tick at least one column of text.", true);
      if (data.get("goal") === "find") Object.assign(body, { positive: data.get("positive"), settings: { goal: "find", description: data.get("description") } });
      else if (!state.project) Object.assign(body, { settings: { goal: "teach" }, classes: data.get("classes").split(",").map((one) => one.trim()).filter(Boolean) });
      waiting("Importing…", async () => {
        const { notes } = await post("import", body);
        begin();
        done(notes);
      });
    }

    const onchange = ({ target }) => ["goal", "label"].includes(target.name) && adapt(new FormData(target.form));
    fill(place, form(submit, { onchange }, h("h2", `${name}: ${counted(found.rows, "row")}`),
      Boolean(guess || source.encoding) && encoding(guess),
      h("fieldset.columns-offered", h("legend", "Which columns hold the text?"), found.columns.map(([value, cells]) =>
        choice({ type: "checkbox", name: "text", value, checked: found.text.includes(value) }, value, cells.join(" · ")))),
      field("Labels that the file already has", select({ name: "label" }, [["", "None"], ...perClass, ...found.columns.map(([one]) => [one, one])], found.label)),
      separator,
      state.project
        ? state.settings.positive && choice({ type: "checkbox", name: "positives" }, "These are known positives, not more of the pile")
        : [goals(found.decisions ? "find" : "teach"), positive, sought, classes],
      h(".row", h("button.primary", state.project ? "Add to the project" : "Start labelling"), another)));
    adapt(new FormData(place.firstChild));
  }

  return begin();
}
