// Importing a file: choose it, say which columns to read and what for, and check the preview.

import { send, uploadFile } from "../core/http.js";
import { write } from "../core/outbox.js";
import { state } from "../core/state.js";
import { choice, counted, field, fill, form, h, select } from "../dom.js";
import { codebookField } from "./codebook-upload.js";
import { goalField } from "./goal-field.js";
import { importPreview } from "./import-preview.js";

const TYPING_PAUSE_MS = 400;
const PREVIEWED_FIELDS = ["text", "label", "separator", "goal", "positive", "positives"];

const SEPARATORS = [
  ["", "Work it out"],
  ["none", "Nothing: each cell is one class"],
  ...[...";,|#/+&"].map((character) => [character, character]),
  [" ", "A space"],
  ["\n", "A line break"],
];

const ENCODINGS = Object.entries({
  "utf-8": "Unicode", "utf-16": "Unicode", cp1252: "Western European", "iso8859-15": "Western European",
  "mac-roman": "Western European, Mac", cp850: "Western European, DOS", cp1250: "Central European",
  "iso8859-2": "Central European", cp1257: "Baltic", cp1251: "Cyrillic", "koi8-r": "Cyrillic",
  cp866: "Cyrillic, DOS", cp1253: "Greek", "iso8859-7": "Greek", cp1254: "Turkish", cp1255: "Hebrew",
  cp1256: "Arabic", cp874: "Thai", cp1258: "Vietnamese", gb18030: "Simplified Chinese",
  cp950: "Traditional Chinese, Big5", cp932: "Japanese, Shift JIS", euc_jp: "Japanese", cp949: "Korean",
}).map(([name, script]) => [name, `${script} (${name})`]);

// Returns the element that leads through an import. `onImported` is called with the import's notes.
export function uploader(onImported) {
  const container = h("");

  // Shows `text` while `work` runs. If that fails, the step before comes back.
  async function showWhile(text, work) {
    const previousStep = [...container.children];
    fill(container, h("p", { role: "status" }, text));
    try {
      await work();
    } catch (error) {
      fill(container, previousStep);
      throw error;
    }
  }

  function askForFile() {
    function onchange({ target }) {
      const [file] = target.files;
      showWhile(`Reading ${file.name}…`, async () => {
        const source = await uploadFile(file);
        target.value = "";
        await inspect(file.name, source);
      });
    }
    return fill(container, h("label.drop",
      h("b", "Choose a file, or drop it here"),
      h("span.soft", `${state.formats}, or one text a line`),
      h("input", { type: "file", onchange })));
  }

  // Asks the server what the upload holds, and shows the next question. `source` is `{ upload, sheet, encoding }`.
  async function inspect(fileName, source) {
    const table = await (await send("columns", source)).json();
    const reread = (changes) => showWhile("Reading…", () => inspect(fileName, { ...source, ...changes }));
    const anotherFile = h("button", { type: "button", onclick: askForFile }, "Choose another file");
    if (table.sheets) {
      const buttons = table.sheets.map((sheet) => h("button", { onclick: () => reread({ sheet }) }, sheet));
      fill(container, h("h2", "Which sheet?"), h(".row", buttons));
    } else if (table.undecodable) {
      fill(container, h("h2", "Which encoding?"), h("p", table.undecodable),
        encodingField(source, reread, "Choose one, or save the file as UTF-8."), h(".row", anotherFile));
    } else {
      const hint = table.encoding && `Read as ${table.encoding}. If letters look wrong below, choose another encoding.`;
      const heading = [
        h("h2", `${fileName}: ${counted(table.rows, "row")}`),
        Boolean(hint || source.encoding) && encodingField(source, reread, hint),
      ];
      fill(container, columnsForm(table, source, heading, anotherFile, importFile));
    }
  }

  function importFile(body) {
    return showWhile("Importing…", async () => {
      const { notes } = await write("import", body, { description: "an import", isLong: true });
      askForFile();
      onImported(notes);
    });
  }

  return askForFile();
}

function encodingField(source, reread, hint) {
  const onchange = ({ target }) => reread({ encoding: target.value || null });
  return field("Encoding", select({ onchange }, [["", "Work it out"], ...ENCODINGS], source.encoding ?? ""), hint);
}

