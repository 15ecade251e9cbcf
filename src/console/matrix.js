// matrix.js - a node's entities against its children. The node chooses the rows, and sends a page.

import { h, patch } from "./dom.js";
import { live } from "./live.js";
import { call } from "./platform.js";
import { sites } from "./polling.js";
import { isLocal, session } from "./session.js";
import { count, counted, since } from "./units.js";
import {
  actions,
  address,
  badge,
  button,
  chooser,
  foldedList,
  heading,
  quiet,
  searchBox,
} from "./widgets.js";

/** @import {PageContext} from "./live.js" */

const PAGE = 25;
const TYPING_MS = 150;
const WIDE_COLUMNS_MAX = 10;
const KINDS = ["all", "topic", "subscription", "principal", "service", "node", "source"];

/**
 * @param {SB.Row} row
 * @param {SB.Column} column
 * @param {SB.Cell | undefined} cell
 * @param {boolean} dense
 */
function drawCell(row, column, cell, dense) {
  if (!column.Reported) return h("td", { class: "unknown" }, "?");
  if (!cell) return h("td");
  const held = cell.Stamp?.Counter;
  const title = `${column.Name} has ${held ? `stamp ${held}` : "none"} of ${row.Name}${cell.Stale ? `, and is due ${row.Stamp.Counter}` : ""}`;
  if (cell.Stale)
    return h("td", { class: "stale", title }, dense ? "!" : `${held ?? "none"} · stale`);
  return h("td", { class: "current", title }, dense ? "•" : held);
}

/**
 * @param {SB.Row} row
 * @param {SB.Column[]} columns
 */
function drawRow(row, columns) {
  const cells = new Map(row.Cell.map((cell) => [cell.Child, cell]));
  return h(
    "tr",
    {},
    h(
      "th",
      { scope: "row" },
      quiet(`${row.Kind} `),
      row.Name,
      row.Deleted && badge("idle", "deleted"),
      row.Orphan && badge("warn", "orphan"),
      row.Unable.length > 0 &&
        badge("warn", `not in force at ${counted(row.Unable.length, "node")}`),
    ),
    h("td", { class: "stamp" }, row.Stamp.Counter),
    columns.map((column) =>
      drawCell(row, column, cells.get(column.Name), columns.length > WIDE_COLUMNS_MAX),
    ),
  );
}

/** @param {SB.Column} column */
function drawColumn({ Name, Contact, Held, Stale }) {
  const title = `${Name} is ${Contact.Connected ? "connected" : "cut off"}, and holds ${count(Held)}; ${count(Stale)} stale`;
  return h(
    "th",
    { scope: "col", class: Stale ? "warn" : undefined, title },
    h("span", {}, Name, !Contact.Connected && " ✕", Stale > 0 && ` (${count(Stale)})`),
  );
}

/**
 * @param {SB.Row[]} rows
 * @param {SB.Column[]} columns
 */
function drawGrid(rows, columns) {
  return h(
    "div",
    { class: "matrix", tabindex: 0, role: "region", "aria-label": "The matrix, which scrolls" },
    h(
      "table",
      { class: columns.length > WIDE_COLUMNS_MAX ? "dense" : undefined },
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          h("th", { scope: "col" }, "Entity"),
          h("th", { scope: "col" }, "Stamp"),
          columns.map(drawColumn),
        ),
      ),
      h(
        "tbody",
        {},
        rows.map((row) => drawRow(row, columns)),
      ),
    ),
  );
}

/** @param {SB.Row[]} rows */
function drawUnable(rows) {
  const lines = rows.flatMap(({ Kind, Name, Unable }) =>
    Unable.map(({ Node, Reason }) => `The ${Kind} ${Name} is not in force at ${Node}: ${Reason}.`),
  );
  return foldedList("Nodes that cannot honour a row", lines);
}

/** The nodes further down, which have no column. Those with stale cells come first. @param {SB.NodeStatus[]} nodes */
function drawSilent(nodes) {
  const lines = nodes
    .toSorted((a, b) => (b.Stale ?? 0) - (a.Stale ?? 0))
    .map(({ Name, State, LastHeard, Stale }) => [
      h("a", { href: address("nodes", Name) }, Name),
      ` is ${State}`,
      LastHeard && `, last heard ${since(LastHeard)} ago`,
      Boolean(Stale) && `, and is due ${counted(Stale ?? 0, "update")}`,
    ]);
  return foldedList("Silent nodes further down", lines);
}

