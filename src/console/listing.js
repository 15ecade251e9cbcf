// listing.js - the page that lists the entities of one kind, however many there are.

import { h } from "./dom.js";
import { live } from "./live.js";
import { count } from "./units.js";
import { actions, button, heading, quiet, searchBox, table } from "./widgets.js";

/** @import {Content} from "./dom.js" */

const STEP = 100;

/**
 * @template {{Name: string}} Item
 * @param {AbortSignal} signal
 * @param {object} list
 * @param {string} list.title
 * @param {Content} list.create A button.
 * @param {() => Promise<Item[]>} list.load
 * @param {Record<string, (item: Item) => Content>} list.columns
 * @param {string} list.empty
 * @param {() => Content} [list.note] Below the rows.
 * @param {number} [list.pauseMs]
 * @param {{label: string, test: (item: Item) => boolean}} [list.only] A checkbox that filters.
 */
export function listing(
  signal,
  { title, create, load, columns, empty, only, note, pauseMs = 3000 },
) {
  let shown = STEP;
  const search = searchBox("Filter by name", () => view.redraw());
  const checkbox = h("input", { type: "checkbox", onchange: () => view.redraw() });
  const showMore = () => {
    shown += STEP;
    view.redraw();
  };

  /** @type {(all: Item[]) => Content} */
  const draw = (all) => {
    const part = search.value.trim().toLowerCase();
    const items = all.filter(
      (item) => item.Name.toLowerCase().includes(part) && (!checkbox.checked || only?.test(item)),
    );
    return h(
      "div",
      { class: "card" },
      table(
        items.slice(0, shown),
        (item) => item.Name,
        columns,
        all.length ? (checkbox.checked ? "None is chosen." : "No name has that in it.") : empty,
      ),
      items.length > 0 && note?.(),
      items.length > shown &&
        actions(quiet(`${shown} of ${count(items.length)}`), button("Show more", showMore)),
    );
  };
  const view = live(signal, load, draw, pauseMs);
  return [
    heading(title, search, only && h("label", { class: "inline" }, checkbox, only.label), create),
    view.element,
  ];
}
