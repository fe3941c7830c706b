// The form of settings. It mirrors the address, and turns the address into the options of a request.

import { go, linkTo } from "./address.js";
import { tryJson } from "./api.js";
import { byId, fill, onSubmit } from "./page.js";

const SLIDE_MILLISECONDS = 150; // browsers limit how often the address may change

const form = byId("settings");
const controls = [...form.elements].filter((control) => control.name);
const mirrored = new Map(); // for each control, its setting in the address, and what the control made of that
let drag = null;

/** The address, with the collection's defaults where it is silent. */
export function withDefaults(address, collection) {
  const state = { view: "search", measure: collection.measure, beta: String(collection.beta), ...address };
  return { k: "20", weights: "1, 1", method: "components", ...state };
}

/** `measure` is the row of the property table for the chosen measure, if there is one. */
export function showSettings(state, collection, measure) {
  const ranked = state.view !== "rows" && !(state.view === "search" && state.as === "substructure");
  const measured = ranked && !collection.dimensions;
  const bounded = ranked && state.view !== "measures";
  const shown = {
    q: state.view === "search",
    as: state.view === "search",
    k: state.view === "search",
    method: state.view === "groups",
    measure: measured,
    beta: measured && measure?.uses_beta,
    weights: measured && state.measure === "tversky",
    min_similarity: bounded && state.measure !== "hamming",
    max_distance: bounded && state.measure === "hamming",
    filter: state.view !== "measures",
  };
  for (const control of controls) {
    control.closest("label").hidden = !shown[control.name];
    const setting = state[control.name] ?? "";
    if (mirrored.get(control)?.setting === setting) continue; // what is being typed there stays
    control.value = setting;
    mirrored.set(control, { setting, value: control.value });
  }
  fill(byId("beta-value"), state.beta);
  fill(byId("submit"), { search: "Search", groups: "Find groups" }[state.view] ?? "Show");
  byId("as-substructure").hidden = !collection.fingerprint;
  form.elements.q.placeholder = `An id, ${collection.fingerprint ? "a SMILES, " : ""}or a vector`;
}

const isEdited = (control) => control.value !== mirrored.get(control).value;

function commit(options) {
  const edited = controls.filter(isEdited);
  for (const control of edited) mirrored.set(control, { setting: control.value, value: control.value });
  go(linkTo(Object.fromEntries(edited.map(({ name, value }) => [name, value]))), options);
}

export function numberIn(text, label) {
  const number = text.trim() ? Number(text) : NaN;
  if (!Number.isFinite(number)) throw new Error(`${label} must be a number, not “${text}”.`);
  return number;
}

function weightsIn(text) {
  const parts = text.split(",");
  if (parts.length !== 2 || !parts.every((part) => part.trim())) {
    throw new Error(`Weights must be two numbers, as in “0.9, 0.1”, not “${text}”.`);
  }
  return parts.map((part) => numberIn(part, "A weight"));
}

export function measureOf(state, collection) {
  if (collection.dimensions) return {};
  const weights = state.measure === "tversky" ? weightsIn(state.weights) : undefined;
  return { measure: state.measure, beta: numberIn(state.beta, "β"), weights };
}

/** Null if none is set. Hamming's is in bits, so a change of measure never reads one kind as the other. */
export function thresholdOf(state) {
  const name = state.measure === "hamming" ? "max_distance" : "min_similarity";
  return state[name] ? { [name]: numberIn(state[name], "The threshold") } : null;
}

export function filterOf(state) {
  if (!state.filter?.trim()) return undefined;
  const filter = tryJson(state.filter);
  if (!filter) throw new Error(`The filter must be JSON, as in ${form.elements.filter.placeholder}.`);
  return filter;
}

/** A drag of the slider is shown as it goes, and is one step for Back. */
function slide() {
  drag ??= { moved: false, timer: null };
  drag.timer ??= setTimeout(() => {
    commit({ replace: drag.moved });
    drag = { moved: true, timer: null };
  }, SLIDE_MILLISECONDS);
}

onSubmit(form, () => commit());
form.elements.beta.addEventListener("input", slide);
form.addEventListener("change", ({ target }) => {
  if (isEdited(target)) commit({ replace: drag?.moved });
  clearTimeout(drag?.timer);
  drag = null;
});
form.elements.q.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  commit();
});
