// Work that takes a while: its sign of waiting, its failure, and the way to try again.

import { askForKey, storedKey } from "./key.js";
import { button, element, fill } from "./page.js";

/**
 * A function that runs `work(signal)`, and tells in the element `status` how that goes. Each call cancels the one
 * before, so a slow old answer never replaces a newer one. What is in `output` is dimmed meanwhile, and gives way to
 * the nodes that the work returns, or to nothing if it fails. `explain` gives the children that stand for an error.
 */
export function task(
  work,
  { status, output = element("div"), waiting = "Working…", explain = (error) => [error.message] },
) {
  let current = new AbortController();

  function settle(nodes, ...message) {
    output.ariaBusy = "false";
    fill(output, ...nodes);
    fill(status, ...message);
  }

  function fail(error) {
    const lacksRights = error.status === 401 || (error.status === 403 && storedKey());
    const mayPass = error.status === 0 || error.status >= 500;
    const remedy = lacksRights
      ? button("Enter another key", async () => (await askForKey()) && run())
      : mayPass && button("Try again", run);
    settle([], element("span", { className: "error" }, ...explain(error)), remedy);
  }

  function stop() {
    current.abort();
    settle([], element("span", {}, "Stopped."), button("Try again", run));
  }

  async function run() {
    current.abort();
    const { signal } = (current = new AbortController());
    output.ariaBusy = "true";
    fill(status, element("span", { className: "waiting" }, waiting, button("Cancel", stop)));
    try {
      const nodes = await work(signal);
      if (!signal.aborted) settle(nodes ?? []);
    } catch (error) {
      if (!signal.aborted) fail(error);
    }
  }

  run.clear = () => {
    current.abort();
    settle([]);
  };
  return run;
}

/** A task in an element of its own. */
export function panel(work, options = {}) {
  const status = element("p", { className: "status", role: "status" });
  const output = element("div", { className: "stack" });
  return { node: element("div", {}, status, output), run: task(work, { status, output, ...options }) };
}
