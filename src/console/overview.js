// overview.js - the first page: what is wrong, with the means to fix it, and then the tree.

import { diagnose } from "./diagnosis.js";
import { h, patch } from "./dom.js";
import { firstSteps } from "./first-steps.js";
import { historyCard } from "./history.js";
import { onUpdate, sites, subscriptions } from "./polling.js";
import { drawProblem } from "./problems.js";
import { drawTree } from "./tree.js";
import { counted } from "./units.js";
import { actions, button, card, heading, quiet } from "./widgets.js";

/** @import {PageContext} from "./live.js" */

const PROBLEMS_SHOWN = 5;

function drawNoProblems() {
  const unheard = [...sites.values()].filter((site) => !site.health?.Version).length;
  const [level, title, why] = unheard
    ? [
        "idle",
        "No problem is known",
        `There is no report from ${counted(unheard, "node")}. A node of the first release sends none, so see its own page.`,
      ]
    : [
        "good",
        "Nothing is behind",
        `Of ${counted(sites.size, "node")} and ${counted(subscriptions.size, "subscription")}, none has a problem.`,
      ];
  return h("li", { class: `problem ${level}` }, h("div", {}, h("h2", {}, title), h("p", {}, why)));
}

/** @param {PageContext} context */
export function overviewPage({ signal }) {
  const body = h("div", { class: "stack" });
  /** What has been unfolded: sites by name, and the problems. @type {Set<string>} */
  const unfolded = new Set();

  /** @param {string} name */
  const unfold = (name) => {
    unfolded.add(name);
    draw();
  };
  const draw = () => {
    const problems = diagnose(sites.values());
    const shown = unfolded.has("") ? problems : problems.slice(0, PROBLEMS_SHOWN);
    const [top] = sites.values();
    patch(
      body,
      h(
        "ul",
        { class: "problems", "aria-label": "Problems" },
        problems.length ? shown.map(drawProblem) : drawNoProblems(),
      ),
      shown.length < problems.length &&
        actions(button(`Show all ${problems.length} problems`, () => unfold(""))),
      top &&
        card(
          "The tree",
          drawTree(top, problems, unfolded, unfold),
          quiet("↑ to the parent · ↓ from it · events a second"),
        ),
    );
  };
  onUpdate(draw, signal);
  return [
    heading("Overview"),
    ...firstSteps(signal),
    body,
    historyCard(signal, "The last day", () => ({})),
  ];
}
