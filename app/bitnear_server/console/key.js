// The API key, which lasts as long as the tab.

import { byId, fill } from "./page.js";

const STORED = "bitnear-key";
const dialog = byId("key");
let asking = null;

export const storedKey = () => sessionStorage.getItem(STORED);

/** Whether a key was entered. Requests that are refused together share one question. */
export function askForKey(reason = "") {
  const input = dialog.querySelector("input");
  asking ??= new Promise((resolve) => {
    fill(byId("key-note"), `${reason} The key is kept until this tab closes.`);
    input.value = dialog.returnValue = "";
    dialog.onclose = () => {
      const entered = dialog.returnValue === "enter";
      if (entered) sessionStorage.setItem(STORED, input.value.trim());
      asking = null;
      resolve(entered);
    };
    dialog.showModal();
  });
  return asking;
}
