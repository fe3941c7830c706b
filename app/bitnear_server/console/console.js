// What the console shows, and when. The forms hold all the state but the chosen collection.

import { json, svg } from "./api.js";
import { defaultColumns, hitCard, queryCard, unpack } from "./hits.js";
import { byId, counted, element, latest, say } from "./page.js";

const search = byId("search").elements;
const upload = byId("import").elements;
const evaluate = byId("evaluate").elements;

let collections = [];
let measures = [];
let chosen = null;

const inCollection = (route) => `collections/${encodeURIComponent(chosen.name)}/${route}`;
const readRow = (id, signal) => json(inCollection(`vectors/${encodeURIComponent(id)}`), { signal });

function setting() {
  const measure = search.measure.value;
  const weights = measure === "tversky" ? search.weights.value.split(",").map(Number) : undefined;
  return { measure, beta: search.beta.valueAsNumber, weights };
}

/** Pasted JSON goes to the service as it was typed, since parsing it here would round a 64-bit hash. */
function readPasted(signal) {
  const text = search.vector.value.trim();
  const vector = /^[[{"]/.test(text) ? text : JSON.stringify(text);
  return json(inCollection("decode"), { body: `{"vector": ${vector}}`, signal });
}

function clearHits() {
  byId("results").hidden = true;
}

const showHits = latest(
  async (signal) => {
    const fromRow = search.by.value === "id";
    const invalid = byId("search").querySelector(":invalid");
    if (invalid) throw new Error(`${invalid.labels[0].textContent.trim()}: ${invalid.validationMessage}`);
    if (!chosen.count || !(fromRow ? search.row : search.vector).value) {
      clearHits();
      return say(byId("plan"), chosen.count ? "Pick a row, or paste a vector." : "This collection is empty.");
    }
    const record = await (fromRow ? readRow(search.row.value, signal) : readPasted(signal));
    const source = fromRow ? { id: record.id } : { vector: Array.from(unpack(record.vector, chosen), Number) };
    const body = JSON.stringify({ ...source, ...setting(), k: search.k.valueAsNumber });
    const { hits, plan } = await json(inCollection("search"), { body, signal });
    const rows = await Promise.all(hits.map((hit) => readRow(hit.id, signal).catch(() => null)));
    signal.throwIfAborted();

    const query = unpack(record.vector, chosen);
    const columns = search.columns.valueAsNumber;
    const bitsOf = (row) => (row?.vector ? unpack(row.vector, chosen) : null);
    const cards = hits.map((hit, rank) => hitCard(hit, query, bitsOf(rows[rank]), columns, pickRow));
    byId("hits").replaceChildren(queryCard(record, query, columns), ...cards);
    byId("results").hidden = false;
    const share = `${+(100 * plan.scanned).toFixed(1)}% of the rows were counted.`;
    say(byId("plan"), element("b", {}, plan.strategy), ` ${plan.reason}. ${share}`);
  },
  { note: byId("plan"), clear: clearHits, delay: 40 },
);

function propertyRow(row) {
  const cell = (text, className = "") => element("td", { className }, text);
  const verdict = (holds) => (holds === null ? cell("–") : holds ? cell("yes", "yes") : cell("no"));
  return element(
    "tr",
    { title: row.reason, ariaCurrent: String(Boolean(chosen) && row.measure === search.measure.value) },
    element("th", { scope: "row" }, row.measure),
    cell(row.formula, "formula"),
    verdict(row.triangle_inequality),
    row.partial_metric && !row.metric ? cell("partial") : verdict(row.metric),
    cell(row.published?.metric ?? "–"),
    verdict(row.tii),
    cell(row.strategy),
  );
}

const showProperties = latest(
  async (signal) => {
    const own = chosen && (await json(inCollection("properties"), { query: setting(), signal }));
    const query = own ? { beta: own.beta, bits: own.bits, max_ones: own.max_ones } : {};
    const table = await json("measures", { query, signal });
    const rows = table.measures.map((row) => (row.measure === own?.measure ? own : row));
    byId("properties").replaceChildren(...rows.map(propertyRow));
    const limits = own ? `; TII for N = ${own.bits} and λ = M = ${own.max_ones}` : "";
    say(byId("table-note"), `at β = ${rows[0].beta}${limits}`);
  },
  { note: byId("table-note"), delay: 40 },
);

/** A function that fills a figure from `request(signal)`; its `clear` empties the figure. */
function picture(id, request, caption, delay = 0) {
  const image = byId(id).querySelector("img");
  const note = byId(id).querySelector("figcaption");
  const hide = () => (image.hidden = true);
  const show = latest(
    async (signal) => {
      if (image.hidden) say(note, "Working…");
      const drawing = await request(signal);
      URL.revokeObjectURL(image.src);
      image.src = URL.createObjectURL(new Blob([drawing], { type: "image/svg+xml" }));
      image.alt = drawing.match(/<title>([^<]*)/)[1];
      image.hidden = false;
      say(note, caption);
    },
    { note, clear: hide, delay },
  );
  show.clear = () => {
    show.cancel();
    hide();
    say(note);
  };
  return show;
}

const showHistogram = picture(
  "histogram",
  (signal) => svg(inCollection("entropy"), { query: setting(), signal }),
  "How far apart the rows are under the chosen measure: a guide to thresholds.",
  250,
);
const showEntropy = picture(
  "entropy",
  (signal) => svg(inCollection("entropy/curves"), { signal }),
  "Entropy shows how widely a measure spreads its distances. It predicts accuracy poorly.",
  100,
);
const showSpace = picture(
  "space",
  (signal) => svg("entropy", { query: { bits: 10 }, signal }),
  "The same without any data, as in Figure 1a of Zhang and Srihari.",
);
const showAccuracy = picture(
  "accuracy",
  (signal) => svg(inCollection("evaluate"), { body: JSON.stringify({ label: evaluate.label.value }), signal }),
  "Choose by this. A setting inside the best one's interval may be just as good.",
);

function showControls() {
  const measure = measures.find((row) => row.measure === search.measure.value);
  byId("by-id").hidden = search.by.value !== "id";
  byId("by-vector").hidden = search.by.value === "id";
  byId("by-beta").hidden = measure.measure === "tversky";
  byId("by-weights").hidden = measure.measure !== "tversky";
  say(byId("beta-value"), search.beta.value, measure.uses_beta ? "" : " (no effect)");
}

function showSetting() {
  showControls();
  showHits();
  showProperties();
  if (chosen.count > 1) showHistogram();
}

function pickRow(id) {
  search.by.value = "id";
  search.row.value = id;
  showControls();
  search.row.focus({ preventScroll: true }); // the button that had the focus is about to be replaced
  showHits();
}

const showCollection = latest(
  async (signal) => {
    const { items } = await json(inCollection("vectors"), { query: { limit: 50 }, signal });
    const fields = [...new Set(items.flatMap((item) => Object.keys(item.metadata)))];
    byId("rows").replaceChildren(...items.map(({ id }) => element("option", { value: id })));
    byId("fields").replaceChildren(...fields.map((value) => element("option", { value })));
    evaluate.label.value = fields[0] ?? "";
    search.by.value = "id";
    search.row.value = items[0]?.id ?? "";
    search.measure.value = chosen.measure;
    search.beta.value = chosen.beta;
    search.columns.value = defaultColumns(chosen.bits);
    byId("search").hidden = false;
    byId("curves").hidden = chosen.count < 2;
    say(byId("collections-note"));
    showSetting();
    if (chosen.count > 1) showEntropy();
  },
  { note: byId("collections-note") },
);

function choose(collection) {
  chosen = collection;
  history.replaceState(null, "", `#${chosen.name}`);
  showHits.cancel();
  clearHits();
  for (const figure of [showHistogram, showEntropy, showAccuracy]) figure.clear();
  showCollection();
}

const showCollections = latest(
  async (signal) => {
    ({ measures } = await json("measures", { signal }));
    ({ collections } = await json("collections", { signal }));
    search.measure.replaceChildren(...measures.map(({ measure }) => element("option", {}, measure)));
    const first = collections.find(({ name }) => `#${name}` === location.hash) ?? collections[0];
    const choices = collections.map((each) =>
      element(
        "label",
        {},
        element("input", { type: "radio", name: "chosen", checked: each === first, onchange: () => choose(each) }),
        each.name,
        element("small", {}, `${counted(each.count, "row")} × ${counted(each.bits, "bit")}`),
      ),
    );
    byId("collections").replaceChildren(...choices);
    showSpace();
    if (first) return choose(first);
    say(byId("collections-note"), "There are none yet: import a file.");
    showProperties();
  },
  { note: byId("collections-note") },
);

function warnOfExisting() {
  const exists = collections.some(({ name }) => name === upload.collection.value);
  say(byId("import-note"), exists ? "That collection exists: rows with the same ids will be replaced." : "");
}

function offerImport() {
  const [file] = upload.file.files;
  say(byId("file-name"), file?.name ?? "Drop or choose a file");
  byId("import-options").hidden = !file;
  if (!file) return;
  const [stem, ...suffixes] = file.name.toLowerCase().replace(/\.gz$/, "").split(".");
  upload.collection.value = stem.replace(/[^\w-]+/g, "_");
  upload.format.value = suffixes.at(-1) ?? "";
  upload.collection.focus();
  warnOfExisting();
}

const importFile = latest(
  async (signal) => {
    const name = upload.collection.value;
    const query = { format: upload.format.value, bits: upload.bits.value };
    const options = { query, body: upload.file.files[0], signal };
    say(byId("import-note"), "Importing…");
    byId("import-options").inert = true;
    const sent = json(`collections/${encodeURIComponent(name)}/import`, options);
    const { imported, notes } = await sent.finally(() => (byId("import-options").inert = false));
    byId("import").reset();
    offerImport();
    say(byId("import-note"), [`Imported ${counted(imported, "row")} into ${name}.`, ...notes].join("\n"));
    history.replaceState(null, "", `#${name}`);
    showCollections();
  },
  { note: byId("import-note") },
);

function handle(target, type, listener) {
  target.addEventListener(type, (event) => {
    event.preventDefault();
    listener(event);
  });
}

handle(byId("search"), "input", ({ target }) => {
  if (["measure", "beta", "weights"].includes(target.name)) return showSetting();
  showControls();
  showHits();
});
handle(byId("search"), "submit", showHits);
handle(byId("evaluate"), "submit", () => {
  showAccuracy.clear();
  showAccuracy();
});
handle(byId("import"), "submit", importFile);
handle(upload.file, "change", offerImport);
handle(upload.collection, "input", warnOfExisting);

// A file may be dropped anywhere on the page; dragged text is left to the browser.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type !== "drop") return;
    upload.file.files = event.dataTransfer.files;
    offerImport();
  });
}

showCollections();
