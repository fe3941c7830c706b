// Rows or hits under their heading: as a table or as grids of bits, and as a download.

import { go, linkTo } from "./address.js";
import { ID_COLUMN, fieldColumns, scoreColumn } from "./columns.js";
import { downloadButton } from "./csv.js";
import { defaultWidth, grids } from "./grids.js";
import { element } from "./page.js";
import { numberIn } from "./settings.js";
import { rowTable } from "./table.js";

const MOST_WIDTH = 1024;

export const showsBits = (state, collection) => state.layout === "bits" && !collection.dimensions;

export const heading = (title, ...tools) => element("header", {}, element("h3", {}, title), ...tools);

function layoutSwitch({ cursor }, bits) {
  const choice = (text, layout, current) =>
    element("a", { href: linkTo({ layout, cursor }), ariaCurrent: String(current) }, text);
  const choices = [choice("Table", "", !bits), choice("Bits", "bits", bits)];
  return element("nav", { className: "switch", ariaLabel: "Layout" }, ...choices);
}

function widthOf(state, collection) {
  const width = state.width ? numberIn(state.width, "Bits a line") : defaultWidth(collection.bits);
  return Math.min(Math.max(Math.round(width), 1), MOST_WIDTH);
}

function widthField({ cursor }, value) {
  const onchange = ({ target }) => target.reportValidity() && go(linkTo({ width: target.value, cursor }));
  const input = element("input", { type: "number", min: 1, max: MOST_WIDTH, value, onchange });
  return element("label", { className: "inline" }, "Bits a line", input);
}

export function results(title, rows, { state, collection, query = null }) {
  if (!rows.length) return [heading(title)];
  const bits = showsBits(state, collection);
  const width = bits && widthOf(state, collection);
  const columns = [ID_COLUMN, scoreColumn(rows), ...fieldColumns(rows)].filter(Boolean);
  return [
    heading(
      title,
      bits && widthField(state, width),
      !collection.dimensions && layoutSwitch(state, bits),
      downloadButton(`${collection.name}-${state.view}.csv`, columns, rows),
    ),
    ...(bits ? grids(rows, query, collection, width) : [rowTable(rows)]),
  ];
}
