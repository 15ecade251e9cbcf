// tokens.js - the tokens of principals and nodes: their lifetimes, and showing a new one once.

import { openSecret } from "./dialog.js";
import { h } from "./dom.js";
import { change, openEditor } from "./editor.js";
import { refresh } from "./live.js";
import { counted, moment, parseDuration } from "./units.js";
import { badge, button, code, done, quiet } from "./widgets.js";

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
export function liveTokens(tokens) {
  return (tokens?.TokenInfo ?? []).filter(
    ({ Expires }) => !Expires || Date.parse(Expires) > Date.now(),
  );
}

/** @param {{Expires?: string}} token */
const lifetimeOf = ({ Expires }) => (Expires ? `expires ${moment(Expires)}` : "does not expire");

/** Lists every token that works. @param {SB.Tokens | undefined} tokens */
export function describeTokens(tokens) {
  if (!tokens) return quiet("not known here");
  const [live, latest] = [liveTokens(tokens), tokens.TokenInfo.at(-1)];
  if (!latest) return badge("bad", "revoked");
  if (!live.length) return badge("bad", "expired");
  if (live[0] === latest) return lifetimeOf(latest);
  return [
    h("p", {}, "newest: ", live.includes(latest) ? lifetimeOf(latest) : badge("bad", "expired")),
    live
      .filter((token) => token !== latest)
      .map((token) => h("p", {}, "earlier ", code(token.Id), `: ${lifetimeOf(token)}`)),
  ];
}

/** @param {SB.Principal | SB.TreeNode} holder */
const earlierTokens = ({ Tokens }) =>
  liveTokens(Tokens).filter((token) => token !== Tokens?.TokenInfo.at(-1));

/** @param {"Principal" | "Node"} kind */
const revocationOf = (kind) => (kind === "Node" ? "RevokeNodeTokens" : "RevokeTokens");

/**
 * @param {"Principal" | "Node"} kind
 * @param {SB.Principal | SB.TreeNode} shown
 * @param {string} consequence
 */
export function revokeButton(kind, shown, consequence) {
  const confirm = () =>
    openEditor(`Revoke the tokens of ${shown.Name}?`, kind, shown, (holder) => ({
      verb: "Revoke",
      danger: true,
      intro: `This ends ${counted(liveTokens(holder.Tokens).length, "token")}. ${consequence}`,
      submit: async () =>
        done(`Revoked the tokens of ${holder.Name}`, await change(revocationOf(kind), holder)),
    }));
  return button("Revoke", confirm, "danger");
}

/**
 * Ends an overlap early. There is no button unless an earlier token still works.
 * @param {"Principal" | "Node"} kind
 * @param {SB.Principal | SB.TreeNode} shown
 */
export function endOverlapButton(kind, shown) {
  const confirm = () =>
    openEditor(`End the earlier tokens of ${shown.Name}?`, kind, shown, (holder) => ({
      verb: "End",
      danger: true,
      intro: `This ends ${counted(earlierTokens(holder).length, "token")}. Only the newest stays.`,
      submit: async () =>
        done(
          `Ended the earlier tokens of ${holder.Name}`,
          await change(revocationOf(kind), holder, { Previous: true }),
        ),
    }));
  return earlierTokens(shown).length > 0 && button("End earlier tokens", confirm, "danger");
}
