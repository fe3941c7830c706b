// The user's files: how they arrive, and what their names and first bytes say.

import { byId } from "./page.js";

const COMPRESSED = /\.(gz|bz2|xz|zst|zip)$/i;
const SUFFIX = /\.([a-z][a-z0-9]*)$/i;
const BY_LINES = /\.(csv|tsv|txt|smi|sdf|fps|jsonl)$/i;
const SAMPLE_BYTES = 2 ** 21;

/** Files may be chosen, or dropped anywhere on the page. Dragged text is left to the browser. */
export function onFiles(take) {
  const input = byId("files");
  for (const chooser of document.querySelectorAll(".drop")) chooser.onclick = () => input.click();
  input.onchange = () => {
    if (input.files.length) take([...input.files]);
    input.value = "";
  };
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop" && event.dataTransfer.files.length) take([...event.dataTransfer.files]);
    });
  }
}

export const suffixOf = (file) => file.name.replace(COMPRESSED, "").match(SUFFIX)?.[1].toLowerCase();

/** A name like the file's that none of the collections has. Names are ASCII, so other scripts leave nothing to go by. */
export function freeName(file, collections) {
  const stem = file.name.replace(COMPRESSED, "").replace(SUFFIX, "").normalize("NFKD").replace(/\p{M}/gu, "");
  const plain = stem
    .toLowerCase()
    .replace(/[^\w.-]+/g, "_")
    .slice(0, 100);
  const base = plain.replace(/^[_.-]+|[_.-]+$/g, "") || "collection";
  const taken = new Set(collections.map(({ name }) => name.toLowerCase()));
  let name = base;
  for (let number = 2; taken.has(name); number += 1) name = `${base}-${number}`;
  return name;
}

/** As much as a preview needs: the first whole records of a large text file, and all of any other. */
export async function sampleOf(file) {
  const start = await file
    .slice(0, SAMPLE_BYTES)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`${file.name} cannot be read. It may be a folder, or have changed since it was chosen.`);
    });
  if (file.size <= SAMPLE_BYTES || !BY_LINES.test(file.name)) return file;
  const text = new TextDecoder("latin1").decode(start); // one character a byte
  const lastRecord = suffixOf(file) === "sdf" ? text.lastIndexOf("\n$$$$") + "\n$$$$".length : text.lastIndexOf("\n");
  return lastRecord > SAMPLE_BYTES / 2 && !text.includes("\0") ? file.slice(0, lastRecord) : file;
}
