// The table of the measures' formulas and properties, with what its symbols mean.

import { json, pathOf } from "./api.js";
import { note } from "./page.js";
import { heading } from "./results.js";
import { table } from "./table.js";

const verdict = (holds) => (holds === null ? "–" : holds ? "yes" : "no");

const COLUMNS = [
  { title: "Measure", className: "name", show: (row) => row.measure },
  { title: "Distance", show: (row) => row.formula },
  { title: "Triangle", show: (row) => verdict(row.triangle_inequality) },
  { title: "Metric", show: (row) => (row.partial_metric && !row.metric ? "partial" : verdict(row.metric)) },
  { title: "Metric in the paper", show: (row) => row.published?.metric ?? "–" },
  { title: "TII", show: (row) => verdict(row.tii) },
  { title: "Plan", show: (row) => row.strategy },
];

export async function propertyTable(measure, collection, signal) {
  const own = await json(pathOf(collection, "properties"), { query: measure, signal });
  const { beta, bits, max_ones } = own;
  const { measures } = await json("measures", { query: { beta, bits, max_ones }, signal });
  const rows = measures.map((row) => (row.measure === own.measure ? own : row));
  return [
    heading(`Formulas and properties at β = ${beta}`),
    note(
      `Of the N = ${bits} bits, S11 are set in both vectors, S10 only in the query, S01 only in the row, and S00 in `,
      "neither. β says how much those last count. A similarity is 1 minus the distance.",
    ),
    table(COLUMNS, rows, (row) => ({ title: row.reason, ariaCurrent: String(row === own) })),
    note(
      "Where the triangle inequality holds, a search can pass over rows (pivot); elsewhere it scans. The paper is Zhang ",
      "and Srihari’s, and TII is their triangle-inequality invariance. It depends on λ, the most bits that one vector ",
      `has set, and on M, the most that two share. In this collection λ = ${max_ones}, and M is taken to be as large.`,
    ),
  ];
}
