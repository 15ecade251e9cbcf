// widgets.js - the small parts that pages are made of.

import { h, patch, svg } from "./dom.js";
import { refresh } from "./live.js";
import { NoAnswer, reasonOf } from "./platform.js";
import { count } from "./units.js";

/** @import {Content} from "./dom.js" */
/** @typedef {"good" | "warn" | "bad" | "idle"} Level */

const NOTICE_MS = 5000;
const NOTICES_MAX = 4;
const LINES_UNFOLDED = 5;

/**
 * Tells of an outcome. A failure, or one with hints, stays until it is dismissed.
 * @param {Level} level
 * @param {string} text
 * @param {Content[]} hints
 */
export function notify(level, text, hints = []) {
  const dismiss = h("button", { class: "plain", "aria-label": "Dismiss" }, "×");
  const notice = h(
    "div",
    { class: `notice ${level}` },
    h(
      "div",
      {},
      h("strong", {}, text),
      hints.map((hint) => h("p", {}, hint)),
    ),
    dismiss,
  );
  dismiss.onclick = () => notice.remove();
  const all = document.getElementById("notices");
  all?.append(notice);
  if (all && all.children.length > NOTICES_MAX) all.firstElementChild?.remove();
  if (level === "good" && !hints.length) setTimeout(() => notice.remove(), NOTICE_MS);
}

/**
 * Tells that a call did its work, with the node's hints, and shows the new state.
 * @param {string} text
 * @param {SB.Result} result
 */
export function done(text, result) {
  notify("good", text, result.Hint);
  refresh();
}

// Work may end between the two clicks of a double click, or while a key is held down. The second
// would then repeat it, or press the button that has taken its place.
document.addEventListener(
  "click",
  (event) => {
    const isButton =
      event.target instanceof Element && event.target.closest("button:not(.repeats)");
    if (event.detail < 2 || !isButton) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && !(event.target instanceof HTMLTextAreaElement))
    event.preventDefault();
});

/**
 * Marks the element as busy during the work. Does nothing if it already is.
 * @param {Element} element
 * @param {() => unknown} work
 */
export async function whileBusy(element, work) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true"; // Unlike `disabled`, it keeps the focus.
  try {
    await work();
  } finally {
    element.ariaBusy = null;
  }
}

export const progress = () => h("p", { class: "quiet progress" }, "Waiting for the node…");

/**
 * @param {string} label
 * @param {() => unknown} action If it fails, the person is told why.
 */
export function button(label, action, kind = "") {
  /** @param {unknown} error */
  const tell = (error) =>
    error instanceof NoAnswer
      ? notify("warn", `${label}: ${error.message}`, [NoAnswer.consequence])
      : notify("bad", `${label} failed`, [reasonOf(error)]);
  /** @param {Event} event */
  const onclick = ({ currentTarget: self }) =>
    whileBusy(/** @type {Element} */ (self), action).catch(tell);
  return h("button", { type: "button", class: kind, "data-key": label, onclick }, label);
}

/**
 * A list that may have a line for every node. All but its first few are folded.
 * @param {string} label
 * @param {Content[]} lines
 */
export function foldedList(label, lines) {
  const items = lines.map((line) => h("li", {}, line));
  const rest = items.splice(LINES_UNFOLDED);
  const summary = h("summary", {}, `and ${count(rest.length)} more`);
  if (rest.length) items.push(h("li", {}, h("details", {}, summary, h("ul", {}, rest))));
  return items.length > 0 && h("ul", { "aria-label": label }, items);
}

/** @param {string[]} lines One for each node that an answer leaves out. */
export function gapAlert(lines) {
  return h("div", { class: "alert", role: "alert" }, foldedList("What is left out", lines));
}

/** @param {Element} source Its text is copied. */
export function copyButton(source) {
  const copy = button(
    "Copy",
    () => {
      getSelection()?.selectAllChildren(source);
      // A page that is served without TLS has no navigator.clipboard.
      patch(copy, document.execCommand("copy") ? "Copied" : "Selected: copy it by hand");
    },
    "copy",
  );
  return copy;
}

/**
 * Has the browser download it.
 * @param {string} name
 * @param {Blob} contents
 */
export function saveFile(name, contents) {
  const url = URL.createObjectURL(contents);
  h("a", { href: url, download: name }).click();
  URL.revokeObjectURL(url);
}

