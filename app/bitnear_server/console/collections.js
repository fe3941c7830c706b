// The list of collections, and what can be done to the chosen one as a whole.

import { go, linkTo } from "./address.js";
import { pathOf, text } from "./api.js";
import { button, byId, counted, element, fill } from "./page.js";
import { task } from "./task.js";

/** Runs a request that changes the chosen collection, and then goes to `link`. */
function change(collection, request, link) {
  const work = async (signal) => {
    await text(pathOf(collection), { ...request, signal });
    go(link, { replace: true });
  };
  task(work, { status: byId("collection-status") })();
}

function size({ count, bits, dimensions, state }) {
  if (state === "unreadable") return state;
  const length = dimensions ? counted(dimensions, "dimension") : counted(bits, "bit");
  return `${counted(count, "row")} × ${length}${state === "ok" ? "" : `, ${state}`}`;
}

/** The links are made anew only if they differ, so that one which has the focus keeps it. */
export function showList(collections, chosen) {
  const nav = byId("collections");
  const links = collections.map((each) =>
    element("a", { href: `#${each.name}` }, each.name, element("small", {}, size(each))),
  );
  if (nav.textContent !== links.map((link) => link.textContent).join("")) fill(nav, ...links);
  collections.forEach((each, place) => (nav.children[place].ariaCurrent = String(each === chosen)));
}

function defaultButton(state, collection) {
  const differs = state.measure !== collection.measure || Number(state.beta) !== collection.beta;
  if (!differs || collection.dimensions) return null;
  const request = { method: "PATCH", body: { measure: state.measure, beta: Number(state.beta) } };
  return button("Make this measure the default", () => change(collection, request, linkTo({ measure: "", beta: "" })));
}

function confirmDeletion(collection) {
  const dialog = byId("delete");
  fill(byId("delete-title"), `Delete ${collection.name} (${size(collection)})?`);
  dialog.returnValue = "";
  dialog.onclose = () => {
    if (dialog.returnValue === "delete") change(collection, { method: "DELETE" }, "#");
  };
  dialog.showModal();
}

export function showHeader(state, collection) {
  if (byId("name").textContent !== collection.name) fill(byId("collection-status"));
  fill(byId("name"), collection.name);
  fill(byId("about"), [size(collection), collection.fingerprint].filter(Boolean).join(" · "));
  fill(byId("default"), defaultButton(state, collection));
  byId("ask-delete").onclick = () => confirmDeletion(collection);
}
