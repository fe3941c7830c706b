// Calls to the service. Paths are relative, so that the console works behind a proxy's prefix.

import { byId, say } from "./page.js";

const KEY = "bitnear-key";
let asking = null;

/** Requests that are refused together share one question. The key lasts as long as the tab. */
function askForKey() {
  const dialog = byId("key");
  const input = dialog.querySelector("input");
  asking ??= new Promise((resolve) => {
    say(byId("key-note"), sessionStorage.getItem(KEY) ? "That key was refused." : "It is kept until this tab closes.");
    input.value = "";
    dialog.onclose = () => {
      if (input.checkValidity()) sessionStorage.setItem(KEY, input.value.trim());
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

/** The response, or an error with the problem's detail. A request with a body is a POST. */
async function send(path, { query = {}, body, signal } = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const url = given.length ? `${path}?${new URLSearchParams(given)}` : path;
  const key = sessionStorage.getItem(KEY);
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(url, { method: body === undefined ? "GET" : "POST", headers, body, signal });
  if (response.status === 401) {
    await askForKey();
    return send(path, { query, body, signal });
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `the service answered ${response.status}`);
}

/** Integers that a JavaScript number would round keep their digits, where the browser allows. */
function keepDigits(_, value, context) {
  const rounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return rounded && context ? JSON.rawJSON(context.source) : value;
}

export const json = async (path, options) => JSON.parse(await (await send(path, options)).text(), keepDigits);

export async function svg(path, options) {
  const response = await send(path, { ...options, query: { ...options.query, format: "svg" } });
  return response.text();
}
