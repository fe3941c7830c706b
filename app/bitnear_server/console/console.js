// What the console shows: on every move, the view that the address names, from the collections as they are now.

import { address, go, linkTo, onMove } from "./address.js";
import { json } from "./api.js";
import { showHeader, showList } from "./collections.js";
import { onFiles } from "./files.js";
import { showGroups } from "./groups.js";
import { offerImport } from "./importing.js";
import { askForKey, storedKey } from "./key.js";
import { byId, element, fill, note } from "./page.js";
import { showRows } from "./rows.js";
import { showSearch } from "./search.js";
import { showSettings, withDefaults } from "./settings.js";
import { leaveStudies, showStudies } from "./studies.js";
import { task } from "./task.js";

const VIEWS = [
  { view: "search", title: "Search", show: showSearch },
  { view: "rows", title: "Rows", show: showRows },
  { view: "groups", title: "Groups", show: showGroups, needsBits: true },
  { view: "measures", title: "Measures", show: showStudies, needsBits: true },
];
const WATCH_MILLISECONDS = 2000;

const tabs = VIEWS.map(({ title }) => element("a", {}, title));
let collections = null;
let measures = null;
let place = null;

const placeNow = () => `${address().name} ${address().view}`;
const chosen = () => collections?.find(({ name }) => name === address().name);
const suits = ({ needsBits }, collection) => !(needsBits && collection.dimensions);

/** All but the view's own content, from what is known so far. */
function showFrame() {
  const collection = chosen();
  showList(collections ?? [], collection);
  byId("change-key").hidden = !storedKey();
  byId("welcome").hidden = collections?.length !== 0;
  byId("collection").hidden = !collection;
  document.title = collection ? `${collection.name} · bitnear` : "bitnear";
  if (!collection) return;

  const state = withDefaults(address(), collection);
  showHeader(state, collection);
  showSettings(
    state,
    collection,
    measures.find(({ measure }) => measure === state.measure),
  );
  VIEWS.forEach((each, number) => {
    const href = linkTo({ view: number ? each.view : "" });
    Object.assign(tabs[number], {
      href,
      hidden: !suits(each, collection),
      ariaCurrent: String(each.view === state.view),
    });
  });
}

async function load(signal) {
  if (!measures) {
    ({ measures } = await json("measures", { signal }));
    for (const select of document.querySelectorAll("select[name=measure]")) {
      fill(select, ...measures.map(({ measure }) => element("option", {}, measure)));
    }
  }
  ({ collections } = await json("collections", { signal }));
  if (!address().name && collections.length) {
    history.replaceState(null, "", linkTo({ name: collections[0].name }));
    place = placeNow();
  }
}

function showView(signal) {
  const collection = chosen();
  if (!collection) return [collections.length > 0 && note(`There is no collection named “${address().name}”.`)];
  if (collection.state === "unreadable")
    return [note("This collection cannot be opened. The command “bitnear check” tells more.")];
  if (!collection.count)
    return [note("This collection has no rows yet. Import a file into it, or write to it by the API.")];
  const state = withDefaults(address(), collection);
  const view = VIEWS.find((each) => each.view === state.view && suits(each, collection));
  return view ? view.show(state, collection, signal) : [note(`This collection has no view “${state.view}”.`)];
}

const refresh = task(
  async (signal) => {
    await load(signal);
    showFrame();
    return showView(signal);
  },
  { status: byId("status"), output: byId("output") },
);

function show() {
  if (place !== placeNow()) {
    refresh.clear();
    leaveStudies();
  }
  place = placeNow();
  showFrame();
  refresh();
}

/** While there are no rows to show, look out for some. A failure here is not news: the next move will report it. */
async function watchForRows() {
  if (collections && !chosen()?.count && !document.hidden && !document.querySelector("dialog[open]")) {
    const now = await json("collections", { mayAsk: false }).catch(() => ({ collections }));
    if (JSON.stringify(now.collections) !== JSON.stringify(collections)) show();
  }
  setTimeout(watchForRows, WATCH_MILLISECONDS);
}

// A link in the output is about to be replaced, and what it leads to begins at the top.
byId("output").addEventListener("click", ({ target, ctrlKey, metaKey }) => {
  if (!target.closest("a") || ctrlKey || metaKey) return;
  byId("output").focus({ preventScroll: true });
  byId("tabs").scrollIntoView({ block: "nearest" });
});
byId("change-key").onclick = async () => (await askForKey()) && show();
onFiles((files) => offerImport(files, (name) => go(name ? `#${name}` : location.hash || "#")));

fill(byId("tabs"), ...tabs);
onMove(show);
show();
watchForRows();