/** @param {string[]} parts */
export function address(...parts) {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

/**
 * @param {string} page
 * @param {string} name
 */
export function link(page, name) {
  return h("a", { href: address(page, name) }, name);
}

/**
 * @param {Level} level
 * @param {string} text
 */
export function badge(level, text) {
  return h("span", { class: `badge ${level}` }, text);
}

/** @param {string} state Of a queue or an input. */
export function stateBadge(state) {
  const isMild = ["paused", "lagging", "dead-lettering"].includes(state);
  return badge(state === "healthy" ? "good" : isMild ? "warn" : "bad", state);
}

/** @param {Content} text */
export const quiet = (text) => h("span", { class: "quiet" }, text);

/** @param {Content} text */
export const code = (text) => h("code", {}, text);

/** @param {Content[]} content */
export const actions = (...content) => h("div", { class: "actions" }, ...content);

export const countersNote = () =>
  h("p", { class: "quiet note" }, "Totals count from the last start of the node that keeps them.");

/** @param {SB.Acl} acl */
export function aclOf({ Entry: entries }) {
  return entries.length ? entries.join(", ") : quiet("administrators only");
}

/**
 * @param {string} title
 * @param {Content[]} controls
 */
export function heading(title, ...controls) {
  return h("header", { class: "heading" }, h("h1", { tabindex: -1 }, title), actions(...controls));
}

/**
 * @param {string} title
 * @param {Content} content
 * @param {Content[]} controls
 */
export function card(title, content, ...controls) {
  return h(
    "section",
    { class: "card", "data-key": title },
    h("header", { class: "heading" }, h("h2", {}, title), actions(...controls)),
    content,
  );
}

/** @param {Record<string, Content>} pairs Those with no value are left out. */
export function facts(pairs) {
  const given = Object.entries(pairs).filter(([, value]) => value || value === 0);
  return h(
    "dl",
    { class: "facts" },
    given.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/**
 * On a narrow screen each row becomes a block.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => string} keyOf
 * @param {Record<string, (item: Item) => Content>} columns
 * @param {string} empty What to say if there are no items.
 */
export function table(items, keyOf, columns, empty) {
  if (!items.length) return h("p", { class: "empty" }, empty);
  const entries = Object.entries(columns);
  const row = (/** @type {Item} */ item) =>
    h(
      "tr",
      { "data-key": keyOf(item) },
      entries.map(([name, cell]) => h("td", { "data-label": name }, cell(item))),
    );
  return h(
    "table",
    { class: "list" },
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        entries.map(([name]) =>
          h(
            "th",
            { scope: "col" },
            name === "Actions" ? h("span", { class: "unseen" }, name) : name,
          ),
        ),
      ),
    ),
    h("tbody", {}, items.map(row)),
  );
}

/** @param {SB.TestStep[]} steps */
export function stepTable(steps) {
  return table(
    steps,
    (step) => step.Name,
    {
      Step: ({ Name, Passed }) =>
        badge(Passed ? "good" : "bad", `${Name} ${Passed ? "passed" : "failed"}`),
      Detail: (step) => step.Detail,
    },
    "No step was made.",
  );
}

/**
 * A bar of `used` out of `whole`, with a mark at `mark`.
 * @param {number} used
 * @param {number} whole
 * @param {number} [mark]
 */
export function bar(used, whole, mark) {
  const percent = (/** @type {number} */ part) =>
    `${Math.min(100, (100 * part) / (whole || 1)).toFixed(1)}%`;
  return svg(
    "svg",
    { class: "bar", "aria-hidden": "true" },
    svg("rect", { class: "track", width: "100%", y: 3, height: 8, rx: 4 }),
    svg("rect", { class: "used", width: percent(used), y: 3, height: 8, rx: 4 }),
    mark !== undefined && svg("line", { x1: percent(mark), x2: percent(mark), y1: 0, y2: 14 }),
  );
}

/**
 * @param {string} label
 * @param {string[]} options
 * @param {string} chosen
 * @param {(choice: string) => void} onChoice
 */
export function chooser(label, options, chosen, onChoice) {
  const onchange = (/** @type {Event} */ event) =>
    onChoice(/** @type {HTMLSelectElement} */ (event.target).value);
  const select = h(
    "select",
    { onchange },
    options.map((option) =>
      h("option", { selected: option === chosen, "data-key": option }, option),
    ),
  );
  return h("label", { class: "inline" }, label, select);
}

/**
 * @param {string} label
 * @param {() => void} oninput
 */
export function searchBox(label, oninput) {
  return h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    maxlength: 64,
    oninput,
  });
}
