// dialog.js - modal dialogs. One that holds work which would be lost is closed only by its buttons.
//
// Such work is a request that is under way (aria-busy), or whatever is marked data-unsaved: a form
// that has been edited, or a secret that is shown once.

import { h, patch } from "./dom.js";
import { reasonOf } from "./platform.js";
import { actions, button, copyButton, notify, progress } from "./widgets.js";

/** @import {Content} from "./dom.js" */

/** @param {Element} dialog */
const holdsWork = (dialog) => dialog.querySelector("[aria-busy], [data-unsaved]") !== null;

const openDialogs = () => [...document.querySelectorAll("dialog")].filter((dialog) => dialog.open);

/** For when the page below them changes. */
export function closeIdleDialogs() {
  for (const dialog of openDialogs()) if (!holdsWork(dialog)) dialog.close();
}

// A dialog's own cancel event would not do: a browser lets a page refuse it only once.
document.addEventListener("keydown", (event) => {
  const dialog = openDialogs().at(-1);
  if (event.key !== "Escape" || !dialog || !holdsWork(dialog)) return;
  event.preventDefault();
  /** @type {HTMLElement | null} */ (dialog.querySelector(".dismiss"))?.focus();
});

window.addEventListener("beforeunload", (event) => {
  if (openDialogs().some(holdsWork)) event.preventDefault();
});

/**
 * @param {string} title
 * @param {(close: () => void) => Content} content
 */
export function openDialog(title, content) {
  const dialog = h("dialog", { "aria-label": title });
  dialog.onclose = () => dialog.remove();
  patch(
    dialog,
    h("h2", {}, title),
    content(() => dialog.close()),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * @param {string} title
 * @param {Content[]} content
 */
export function openMessage(title, ...content) {
  return openDialog(title, (close) =>
    h("div", { class: "stack" }, ...content, actions(button("Close", close, "primary dismiss"))),
  );
}

/**
 * Opens at once, and shows what `load` gives. If it is closed before that, a notice offers it.
 * @param {string} title
 * @param {() => Promise<Content>} load
 */
export async function openResult(title, load) {
  const body = h("div", { class: "stack", role: "status" }, progress());
  const dialog = openMessage(title, body);
  patch(body, await load().catch((error) => h("p", { class: "alert" }, reasonOf(error))));
  if (!dialog.open)
    notify("idle", `${title} has ended`, [button("Show", () => openMessage(title, body))]);
}

/**
 * Shows a secret that the node cannot show again.
 * @param {string} title
 * @param {string} label
 * @param {string} text
 * @param {Content[]} advice
 */
export function openSecret(title, label, text, ...advice) {
  const secret = h("output", { class: "token", id: "secret", "data-unsaved": true }, text);
  openMessage(
    title,
    h("p", {}, "Copy it now. The node keeps only its hash, and cannot show it again."),
    h("div", { class: "field" }, h("label", { for: secret.id }, label), secret, copyButton(secret)),
    ...advice,
  );
}
