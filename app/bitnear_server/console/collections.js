// The list of collections, and what can be done to the chosen one as a whole.

import { go, linkTo } from "./address.js";
import { pathOf, text } from "./api.js";
import { button, byId, counted, element, fill } from "./page.js";
import { measureOf } from "./settings.js";
import { task } from "./task.js";

let change = null;

const applyChange = task((signal) => change(signal).then(() => []), {
  status: byId("collection-status"),
  output: element("div"),
});

function size({ count, bits, dimensions, state }) {
  if (state === "unreadable") return state;
  const length = dimensions ? counted(dimensions, "dimension") : counted(bits, "bit");
  return `${counted(count, "row")} × ${length}${state === "ok" ? "" : `, ${state}`}`;
}

/** Links that are there already are kept, and so is the focus on one. */
export function showList(collections, chosen) {
  const nav = byId("collections");
  const old = new Map([...nav.children].map((link) => [link.hash, link]));
  const links = collections.map((each) => {
    const link = old.get(`#${each.name}`) ?? element("a", { href: `#${each.name}` });
    link.ariaCurrent = String(each === chosen);
    const [name, small] = link.children.length ? link.children : fill(link, element("span"), element("small")).children;
    name.textContent = each.name;
    small.textContent = size(each);
    return link;
  });
  if (links.length !== old.size || links.some((link, place) => link !== nav.children[place])) fill(nav, ...links);
}

function defaultButton(state, collection) {
  const differs = state.measure !== collection.measure || Number(state.beta) !== collection.beta;
  if (!differs || collection.dimensions) return null;
  return button("Make this measure the default", () => {
    change = async (signal) => {
      const { measure, beta } = measureOf(state, collection);
      await text(pathOf(collection), { method: "PATCH", body: { measure, beta }, signal });
      go(linkTo({ measure: "", beta: "" }), { replace: true });
    };
    applyChange();
  });
}

function confirmDeletion(collection) {
  const dialog = byId("delete");
  fill(byId("delete-title"), `Delete ${collection.name} (${size(collection)})?`);
  dialog.returnValue = "";
  dialog.onclose = () => {
    if (dialog.returnValue !== "delete") return;
    change = async (signal) => {
      await text(pathOf(collection), { method: "DELETE", signal });
      go("#", { replace: true });
    };
    applyChange();
  };
  dialog.showModal();
}

export function showHeader(state, collection) {
  if (byId("name").textContent !== collection.name) applyChange.clear();
  fill(byId("name"), collection.name);
  fill(byId("about"), [size(collection), collection.fingerprint].filter(Boolean).join(" · "));
  fill(byId("default"), defaultButton(state, collection));
  byId("ask-delete").onclick = () => confirmDeletion(collection);
}
