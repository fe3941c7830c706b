// The options that say how a file is read. Each is automatic until the user sets it, and shows what the service chose.

import { byId, element, fill } from "./page.js";

const FORMATS = ["csv", "tsv", "smi", "sdf", "fps", "json", "jsonl", "parquet", "npy"];
const FORMS = ["hex", "bits", "bytes", "ones", "base64", "fps", "int8", "signed_bytes", "int64", "uint64", "smiles"];
const FINGERPRINTS = ["morgan", "morgan3", "fcfp", "rdkit", "atom_pair", "torsion", "pattern", "maccs"];
const WORDING = { "": "none: number the rows", pattern: "pattern, which also finds substructures" };

/** An option with `values` is a menu, to which the file's `columns` may be added. Any other is typed. */
const OPTIONS = [
  { option: "vector_column", label: "Vector column", values: [], columns: true, main: true },
  { option: "id_column", label: "Id column", values: [""], columns: true, main: true },
  { option: "fingerprint", label: "Fingerprint", values: FINGERPRINTS, main: true },
  { option: "format", label: "Format", values: FORMATS },
  { option: "vector_form", label: "Vector form", values: FORMS },
  { option: "bits", label: "Bits" },
  { option: "bit_order", label: "Bit order", values: ["big", "little"] },
  { option: "dimensions", label: "Dimensions" },
  { option: "precision", label: "Precision", values: ["float32", "float16"] },
  { option: "repeated_ids", label: "Repeated ids", values: ["number", "first", "last", "error"] },
  { option: "encoding", label: "Encoding" },
  { option: "delimiter", label: "Delimiter" },
  { option: "header_line", label: "Header line" },
  { option: "decimal_mark", label: "Decimal mark", values: [".", ","] },
  { option: "vector_column", label: "Columns of bits", hint: "first:last" },
];

let fields = [];

/** A menu's values are JSON, which keeps the automatic choice apart from the empty name of no column. */
function offer({ control, option, values, columns, hint }, inspection) {
  const choice = inspection?.choices.find((each) => each.option === option);
  const open = choice?.value === null;
  const automatic = open ? "choose…" : choice?.value ? `${choice.value} (automatic)` : "automatic";
  control.ariaInvalid = String(open && !hint);
  if (!values) {
    control.placeholder = hint ?? automatic;
    return;
  }
  const names =
    columns && inspection ? [...(choice?.candidates ?? []), ...inspection.columns.map(({ name }) => name)] : [];
  const kept = control.value;
  const all = new Set([...names, ...values, ...(kept ? [JSON.parse(kept)] : [])]);
  const worded = (value) => (values.includes(value) && WORDING[value]) || value;
  const entries = [...all].map((value) => new Option(worded(value), JSON.stringify(value)));
  fill(control, new Option(automatic, ""), ...entries).value = kept;
}

/** A fresh form, in which nothing is left of the file before. */
export function resetOptions(suffix, onchange) {
  fields = OPTIONS.map((each) => ({ ...each, control: element(each.values ? "select" : "input", { onchange }) }));
  const labelled = (main) =>
    fields
      .filter((field) => Boolean(field.main) === main)
      .map(({ label, control }) => element("label", {}, label, control));
  fill(byId("main-options"), ...labelled(true));
  fill(byId("other-options"), ...labelled(false));
  byId("more-options").open = false;
  showChoices(null);
  if (FORMATS.includes(suffix)) fields.find(({ option }) => option === "format").control.value = JSON.stringify(suffix);
}

export function showChoices(inspection) {
  for (const field of fields) offer(field, inspection);
}

export function chosenOptions() {
  const set = fields.filter(({ control }) => control.value);
  return Object.fromEntries(
    set.map(({ option, values, control }) => [option, values ? JSON.parse(control.value) : control.value]),
  );
}

/** A message of the service, with each `option` under the name that it has here. Those that it names come into view. */
export function inOurWords(message) {
  const plain = message.replace(/(give )?`skip_invalid`/, (_, give) => `${give ? "press " : ""}“Import the good rows”`);
  return plain.replace(/`(\w+)`/g, (whole, name) => {
    const named = OPTIONS.find(({ option }) => option === name);
    if (named && !named.main) byId("more-options").open = true;
    return named ? `“${named.label}”` : whole;
  });
}
