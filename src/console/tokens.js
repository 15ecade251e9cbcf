// tokens.js - the tokens of principals and nodes: their lifetimes, and showing a new one once.

import { h } from "./dom.js";
import { openForm, openMessage } from "./form.js";
import { refresh } from "./live.js";
import { call } from "./platform.js";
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
  const field = h("input", {
    readonly: true,
    value: Token,
    "aria-label": "Token",
    class: "token",
  });
  field.onfocus = () => field.select();
  refresh();
  openMessage(
    `Token of ${holder}`,
    h("p", {}, "Copy it now. The node keeps only its hash, and cannot show it again."),
    field,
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
 * @param {"RevokeTokens" | "RevokeNodeTokens"} operation
 * @param {string} name
 * @param {string} consequence
 */
export function revokeButton(operation, name, consequence) {
  const submit = async () =>
    done(`Revoked the tokens of ${name}`, await call(operation, { Name: name }));
  return button(
    "Revoke",
    () =>
      openForm(`Revoke the tokens of ${name}?`, {
        verb: "Revoke",
        danger: true,
        intro: consequence,
        submit,
      }),
    "danger",
  );
}
