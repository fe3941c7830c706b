// Tables with whole values. On a phone each row becomes a card, whose cells name their columns.

import { linkToSearch } from "./address.js";
import { fieldColumns, scoreColumn } from "./columns.js";
import { asText, element } from "./page.js";
import { smilesOf, structure } from "./structures.js";

/** Each column has a `title`, a function `show` from a row to the cell's content, and perhaps a `className`. */
export function table(columns, rows, rowProperties = () => ({})) {
  const heads = columns.map(({ title, className = "" }) => element("th", { scope: "col", className }, title));
  const cell = ({ title, show, className = "" }, row) => {
    const node = element("td", { className }, show(row));
    node.dataset.title = title;
    return node;
  };
  const lines = rows.map((row) => element("tr", rowProperties(row), ...columns.map((column) => cell(column, row))));
  const parts = [element("thead", {}, element("tr", {}, ...heads)), element("tbody", {}, ...lines)];
  return element("div", { className: "card scroll", tabIndex: 0 }, element("table", {}, ...parts));
}

export const searchLink = (row, content) =>
  element("a", { href: linkToSearch(row.id), title: "Search from this row" }, content);

/** Rows or hits. With `linked`, a row's id and its picture lead to a search from it. `more` are further columns. */
export function rowTable(rows, { linked = true, more = [] } = {}) {
  const link = (row, content) => (linked && content ? searchLink(row, content) : content);
  const score = scoreColumn(rows);
  const columns = [
    rows.some(smilesOf) && { title: "Structure", className: "picture", show: (row) => link(row, structure(row)) },
    { title: "Id", className: "id", show: (row) => link(row, row.id) },
    score && { title: score.title, className: "score", show: (row) => score.text(score.value(row)) },
    ...more,
    ...fieldColumns(rows).map(({ name, value }) => ({ title: name, show: (row) => asText(value(row)) })),
  ];
  return table(columns.filter(Boolean), rows);
}

export function fieldList(row) {
  const line = ({ name, value }) => element("li", {}, element("small", {}, `${name}: `), asText(value(row)));
  return element("ul", { className: "plain" }, ...fieldColumns([row]).map(line));
}
