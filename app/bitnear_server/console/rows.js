// The view "Rows": a collection page by page, in write order.

import { linkTo } from "./address.js";
import { json, pathOf } from "./api.js";
import { counted, element } from "./page.js";
import { results } from "./results.js";
import { filterOf } from "./settings.js";

const PAGE = 50;

export async function showRows(state, collection, signal) {
  const filter = filterOf(state);
  const query = { limit: PAGE, cursor: state.cursor, filter: JSON.stringify(filter) };
  const [{ items, cursor }, { count }] = await Promise.all([
    json(pathOf(collection, "vectors"), { query, signal }),
    filter ? json(pathOf(collection, "count"), { body: { filter }, signal }) : collection,
  ]);
  const all = `${counted(count, "row")}${filter ? " within the filter" : ""}`;
  const page = (text, cursor) => element("a", { href: linkTo({ cursor }) }, text);
  const pages = [state.cursor ? page("First page", "") : null, cursor && page("Next page", cursor)];
  return [
    ...results(items.length < count ? `${items.length} of ${all}` : all, items, { state, collection }),
    element("nav", { className: "tools", ariaLabel: "Pages" }, ...pages),
  ];
}
