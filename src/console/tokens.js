// tokens.js - the tokens of principals and nodes: their lifetimes, and showing a new one once.

import { openSecret } from "./dialog.js";
import { h } from "./dom.js";
import { change, openEditor } from "./editor.js";
import { refresh } from "./live.js";
import { moment, parseDuration } from "./units.js";
import { badge, button, done, quiet } from "./widgets.js";

/** @import {Content} from "./dom.js" */
/** @import {Field} from "./fields.js" */

/** @type {Field[]} */
export const ROTATION_FIELDS = [
  {
    name: "OverlapSeconds",
    label: "Earlier tokens work for another",
    placeholder: "0",
    hint: "Such as 1h. By default they end at once.",
    parse: parseDuration,
  },
  {
    name: "LifetimeSeconds",
    label: "The token lasts",
    placeholder: "as long as the last",
    hint: "Such as 90d, or 0 for ever.",
    parse: parseDuration,
  },
];

/**
 * @param {string} holder
 * @param {SB.Result & {Token?: string}} result
 * @param {Content[]} advice
 */
export function showToken(holder, { Token, Hint }, ...advice) {
  refresh();
  openSecret(
    `Token of ${holder}`,
    "Token",
    Token ?? "",
    ...advice,
    Hint.map((hint) => h("p", { class: "quiet" }, hint)),
  );
}

/** @param {SB.Tokens | undefined} tokens */
export function describeTokens(tokens) {
  const latest = tokens?.TokenInfo.at(-1);
  if (!tokens) return quiet("not known here");
  if (!latest) return badge("bad", "revoked");
  if (!latest.Expires) return "does not expire";
  return Date.parse(latest.Expires) < Date.now()
    ? badge("bad", "expired")
    : `expires ${moment(latest.Expires)}`;
}

/**
 * @param {"Principal" | "Node"} kind
 * @param {SB.Principal | SB.TreeNode} shown
 * @param {string} consequence
 */
export function revokeButton(kind, shown, consequence) {
  const operation = kind === "Node" ? "RevokeNodeTokens" : "RevokeTokens";
  const confirm = () =>
    openEditor(`Revoke the tokens of ${shown.Name}?`, kind, shown, (holder) => ({
      verb: "Revoke",
      danger: true,
      intro: consequence,
      submit: async () =>
        done(`Revoked the tokens of ${holder.Name}`, await change(operation, holder)),
    }));
  return button("Revoke", confirm, "danger");
}
