// problems.js - shows a problem, with those of its remedies that the role allows.

import { bury, retryButton } from "./dead-letters.js";
import { h } from "./dom.js";
import { editNode, replaceNodeToken } from "./node-forms.js";
import { sites } from "./polling.js";
import { may } from "./session.js";
import {
  controlDelivery,
  editSubscription,
  reinstate,
  setRate,
  testSubscription,
} from "./subscription-forms.js";
import { editTopic } from "./topic-forms.js";
import { actions, address, button, quiet } from "./widgets.js";

/** @import {Problem, Remedy} from "./diagnosis.js" */
/** @import {Role} from "./session.js" */

/** @param {Remedy} remedy */
function drawRemedy({ kind, node, name }) {
  /** @type {(role: Role, label: string, action: () => unknown) => HTMLElement} */
  const needing = (role, label, action) =>
    may(role) ? button(label, action) : quiet(`${label}: for an ${role}`);
  /** @type {(label: string, href: string) => HTMLElement} */
  const goTo = (label, href) => h("a", { class: "button", href }, label);

  switch (kind) {
    case "setting":
      if (!sites.get(node)?.entity)
        return quiet(`Change ${name} in the root's own file, and send it SIGHUP`);
      return needing("administrator", `Change ${name || "settings"}`, () => editNode(node, name));
    case "token":
      return needing("administrator", "New token", () => replaceNodeToken(node));
    case "quota":
      return needing("administrator", "Change quota", () => editTopic(name));
    case "edit":
      return needing("administrator", "Edit", () => editSubscription(name));
    case "reinstate":
      return needing("administrator", "Reinstate", () => reinstate(name));
    case "resume":
      return needing("operator", "Resume", () => controlDelivery("Resume", name, node));
    case "test":
      return needing("operator", "Test", () => testSubscription(name, node));
    case "rate":
      return needing("operator", "Change rate", () => setRate(name, node));
    case "bury":
      return needing("operator", "Set refused events aside", () => bury(name, node));
    case "retry":
      return may("operator") && retryButton(name, node);
    case "letters":
      return goTo("See why", address("dead-letters", name, node));
    case "node":
      return (
        location.hash !== address("nodes", node) && goTo(`Open ${node}`, address("nodes", node))
      );
  }
}

/** @param {Problem} problem */
export function drawProblem({ key, site, level, title, why, remedies }) {
  return h(
    "li",
    { class: `problem ${level}`, "data-key": `${site.name} ${key}` },
    h("div", {}, h("h2", {}, title), h("p", {}, why)),
    actions(remedies.map(drawRemedy)),
  );
}