// Returns the form that asks how to read `table`. `onSubmit` is called with the request for the import.
function columnsForm(table, source, heading, anotherFile, onSubmit) {
  const descriptionField = field("What are you looking for?", h("textarea", { name: "description", rows: 2, maxlength: 10000 }),
    "Optional. A sentence, or some words, to bring the first ones up.");
  const classesField = field("Classes", h("input", { name: "classes", placeholder: "billing, delivery, other" }),
    "With commas between them. You can add more as you go.");
  const positiveField = h("");
  const separatorField = field("What parts several labels in a cell?", select({ name: "separator" }, SEPARATORS, ""));

  // Shows only the questions that the chosen goal and label column leave open.
  function showOpenQuestions(data) {
    const isFinding = data.get("goal") === "find";
    const labelColumn = data.get("label");
    const values = isFinding && Object.hasOwn(table.values, labelColumn) ? table.values[labelColumn] : [];
    const positive = data.get("positive") ?? values.find((value) => /^(relevant|include|yes|true|1)/i.test(value));
    descriptionField.hidden = !isFinding;
    classesField.hidden = isFinding;
    separatorField.hidden = !labelColumn || labelColumn === table.indicators;
    separatorField.control.disabled = separatorField.hidden;
    fill(positiveField, values.length > 0
      && field("The label to find", select({ name: "positive" }, values.map((value) => [value, value]), positive)));
  }

  const submitButton = h("button.primary", isFirstImport() ? "Start labelling" : "Add to the project");
  const preview = importPreview((isReady) => { submitButton.disabled = !isReady; });

  function update() {
    showOpenQuestions(new FormData(element));
    const choices = readChoices(new FormData(element));
    preview.show(choices.text.length > 0 || choices.positives ? { ...source, ...choices } : null);
  }

  // A box reports its change only when it is left, which is too late if that is for the button.
  let typingTimer;
  classesField.addEventListener("input", () => {
    clearTimeout(typingTimer);
    typingTimer = setTimeout(() => element.isConnected && update(), TYPING_PAUSE_MS);
  });

  const submit = (data) => onSubmit({ ...source, ...readChoices(data) });
  const onchange = ({ target }) => PREVIEWED_FIELDS.includes(target.name) && update();
  const purpose = isFirstImport()
    ? [goalField(table.decisions ? "find" : "teach"), positiveField, descriptionField, classesField, codebookField(update)]
    : state.settings.positive && choice({ type: "checkbox", name: "positives" }, "These are known positives, not more documents to read");
  const element = form(submit, { onchange }, heading, textColumnsField(table), labelColumnField(table), separatorField, purpose,
    preview.element, h(".row", submitButton, anotherFile));
  update();
  return element;
}

// A project whose first import was undone starts afresh.
export function isFirstImport() {
  return !state.project || Object.keys(state.settings.fields).length === 0;
}

function textColumnsField(table) {
  return h("fieldset.columns-offered", h("legend", "Which columns hold the text?"),
    table.columns.map(([name, cells]) =>
      choice({ type: "checkbox", name: "text", value: name, checked: table.text.includes(name) }, name, cells.join(" · "))));
}

function labelColumnField(table) {
  const options = [["", "None"]];
  if (table.indicators) options.push([table.indicators, `A column for each class (${table.indicators})`]);
  options.push(...table.columns.map(([name]) => [name, name]));
  return field("Labels that the file already has", select({ name: "label" }, options, table.label));
}

function readChoices(data) {
  const choices = { text: data.getAll("text"), label: data.get("label") || null, positives: data.has("positives") };
  if (choices.label && data.get("separator")) choices.label_separator = data.get("separator");
  if (data.get("codebook")) choices.codebook = data.get("codebook");
  if (data.get("goal") === "find") {
    choices.positive = data.get("positive");
    choices.settings = { goal: "find", description: data.get("description") };
  } else if (data.has("goal")) {
    choices.settings = { goal: "teach" };
    choices.classes = data.get("classes").split(/[,\u060c\u3001\uff0c]/).map((name) => name.trim()).filter(Boolean);
  }
  return choices;
}
