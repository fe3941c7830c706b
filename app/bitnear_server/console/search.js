// The view "Search": the rows nearest to a query, or those that hold a substructure.

import { json, pathOf } from "./api.js";
import { counted, element, note } from "./page.js";
import { readQuery } from "./query.js";
import { results, showsBits } from "./results.js";
import { filterOf, measureOf, numberIn, thresholdOf } from "./settings.js";
import { structure } from "./structures.js";
import { fieldList } from "./table.js";

function queryCard({ row, reading }) {
  const name = row.id !== undefined && element("b", { className: "id" }, row.id);
  const words = element("div", {}, element("p", { id: "reading" }, ...reading), name, fieldList(row));
  return element("section", { id: "query", className: "card", ariaLabel: "The query" }, structure(row), words);
}

function planNote({ strategy, reason, scanned, exact }) {
  const share = `${+(100 * scanned).toFixed(1)}% of the rows were counted.`;
  const doubt = exact === false ? " This search is approximate: it may have missed a row." : "";
  return element("p", { id: "plan", className: "note" }, element("b", {}, strategy), ` ${reason}. ${share}${doubt}`);
}

const cutShort = (hits, k) => hits.length === k && note("There may be more: raise “Hits” to see them.");

async function nearest(state, collection, options, signal) {
  const threshold = thresholdOf(state);
  const measure = measureOf(state, collection);
  const query = await readQuery(state, collection, signal);
  const body = { ...query.source, ...measure, ...threshold, ...options };
  const { hits, plan } = await json(pathOf(collection, "search"), { body, signal });
  return [
    queryCard(query),
    ...results(`${counted(hits.length, "hit")} by ${plan.measure}`, hits, { state, collection, query: query.row }),
    threshold && cutShort(hits, options.k),
    planNote(plan),
  ];
}

async function holding(state, collection, options, signal) {
  if (!state.q) return [note("Enter a SMILES or a SMARTS, such as c1ccccc1O, to find the molecules that hold it.")];
  const body = { pattern: state.q.trim(), ...options };
  const { hits, plan } = await json(pathOf(collection, "substructure"), { body, signal });
  const rows = hits.map(({ id, vector, metadata }) => ({ id, vector, metadata })); // they are not ranked
  return [
    planNote(plan),
    ...results(`${counted(rows.length, "molecule")} with this substructure`, rows, { state, collection }),
    cutShort(hits, options.k),
  ];
}

export function showSearch(state, collection, signal) {
  const options = { k: numberIn(state.k, "Hits"), filter: filterOf(state), with_vectors: showsBits(state, collection) };
  return (state.as === "substructure" ? holding : nearest)(state, collection, options, signal);
}