/**
 * Green only if every node below is known to be up to date.
 * @param {string} node
 * @param {SB.Matrix} matrix
 */
function drawVerdict(node, { Child, Silent }) {
  const counts = [...Child, ...Silent].map(({ Stale }) => Stale ?? 0).filter(Boolean);
  const stale = counts.reduce((sum, one) => sum + one, 0);
  const silent =
    Silent.length + Child.filter(({ Reported, Contact }) => !Reported || !Contact.Connected).length;
  if (!stale && !silent)
    return badge("good", Child.length ? "no stale cells" : `${node} has no children`);
  return [
    stale > 0 &&
      badge("warn", `${counted(stale, "stale cell")} at ${counted(counts.length, "node")}`),
    silent > 0 && badge("warn", `${counted(silent, "node")} not heard`),
  ];
}

/** @param {PageContext} context */
export function matrixPage({ signal, names: [node = session.node] }) {
  let [offset, kind, drawn] = [0, "all", ""];
  const grid = h("div");

  const goToRow = (start = 0) => {
    offset = start;
    view.reload();
  };
  let typing = 0;
  const entities = searchBox("Filter entities", () => {
    clearTimeout(typing);
    typing = setTimeout(() => goToRow(), TYPING_MS);
  });
  const children = searchBox("Filter children", () => view.redraw());
  const onlyStale = h("input", { type: "checkbox", onchange: () => goToRow() });

  const load = async () => {
    const first = offset;
    const chosen = {
      Kind: kind === "all" ? undefined : kind,
      Containing: entities.value.trim(),
      OnlyStale: onlyStale.checked,
    };
    const matrix = await call("GetMatrix", { At: node, ...chosen, Offset: first, Limit: PAGE });
    if (first && first >= matrix.Count) goToRow();
    return { first, matrix };
  };

  /** @param {{first: number, matrix: SB.Matrix}} page */
  const draw = ({ first, matrix }) => {
    const part = children.value.trim().toLowerCase();
    const columns = matrix.Child.filter(
      (child) => child.Name.toLowerCase().includes(part) && (child.Stale || !onlyStale.checked),
    ).sort((a, b) => Math.sign(b.Stale) - Math.sign(a.Stale));

    // Thousands of cells are seldom any different.
    const snapshot = JSON.stringify([
      matrix.Row,
      columns.map((child) => ({ ...child, Contact: child.Contact.Connected })),
    ]);
    if (snapshot !== drawn)
      patch(
        grid,
        matrix.Row.length
          ? h("div", {}, drawGrid(matrix.Row, columns), drawUnable(matrix.Row))
          : h("p", { class: "empty" }, "No row is chosen."),
      );
    drawn = snapshot;
    const summary = actions(
      drawVerdict(node, matrix),
      h(
        "span",
        { class: "quiet spread" },
        `Rows ${count(Math.min(first + 1, matrix.Count))} to ${count(first + matrix.Row.length)} of ${count(matrix.Count)}`,
      ),
      first > 0 && button("Previous", () => goToRow(Math.max(0, first - PAGE)), "repeats"),
      first + PAGE < matrix.Count && button("Next", () => goToRow(first + PAGE), "repeats"),
    );
    return [summary, drawSilent(matrix.Silent)];
  };
  const view = live(signal, load, draw, 3000);

  const parents = [...sites.values()]
    .filter((site) => !site.parent || (site.children.length && !isLocal()))
    .map((site) => site.name);
  if (!parents.includes(node)) parents.push(node); // It may have no children any more.
  const chooseKind = (/** @type {string} */ choice) => {
    kind = choice;
    goToRow();
  };
  return [
    heading(
      "Routing matrix",
      chooser("Node", parents, node, (name) => location.assign(address("matrix", name))),
    ),
    h(
      "div",
      { class: "card" },
      actions(
        entities,
        children,
        chooser("Kind", KINDS, kind, chooseKind),
        h("label", { class: "inline" }, onlyStale, "Only stale"),
      ),
      view.element,
      grid,
      h(
        "p",
        { class: "quiet" },
        "A number or • is the stamp that the child has stored. ! is stale: an update is due. An empty cell is not held, ? has not been reported, and ✕ is cut off. Children with stale cells come first.",
      ),
    ),
  ];
}
