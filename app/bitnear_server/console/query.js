// What the text in the query box stands for: a row, a molecule or a vector.

import { linkTo } from "./address.js";
import { json, pathOf, rowsById, tryJson } from "./api.js";
import { counted, element } from "./page.js";

/** The text as a vector of the API. Brackets may also begin a SMILES, and over 16 decimal digits are no hex hash. */
function vectorIn(text, { bits, dimensions }) {
  if (dimensions) return tryJson(text.startsWith("[") ? text : `[${text}]`) ?? text;
  if (bits === 64 && /^-\d+$/.test(text)) return { int64: text };
  if (bits === 64 && /^[1-9]\d{16,19}$/.test(text)) return { uint64: text };
  return /^[[{"]/.test(text) ? (tryJson(text) ?? text) : text;
}

/** The name of a vector's form, which shows once the service has decoded it to `hex`. */
function formOf(vector, hex, bits) {
  if (Array.isArray(vector)) return vector.length === bits ? "a list of bits" : "a list of packed bytes";
  if (typeof vector !== "string") return vector.smiles ? "a SMILES" : `a vector in the form “${Object.keys(vector)}”`;
  const digits = vector.toLowerCase().replace(/^[0\\]x/, "");
  if (digits.padEnd(digits.length + (digits.length % 2), "0") === hex) return "hex";
  return /^[01]+$/.test(vector) ? "zeros and ones" : "a SMILES";
}

async function asVector(text, collection, signal) {
  const vector = vectorIn(text.trim(), collection);
  if (collection.dimensions) {
    if (!Array.isArray(vector)) throw new Error(`a vector is a list of ${counted(collection.dimensions, "number")}`);
    return { source: { vector }, row: { metadata: {} }, form: `a list of ${counted(vector.length, "number")}` };
  }
  const { vector: hex } = await json(pathOf(collection, "decode"), { body: { vector }, signal });
  const form = formOf(vector, hex, collection.bits);
  const metadata = form === "a SMILES" ? { smiles: vector.smiles ?? vector } : {};
  return { source: { vector }, row: { vector: hex, metadata }, form };
}

const fromRow = (row, ...reading) => ({ source: { id: row.id }, row, reading });
const fromVector = (vector) => ({ ...vector, reading: [`Read as ${vector.form}.`] });

/**
 * The query: its `source` for a search, its `row` to show, and the children that tell its `reading`.
 * An id comes first, and where the text is a vector too, the reading says so.
 */
export async function readQuery({ q, as }, collection, signal) {
  if (!q) {
    const { items } = await json(pathOf(collection, "vectors"), { query: { limit: 1 }, signal });
    return fromRow(items[0], "There is no query yet, so this is the first row.");
  }
  if (as === "vector") return fromVector(await asVector(q, collection, signal));

  const [rows, vector] = await Promise.all([
    rowsById(collection, [q, q.trim() || q], signal).catch(unlessInvalid([])),
    as === "id" ? null : asVector(q, collection, signal).catch((error) => ({ error })),
  ]);
  const row = rows.find(Boolean);
  if (row) {
    const other =
      vector?.form && element("a", { href: linkTo({ as: "vector" }) }, `Read it as ${vector.form} instead.`);
    return fromRow(row, "Read as the id of a row. ", other);
  }
  if (vector?.form) return fromVector(vector);
  const kind = collection.fingerprint ? "a molecule or a vector" : "a vector";
  throw new Error(`No row has this id${vector ? `, and it cannot be read as ${kind}: ${vector.error.message}` : "."}`);
}

/** A text that could not be an id, such as a long list of bits, is simply not one. */
const unlessInvalid = (fallback) => (error) => (error.status === 422 ? fallback : Promise.reject(error));
