// Downloads as CSV. As in the service's own files, no text is a live spreadsheet formula.

import { asText, button, element } from "./page.js";

const FORMULA = /^(?![-+]\d+(\.\d+)?$)([\t\r\n]|\s*[-+=@])/;
const BYTE_ORDER_MARK = "\ufeff"; // without it, Excel misreads UTF-8

/** All text is quoted, since a spreadsheet may also part cells at semicolons or tabs. */
function cell(value) {
  if (value === undefined || value === null) return "";
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  const text = asText(value);
  return `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

export function downloadButton(filename, columns, rows) {
  return button("Download CSV", () => {
    const table = [columns.map(({ name }) => name), ...rows.map((row) => columns.map(({ value }) => value(row)))];
    const lines = table.map((values) => `${values.map(cell).join(",")}\r\n`);
    const href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, ...lines], { type: "text/csv" }));
    element("a", { href, download: filename }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}
