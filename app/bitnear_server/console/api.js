// Calls to the service. Paths are relative, so that the console works behind a proxy's prefix.

import { askForKey, storedKey } from "./key.js";

const NO_ANSWER = "The service did not answer. Check that it runs and can be reached.";

/** A request that the service refused or, with the `status` 0, never answered. */
class Failure extends Error {
  constructor({ status, responseText }) {
    super(status ? (tryJson(responseText)?.detail ?? `The service answered with the status ${status}.`) : NO_ANSWER);
    this.status = status;
  }
}

/** Integers that a JavaScript number would round keep their digits, where the browser allows. */
function keepDigits(_, value, context) {
  const rounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return rounded && context ? JSON.rawJSON(context.source) : value;
}

/** The value that a text spells, or undefined. */
export function tryJson(text) {
  try {
    return JSON.parse(text, keepDigits);
  } catch {
    return undefined;
  }
}

/** Not `fetch`, which cannot tell how much of a file has been sent. */
function exchange(path, key, { query = {}, body, method = body ? "POST" : "GET", signal, onProgress }) {
  const parameters = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined));
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open(method, parameters.size ? `${path}?${parameters}` : path);
    if (key) request.setRequestHeader("Authorization", `Bearer ${key}`);
    if (onProgress) request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onload = () => resolve(request);
    request.onabort = () => reject(signal?.reason);
    request.onerror = () => reject(new Failure(request));
    signal?.addEventListener("abort", () => request.abort());
    request.send(body instanceof Blob ? body : JSON.stringify(body));
  });
}

/**
 * The text of the reply. A `body` is a file or a JSON value, and makes the request a POST.
 * A missing key is asked for, unless `mayAsk` is false.
 */
export async function text(path, options = {}) {
  const key = storedKey();
  const reply = await exchange(path, key, options);
  if (reply.status < 300) return reply.responseText;
  if (reply.status === 401 && options.mayAsk !== false) {
    const hasNewKey = key !== storedKey() || (await askForKey(key ? "That key was refused." : ""));
    if (hasNewKey) return text(path, options);
  }
  throw new Failure(reply);
}

export const json = async (path, options) => JSON.parse(await text(path, options), keepDigits);

export async function jsonLines(path, options) {
  const lines = (await text(path, options))
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  if (lines.at(-1)?.error) throw new Error(lines.at(-1).error.detail);
  return lines;
}

export const pathOf = ({ name }, ...route) => ["collections", encodeURIComponent(name), ...route].join("/");

/** The rows, with null for a missing one. The ids go in the body, since a browser would take `..` for a step up. */
export async function rowsById(collection, ids, signal) {
  return (await json(pathOf(collection, "vectors/get"), { body: { ids }, signal })).items;
}
