// Choosing a codebook's file, and seeing how it is read before anything is stored.

import { send, uploadFile } from "../core/http.js";
import { write } from "../core/outbox.js";
import { dialog, field, fill, h, table, toast } from "../dom.js";

const HINT = "A table with a row for each class. Its columns are label, and any of name, description, examples and parent.";
const MAX_CELL_LENGTH = 120;

// Returns the field for a new project's form. Its value, "codebook", is the upload's name.
export function codebookField(onChange) {
  const value = h("input", { type: "hidden", name: "codebook" });
  const status = h("p.soft", { role: "status" });
  async function onchange({ target }) {
    value.value = "";
    fill(status);
    try {
      if (target.files.length === 0) return;
      const { upload, message, notes } = await readFile(target.files[0]);
      value.value = upload;
      fill(status, [message, ...notes].join(" "));
    } catch (error) {
      target.value = "";
      throw error;
    } finally {
      onChange();
    }
  }
  return h("", field("Codebook", h("input", { type: "file", onchange }), `Optional. ${HINT}`), value, status);
}

// Returns the field that imports a file into the open project's codebook, after a preview.
export function codebookImporter() {
  async function onchange({ target }) {
    const [file] = target.files;
    if (!file) return;
    toast(`Reading ${file.name}…`);
    const preview = await readFile(file).finally(() => { target.value = ""; });
    if (!await dialog(`Import ${file.name}`, describePreview(preview), "Import")) return;
    const { message } = await write("codebook/import", { upload: preview.upload }, { description: "a codebook", isLong: true });
    toast(`Imported. ${message}`);
  }
  return field("Import a codebook", h("input", { type: "file", onchange }), `${HINT} A blank cell erases nothing.`);
}

async function readFile(file) {
  const source = await uploadFile(file);
  const response = await send("codebook/preview", source);
  return { ...source, ...await response.json() };
}

function describePreview({ message, notes, entries }) {
  const shorten = (text) => (text.length > MAX_CELL_LENGTH ? `${text.slice(0, MAX_CELL_LENGTH)}…` : text);
  const columns = ["label", "name", "description", "examples", "parent"]
    .filter((column) => entries.some((entry) => entry[column].length > 0));
  const rows = entries.map((entry) => columns.map((column) => shorten([entry[column]].flat().join(" · "))));
  return [[message, ...notes].map((text) => h("p", text)), h(".codebook-preview", table(columns, rows))];
}
