// The view "Measures": charts and a table that help to choose a measure, a β and a threshold.

import { json, pathOf, text } from "./api.js";
import { element, note, onSubmit, picture } from "./page.js";
import { propertyTable } from "./properties.js";
import { measureOf } from "./settings.js";
import { panel } from "./task.js";

let kept = null; // the cards that no setting changes, which are slow to make and last until the view is left

/** The chart's title states its finding. With `repeated`, that also stands above it as text. */
async function chart(path, { query, repeated = false, ...options }) {
  const svg = await text(path, { ...options, query: { ...query, format: "svg" } });
  const finding = svg.match(/<title>([^<]*)/)[1];
  return [
    repeated && element("p", { className: "finding" }, finding),
    element("div", { className: "scroll", tabIndex: 0 }, picture(svg, finding)),
  ];
}

const card = (title, advice, ...content) =>
  element("section", { className: "card chart" }, element("h3", {}, title), note(advice), ...content);

function accuracyForm(fields, measure) {
  const label = element("select", {}, ...fields.map((field) => element("option", { value: field }, field)));
  if (fields.includes("label")) label.value = "label";
  const parts = [
    element("label", { className: "grow" }, "Label field", label),
    element("button", {}, "Measure accuracy"),
  ];
  const form = element("form", { className: "fields" }, ...parts);
  onSubmit(form, measure);
  return { form, label };
}

async function lastingCards(collection, signal) {
  const { items } = await json(pathOf(collection, "vectors"), { query: { limit: 50 }, signal });
  const fields = [...new Set(items.flatMap(({ metadata }) => Object.keys(metadata)))];
  const accuracy = panel((signal) =>
    chart(pathOf(collection, "evaluate"), { body: { label: label.value }, repeated: true, signal }),
  );
  const { form, label } = accuracyForm(fields, accuracy.run);
  const entropy = panel((signal) => chart(pathOf(collection, "entropy/curves"), { signal }));
  const space = panel((signal) => chart("entropy", { query: { bits: 10 }, signal }));
  entropy.run();
  space.run();
  const cards = [
    card(
      "Which measure finds the right label?",
      "If a field names each row’s class, choose by this. A setting inside the best one’s interval may be just as good.",
      fields.length ? form : note("The first rows have no fields."),
      accuracy.node,
    ),
    card(
      "How widely does each measure spread the rows?",
      "Entropy shows this. It predicts accuracy poorly.",
      entropy.node,
    ),
    card("And without any data?", "The same for all vectors, as in Figure 1a of Zhang and Srihari.", space.node),
  ];
  return { cards, panels: [accuracy, entropy, space] };
}

export async function showStudies(state, collection, signal) {
  const measure = measureOf(state, collection);
  const properties = await propertyTable(measure, collection, signal);
  if (collection.count < 2) return properties;

  const histogram = await chart(pathOf(collection, "entropy"), { query: measure, signal });
  const advice = "Most pairs are unrelated, so set a threshold clear of them. A similarity is 1 minus the distance.";
  const spread = card("How far apart are the rows?", advice, ...histogram);
  kept ??= await lastingCards(collection, signal);
  return [element("div", { className: "charts" }, spread, ...kept.cards), ...properties];
}

export function leaveStudies() {
  for (const { run } of kept?.panels ?? []) run.clear();
  kept = null;
}
