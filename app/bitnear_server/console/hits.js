// The query and its hits as cards, each with its bits as a grid.

import { counted, element } from "./page.js";

const KINDS = ["neither", "row", "query", "both"]; // indexed by 2 × the query's bit + the row's
const style = getComputedStyle(document.documentElement);
const COLOURS = KINDS.map((kind) => style.getPropertyValue(`--${kind}`));

/** A square where the length allows one, as for pictures, and otherwise a word a line. */
export function defaultColumns(bits) {
  return Number.isInteger(Math.sqrt(bits)) ? Math.sqrt(bits) : bits > 256 ? 64 : Math.min(bits, 16);
}

export function unpack(hex, { bits, bit_order }) {
  return Uint8Array.from({ length: bits }, (_, bit) => {
    const byte = parseInt(hex.slice(2 * (bit >> 3), 2 * (bit >> 3) + 2), 16);
    return (byte >> (bit_order === "little" ? bit % 8 : 7 - (bit % 8))) & 1;
  });
}

function grid(query, row, columns) {
  const canvas = element("canvas", { width: columns, height: Math.ceil(query.length / columns), role: "img" });
  const context = canvas.getContext("2d");
  const counts = [0, 0, 0, 0];
  query.forEach((bit, position) => {
    const kind = 2 * bit + row[position];
    counts[kind] += 1;
    context.fillStyle = COLOURS[kind];
    context.fillRect(position % columns, Math.floor(position / columns), 1, 1);
  });
  canvas.ariaLabel = `${counts[3]} bits in both, ${counts[2]} only in the query, ${counts[1]} only in the row`;
  return { canvas, counts };
}

const line = (text) => element("small", { textContent: text, title: text });

function describe(metadata) {
  const fields = Object.entries(metadata ?? {});
  const shown = fields.map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
  return line(shown.join(", "));
}

/** `record` is the query's row, or just its vector. */
export function queryCard(record, query, columns) {
  const { canvas, counts } = grid(query, query, columns);
  const name = record.id === undefined ? "Query" : `Query: ${record.id}`;
  canvas.ariaLabel = "the query's bits";
  const title = element("b", { title: name }, name);
  return element("li", { className: "card" }, title, canvas, line(counted(counts[3], "one")), describe(record.metadata));
}

/** `row` is null if the hit's bits could not be read. Its id is a button that makes it the query. */
export function hitCard(hit, query, row, columns, pick) {
  const distance = Number.isInteger(hit.distance) ? hit.distance : hit.distance.toFixed(4);
  const card = element(
    "li",
    { className: "card" },
    element("button", { title: `Search from ${hit.id}`, onclick: () => pick(hit.id) }, hit.id),
    element("data", { value: hit.distance, title: "distance" }, distance),
  );
  if (row) {
    const { canvas, counts } = grid(query, row, columns);
    const tally = [3, 2, 1].map((kind) => element("span", { className: KINDS[kind] }, counts[kind]));
    card.append(canvas, element("small", { ariaHidden: "true" }, ...tally));
  }
  card.append(describe(hit.metadata));
  return card;
}
