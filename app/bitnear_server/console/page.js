// Building the page. Strings only ever become text nodes, so nothing that is stored can become markup.

export const byId = (id) => document.getElementById(id);

/** Children that are null or false are left out, so that a part can stand behind a condition. */
export function element(tag, properties = {}, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.filter((child) => child !== false && child !== null && child !== undefined));
  return node;
}

export const note = (...children) => element("p", { className: "note" }, ...children);
export const button = (text, onclick) => element("button", { type: "button", onclick }, text);
export const list = (texts) => element("ul", {}, ...texts.map((text) => element("li", {}, text)));
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const asText = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/** An SVG as an image, in which nothing can run. */
export function picture(svg, alt) {
  const src = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
  return element("img", { src, alt, onload: () => URL.revokeObjectURL(src) });
}

export function onSubmit(form, listener) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    listener(event);
  });
}
