// The view "Groups": near-duplicates or Butina clusters, the largest first.

import { linkTo } from "./address.js";
import { jsonLines, pathOf, rowsById } from "./api.js";
import { ID_COLUMN } from "./columns.js";
import { downloadButton } from "./csv.js";
import { button, counted, element, note } from "./page.js";
import { heading } from "./results.js";
import { filterOf, measureOf, thresholdOf } from "./settings.js";
import { rowTable } from "./table.js";
import { panel } from "./task.js";

const GROUPS_AT_ONCE = 10;
const ROWS_AT_ONCE = 5;
const MEANINGS = {
  components: "A group holds all the rows that a chain of near pairs links, so its ends may lie far apart.",
  butina: "Every row of a cluster lies within the threshold of its centre, which comes first.",
};
const COLUMNS = [
  { name: "group", value: (member) => member.group },
  ID_COLUMN,
  { name: "centre", value: (member) => member.centre },
];

/** Those of two rows or more, each with its centre first. */
function groupsOf(members) {
  const isCentre = ({ id, centre }) => id === centre;
  return [...Map.groupBy(members, ({ cluster }) => cluster).values()]
    .filter((group) => group.length > 1)
    .map((group) => group.sort((a, b) => isCentre(b) - isCentre(a)))
    .sort((a, b) => b.length - a.length);
}

function groupSection(group, number, collection) {
  let shown = ROWS_AT_ONCE;
  const { node, run } = panel(async (signal) => {
    const rows = await rowsById(
      collection,
      group.slice(0, shown).map(({ id }) => id),
      signal,
    );
    const more = button("More rows", () => {
      shown *= 4;
      run();
    });
    return [rowTable(rows.filter(Boolean)), shown < group.length && more];
  });
  run();
  const title = element("h4", {}, `Group ${number}: ${counted(group.length, "row")}`);
  return element("section", { className: "group" }, title, node);
}

function groupList(groups, collection) {
  const sections = element("div", { className: "stack" });
  const more = button("More groups", extend);
  function extend() {
    const start = sections.children.length;
    const next = groups.slice(start, start + GROUPS_AT_ONCE);
    sections.append(...next.map((group, place) => groupSection(group, start + place + 1, collection)));
    more.hidden = sections.children.length === groups.length;
  }
  extend();
  return [sections, more];
}

function askForThreshold({ measure }) {
  const [text, example] =
    measure === "hamming" ? ["4 bits", { max_distance: "4" }] : ["a similarity of 0.9", { min_similarity: "0.9" }];
  return note(
    "Say how near two rows must be to belong together. ",
    element("a", { href: linkTo(example) }, `Try ${text}.`),
  );
}

export async function showGroups(state, collection, signal) {
  const threshold = thresholdOf(state);
  if (!threshold) return [askForThreshold(state)];
  const body = { method: state.method, ...measureOf(state, collection), ...threshold, filter: filterOf(state) };
  const members = await jsonLines(pathOf(collection, "clusters"), { body, signal });
  const groups = groupsOf(members);
  const grouped = groups.flatMap((group, place) => group.map((member) => ({ ...member, group: place + 1 })));
  const title = `${counted(groups.length, "group")}, with ${grouped.length.toLocaleString("en")} of ${counted(members.length, "row")}`;
  return [
    heading(title, groups.length > 0 && downloadButton(`${collection.name}-groups.csv`, COLUMNS, grouped)),
    note(MEANINGS[state.method], " Rows that stand alone are left out."),
    ...groupList(groups, collection),
  ];
}
