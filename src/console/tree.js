// tree.js - draws the tree as nested lists, with each link's health, rate and backlog.
//
// Where a node has many children, the branches with problems come first and the rest are folded.

import { h } from "./dom.js";
import { UPLINK } from "./polling.js";
import { count, rate } from "./units.js";
import { address, badge, button, quiet } from "./widgets.js";

/** @import {Problem} from "./diagnosis.js" */
/** @import {Site} from "./polling.js" */
/** @import {Level} from "./widgets.js" */

const CHILDREN_SHOWN = 8;

/**
 * @param {Site} child
 * @param {string} [name] Of the link, at its sender. By default, either direction counts.
 */
const isBehind = ({ health }, name) =>
  health?.Problem.some(({ Kind, Subject }) => Kind === "backlog" && (!name || Subject === name));

/**
 * @param {Site} child
 * @param {string} arrow
 * @param {Site} sender
 * @param {string} name Of the link, at the sender.
 */
function drawFlow(child, arrow, sender, name) {
  const queue = sender.link(name)?.Queue;
  const speed = sender.linkRate(name);
  const text = queue
    ? `${speed === undefined ? "…" : rate(speed)} · ${count(queue.Queued)} queued`
    : "unknown";
  return h("span", { class: isBehind(child, name) ? "flow behind" : "flow" }, `${arrow} ${text}`);
}

/**
 * @param {Site} site
 * @param {Site} parent
 */
function linkHealth(site, parent) {
  const down = parent.link(site.name);
  if (!down || !parent.reachable) return ["idle", "unknown"];
  if (!down.Contact.Connected) return ["bad", "cut"];
  if (site.error) return ["bad", "silent"];
  if (isBehind(site)) return ["warn", "behind"];
  return ["good", "healthy"];
}

/**
 * @param {Site} site
 * @param {Site} parent
 */
function drawLink(site, parent) {
  const [level, word] = linkHealth(site, parent);
  return h(
    "div",
    { class: `link ${level}` },
    drawFlow(site, "↑", site, UPLINK),
    h("span", { class: "wire" }, h("span", {}, word)),
    drawFlow(site, "↓", parent, site.name),
  );
}

/**
 * @param {Site} site
 * @param {Problem[]} problems Its own, the worst first.
 * @returns {[Level, string]}
 */
export function healthOf(site, problems) {
  const [worst] = problems;
  if (worst?.key === "cut off") return ["bad", "cut off"];
  if (worst)
    return [worst.level, problems.length === 1 ? "1 problem" : `${problems.length} problems`];
  return site.health?.Version && site.reachable ? ["good", "healthy"] : ["idle", "unknown"];
}

/**
 * @param {Site} top
 * @param {Problem[]} problems
 * @param {Set<string>} unfolded
 * @param {(name: string) => void} unfold
 */
export function drawTree(top, problems, unfolded, unfold) {
  const own = Map.groupBy(problems, (problem) => problem.site);
  /** @type {(site: Site) => boolean} */
  const hasProblems = (site) => own.has(site) || site.children.some(hasProblems);

  /** @param {Site} site */
  const childrenShown = ({ name, children }) => {
    if (children.length <= CHILDREN_SHOWN) return children;
    const sorted = [
      ...children.filter(hasProblems),
      ...children.filter((child) => !hasProblems(child)),
    ];
    return unfolded.has(name) ? sorted : sorted.slice(0, CHILDREN_SHOWN);
  };

  /** @type {(site: Site) => HTMLElement} */
  const branch = (site) => {
    const [level, word] = healthOf(site, own.get(site) ?? []);
    const shown = childrenShown(site);
    const hidden = site.children.length - shown.length;
    const queued = site.status?.Subscription.reduce((sum, queue) => sum + queue.Queued, 0) ?? 0;
    return h(
      "li",
      { "data-key": site.name },
      site.parent && drawLink(site, site.parent),
      h(
        "a",
        { class: `site ${level}`, href: address("nodes", site.name) },
        h("strong", {}, site.name),
        badge(level, word),
        site.status &&
          quiet(
            `${count(queued)} to deliver · disk ${Math.round((100 * site.status.DiskUsedBytes) / (site.status.DiskLimitBytes || 1))}%`,
          ),
      ),
      shown.length > 0 &&
        h(
          "ul",
          {},
          shown.map(branch),
          hidden > 0 &&
            h(
              "li",
              { class: "rest" },
              button(`Show ${count(hidden)} more`, () => unfold(site.name)),
            ),
        ),
    );
  };
  return h("div", { class: "tree" }, h("ul", {}, branch(top)));
}
