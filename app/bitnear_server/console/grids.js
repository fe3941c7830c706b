// Rows as cards, each with its bits as a grid in which those of the query are marked.

import { scoreColumn } from "./columns.js";
import { counted, element } from "./page.js";
import { fieldList, searchLink } from "./table.js";

const KINDS = ["neither", "row", "query", "both"]; // indexed by 2 × the query's bit + the row's
const LEGEND = { both: "in both", query: "only in the query", row: "only in the row" };
const style = getComputedStyle(document.documentElement);
const COLOURS = KINDS.map((kind) => style.getPropertyValue(`--${kind}`));

/** A square where the length allows one, as for pictures, and otherwise a word a line. */
export function defaultWidth(bits) {
  return Number.isInteger(Math.sqrt(bits)) ? Math.sqrt(bits) : bits > 256 ? 64 : Math.min(bits, 16);
}

export function unpack(hex, { bits, bit_order }) {
  return Uint8Array.from({ length: bits }, (_, bit) => {
    const byte = parseInt(hex.slice(2 * (bit >> 3), 2 * (bit >> 3) + 2), 16);
    return (byte >> (bit_order === "little" ? bit % 8 : 7 - (bit % 8))) & 1;
  });
}

function grid(query, row, width) {
  const canvas = element("canvas", { width, height: Math.ceil(query.length / width), role: "img" });
  const context = canvas.getContext("2d");
  const counts = { neither: 0, row: 0, query: 0, both: 0 };
  query.forEach((bit, position) => {
    const kind = 2 * bit + row[position];
    counts[KINDS[kind]] += 1;
    context.fillStyle = COLOURS[kind];
    context.fillRect(position % width, Math.floor(position / width), 1, 1);
  });
  return { canvas, counts };
}

const swatches = (textOf) => Object.keys(LEGEND).map((kind) => element("span", { className: kind }, textOf(kind)));

/** `query` is a row too, or null where the rows are compared with nothing. */
export function grids(rows, query, collection, width) {
  const queryBits = query && unpack(query.vector, collection);
  const score = scoreColumn(rows);

  function card(row) {
    const bits = unpack(row.vector, collection);
    const compared = query && row !== query;
    const { canvas, counts } = grid(compared ? queryBits : bits, bits, width);
    const tally = compared ? swatches((kind) => counts[kind]) : [counted(counts.both, "one")];
    const told = Object.entries(LEGEND).map(([kind, text]) => `${counts[kind]} ${text}`);
    canvas.ariaLabel = compared ? told.join(", ") : tally[0];
    const parts =
      row === query
        ? [element("b", {}, "Query"), canvas]
        : [element("b", { className: "id" }, searchLink(row, row.id)), searchLink(row, canvas)];
    return element(
      "li",
      { className: "card" },
      ...parts,
      element("small", { ariaHidden: "true" }, ...tally),
      compared && element("span", {}, element("small", {}, `${score.title}: `), score.text(score.value(row))),
      fieldList(row),
    );
  }

  return [
    query && element("p", { className: "note" }, ...swatches((kind) => LEGEND[kind])),
    element("ol", { className: "grids plain" }, ...[query, ...rows].filter(Boolean).map(card)),
  ];
}
