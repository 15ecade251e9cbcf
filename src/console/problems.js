// problems.js - shows a problem, with those of its fixes that the role allows.

import { bury, retryButton } from "./dead-letters.js";
import { h } from "./dom.js";
import { editNode, replaceNodeToken } from "./node-forms.js";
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

/** @import {Problem} from "./diagnosis.js" */
/** @import {Site} from "./polling.js" */
/** @import {Role} from "./session.js" */

/** @type {(role: Role, label: string, action: () => unknown) => HTMLElement} */
const needing = (role, label, action) =>
  may(role) ? button(label, action) : quiet(`${label}: for an ${role}`);

/** @type {(label: string, href: string) => HTMLElement | false} */
const goTo = (label, href) => location.hash !== href && h("a", { class: "button", href }, label);

/**
 * @param {Site} site
 * @param {string} setting
 */
function changeSetting({ name, entity }, setting) {
  return entity
    ? needing("administrator", `Change ${setting}`, () => editNode(name, setting))
    : quiet(`Change ${setting} in the root's own file, and send it SIGHUP`);
}

/**
 * A word of a later version gets no control.
 * @param {string} fix
 * @param {Problem} problem
 */
function drawFix(fix, { site, subject: name }) {
  const node = site.name;

  switch (fix) {
    case "settings":
    case "disk-limit":
    case "bandwidth":
    case "uplink-bandwidth":
    case "downlink-bandwidth":
      return changeSetting(site, fix);
    case "parent-bandwidth":
      return site.parent && changeSetting(site.parent, "bandwidth");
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
    case "replay":
      return goTo("See the replay", address("subscriptions", name));
    case "dead-letters":
      return goTo("See why", address("dead-letters", name, node));
    case "nodes":
    case "principals":
    case "senders":
    case "sources":
    case "topics":
      return goTo(`Open the ${fix}`, address(fix));
    default:
      return undefined;
  }
}

/** @param {Problem} problem */
export function drawProblem(problem) {
  const { key, site, level, title, why, fixes } = problem;
  return h(
    "li",
    { class: `problem ${level}`, "data-key": `${site.name} ${key}` },
    h("div", {}, h("h2", {}, title), h("p", {}, why)),
    actions(
      fixes.map((fix) => drawFix(fix, problem)),
      !fixes.length && goTo(`Open ${site.name}`, address("nodes", site.name)),
    ),
  );
}
