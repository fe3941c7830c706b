// The address holds the whole view, as in `#digits?view=groups&min_similarity=0.9`, so reloads, links and Back work.

let listener = () => {};

/** The collection's `name`, and every setting that is given. All are strings. */
export function address() {
  const [name, ...rest] = location.hash.slice(1).split("?");
  const settings = [...new URLSearchParams(rest.join("?"))].filter(([, value]) => value);
  return { ...Object.fromEntries(settings), name };
}

/** The link to this view with some changes. An empty value drops a setting, and any change leaves the page of rows. */
export function linkTo(changes) {
  const { name, ...settings } = { ...address(), cursor: "", ...changes };
  const query = String(new URLSearchParams(Object.entries(settings).filter(([, value]) => value)));
  return query ? `#${name}?${query}` : `#${name}`;
}

export const linkToSearch = (id) => linkTo({ view: "", q: id, as: "" });

/** Show a link's view, even if it is the present one. With `replace`, Back skips the view that is left. */
export function go(link, { replace = false } = {}) {
  history[replace || link === location.hash ? "replaceState" : "pushState"](null, "", link);
  listener();
}

export function onMove(show) {
  listener = show;
  addEventListener("hashchange", () => show());
}
