// Building the page. Strings only ever become text nodes, so nothing that is stored can become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function say(note, ...children) {
  note.classList.remove("error");
  note.replaceChildren(...children);
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/**
 * A function that runs `work(signal)` once calls have paused for `delay` ms. Each call cancels the one before, so a
 * slow old answer never replaces a newer one. A failure is shown in `note`, after `clear` has removed what is stale.
 */
export function latest(work, { note, clear = () => {}, delay = 0 }) {
  let current = new AbortController();
  const run = async () => {
    current.abort();
    const { signal } = (current = new AbortController());
    await new Promise((resolve) => setTimeout(resolve, delay));
    try {
      signal.throwIfAborted();
      await work(signal);
    } catch (error) {
      if (signal.aborted) return;
      clear();
      say(note, error.message);
      note.classList.add("error");
    }
  };
  run.cancel = () => current.abort();
  return run;
}
