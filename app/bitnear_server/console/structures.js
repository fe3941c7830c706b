// Molecules as drawings, which the service makes once they come near the screen.

import { text } from "./api.js";
import { element, fill, picture } from "./page.js";

const MOST_KEPT = 500;
const drawings = new Map();

export const smilesOf = ({ metadata }) => (typeof metadata.smiles === "string" ? metadata.smiles : null);

async function draw(frame) {
  const { smiles } = frame.dataset;
  if (drawings.size >= MOST_KEPT) drawings.clear();
  try {
    if (!drawings.has(smiles)) drawings.set(smiles, await text("structure", { body: { smiles } }));
    fill(frame, picture(drawings.get(smiles), `The structure of ${smiles}`));
  } catch (error) {
    frame.classList.add("undrawn");
    fill(frame, element("small", { title: error.message }, error.status === 501 ? "needs RDKit" : "not drawn"));
  }
}

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      draw(target);
    }
  },
  { rootMargin: "400px" },
);

/** Null for a row that is no molecule. Callers also show the SMILES as text, which is all there is without RDKit. */
export function structure(row) {
  if (!smilesOf(row)) return null;
  const frame = element("span", { className: "structure" });
  frame.dataset.smiles = smilesOf(row);
  watcher.observe(frame);
  return frame;
}
