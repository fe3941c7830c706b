// The import dialog: for each file in turn a preview, the upload, and a report.

import { json, pathOf } from "./api.js";
import { freeName, sampleOf, suffixOf } from "./files.js";
import { unpack } from "./grids.js";
import { asText, byId, counted, element, fill, list, note, onSubmit } from "./page.js";
import { chosenOptions, inOurWords, resetOptions, showChoices } from "./reading.js";
import { smilesOf } from "./structures.js";
import { rowTable, table } from "./table.js";
import { task } from "./task.js";

const SPARSE = 0.3; // the share of ones below which shared zeros say little
const SHOWN_CHARACTERS = 32;
const COLUMNS = [
  { title: "Column", show: ({ name }) => name },
  { title: "First values", show: ({ examples }) => examples.join("\n") },
];

const dialog = byId("import");
const form = byId("import-form");
const { collection: nameInput, measure: measureInput, good: goodRowsButton } = form.elements;

let waiting = []; // the files after the present one
let present = null; // its `file`, and what has been learned and chosen since
let collections = [];
let showCollection = null;

const target = () => collections.find(({ name }) => name === nameInput.value);

/** Hashes have about as many ones as zeros, and fingerprints far fewer. */
function fittingMeasure({ rows, bits, fingerprint, format, dimensions }) {
  if (dimensions) return "cosine";
  if (fingerprint || format === "fps" || !rows.length) return "jaccard";
  const values = rows.flatMap(({ vector }) => [...unpack(vector, { bits })]);
  return values.filter(Boolean).length < SPARSE * values.length ? "jaccard" : "hamming";
}

function warning() {
  const { inspection } = present;
  if (!target()?.count) return "";
  const exists = `${target().name} has ${counted(target().count, "row")} already.`;
  if (!inspection?.rows.length) return exists;
  return inspection.format === "fps" || inspection.columns.some(({ role }) => role === "id")
    ? `${exists} Those with the same ids will be replaced, and the other rows added.`
    : `${exists} This file has no ids, so all its rows will be added, even if they were imported before.`;
}

function showTarget() {
  fill(byId("import-warning"), warning());
  const fitting = present.inspection ? fittingMeasure(present.inspection) : "jaccard";
  const fixed = target()?.measure ?? (present.inspection?.dimensions ? fitting : null);
  measureInput.disabled = Boolean(fixed);
  measureInput.value = fixed ?? present.measure ?? fitting;
}

function explain({ message }) {
  if (message.includes("`skip_invalid`")) goodRowsButton.hidden = false;
  return [inOurWords(message)];
}

function startOfVector({ vector }) {
  const text = asText(vector);
  return text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text;
}

function previewOf({ rows, columns, notes, bits, dimensions, problem }) {
  const length = dimensions ? counted(dimensions, "dimension") : bits && counted(bits, "bit");
  const more = rows.some(smilesOf) ? [] : [{ title: "Vector", show: startOfVector }];
  return [
    problem && element("p", { className: "error" }, ...explain({ message: problem })),
    rows.length > 0 && element("h3", {}, `The first rows, of ${length} each`),
    rows.length ? rowTable(rows, { linked: false, more }) : columns.length > 0 && table(COLUMNS, columns),
    element("div", { className: "note" }, list(notes.map(inOurWords))),
  ];
}

const preview = task(
  async (signal) => {
    ({ collections } = await json("collections", { signal }));
    if (!present.named) nameInput.value = freeName(present.file, collections);
    const inspection = await json("inspect", { query: chosenOptions(), body: await sampleOf(present.file), signal });
    present.inspection = inspection;
    showChoices(inspection);
    showTarget();
    return previewOf(inspection);
  },
  { status: byId("preview-status"), output: byId("preview"), waiting: "Reading the start of the file…", explain },
);

function showPreview() {
  upload.clear();
  goodRowsButton.hidden = true;
  present.previewed = preview();
}

function showProgress(share) {
  const bar = byId("progress").querySelector("progress");
  if (share < 1) bar.value = share;
  else bar.removeAttribute("value");
  const stage =
    share < 1 ? `${Math.floor(100 * share)}% sent` : "The file is sent, and the service is reading its rows";
  fill(byId("progress").querySelector("span"), stage);
}

function setBusy(busy) {
  byId("import-fields").disabled = byId("import-buttons").disabled = busy;
  byId("progress").hidden = !busy;
}

function reportOf(name, measure, { imported, skipped, notes }) {
  return [
    element("h3", {}, `Imported ${counted(imported, "row")} into ${name}.`),
    measure && note(`Its default measure is ${measure}.`),
    element("div", { className: "note" }, list(notes.map(inOurWords))),
    skipped.length > 0 && note("These rows were skipped:"),
    skipped.length > 0 && element("div", { id: "skipped", className: "card note", tabIndex: 0 }, list(skipped)),
  ];
}

const upload = task(
  async (signal) => {
    await present.previewed; // which may yet suggest another measure
    signal.throwIfAborted();
    const name = nameInput.value;
    const measure = target() ? undefined : measureInput.value;
    const query = { ...chosenOptions(), measure, skip_invalid: present.skipInvalid };
    setBusy(true);
    showProgress(0);
    const options = { query, body: present.file, signal, onProgress: showProgress };
    const result = await json(pathOf({ name }, "import"), options).finally(() => setBusy(false));
    showStage({ imported: true });
    showCollection(name);
    return reportOf(name, measure, result);
  },
  { status: byId("import-status"), output: byId("report"), waiting: "Importing…", explain },
);

function showStage({ imported }) {
  byId("import-fields").hidden = byId("start").hidden = imported;
  goodRowsButton.hidden = true;
  showQueue();
  if (imported) byId("next").focus();
}

function showQueue() {
  const imported = byId("start").hidden;
  fill(byId("next"), imported ? (waiting.length ? "Next file" : "Done") : waiting.length ? "Skip this file" : "Close");
  fill(byId("queue"), waiting.length > 0 && `Then: ${waiting.map(({ name }) => name).join(", ")}`);
}

function nextFile() {
  if (!waiting.length) return dialog.close();
  present = { file: waiting.shift() };
  form.reset();
  preview.clear();
  resetOptions(suffixOf(present.file), showPreview);
  fill(byId("import-title"), `Import ${present.file.name}`);
  showStage({ imported: false });
  showTarget();
  showPreview();
}

/** `show(name)` is called for each collection that gains rows, and with no name when the dialog closes. */
export function offerImport(files, show) {
  showCollection = show;
  if (byId("import-fields").disabled) {
    waiting.push(...files);
    return showQueue();
  }
  waiting = [...files, ...waiting];
  nextFile();
  if (!dialog.open) dialog.showModal();
}

onSubmit(form, ({ submitter }) => {
  present.skipInvalid = submitter === goodRowsButton;
  upload();
});
nameInput.oninput = () => {
  present.named = true;
  showTarget();
};
measureInput.onchange = () => (present.measure = measureInput.value);
byId("next").onclick = nextFile;
dialog.onclose = () => {
  if (dialog.open) return; // this event comes late, and another file has come first
  waiting = [];
  preview.clear();
  upload.clear();
  showCollection();
};
