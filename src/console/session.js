// session.js - who is signed in, and so what to offer. It is the node that enforces it.
//
// The token is kept for the life of the tab, and never in a cookie or an address.

import { repeat } from "./live.js";
import { call, Fault, reasonOf, signOnStep, useToken } from "./platform.js";

const KEY = "signalbox-token";
const CHECK_PERIOD_MS = 2000;

/** @typedef {"plain" | "viewer" | "operator" | "administrator"} Role */

/** A child's own administrator cannot change the table. @type {Record<string, number>} */
const RANKS = { plain: 0, viewer: 1, operator: 2, "local-administrator": 2, administrator: 3 };

export const session = { name: "", role: "", node: "", person: "" };

export function storedToken() {
  return sessionStorage.getItem(KEY);
}

/** Why the last session ended, if it was not by choice. Gives it once. */
export function takeSignOutReason() {
  const reason = sessionStorage.getItem(`${KEY}-ended`);
  sessionStorage.removeItem(`${KEY}-ended`);
  return reason;
}

/** Starts the page afresh, so that nothing of the session stays on it. */
export function signOut(reason = "") {
  sessionStorage.removeItem(KEY);
  sessionStorage.setItem(`${KEY}-ended`, reason);
  document.body.replaceChildren(); // Or a form with edits would ask to stay.
  history.replaceState(null, "", location.pathname);
  location.reload();
}

/** Signs out by choice. A person's session also ends at the root, so that no copy of it works. */
export async function endSession() {
  useToken(storedToken() ?? ""); // Other calls may be refused before this one is answered.
  try {
    if (session.person) await signOnStep("end");
    signOut();
  } catch (error) {
    signOut(`this tab has forgotten the session, but could not end it: ${reasonOf(error)}`);
  }
}

/** @param {string} token */
function storeToken(token) {
  sessionStorage.setItem(KEY, token);
  useToken(token, (fault) => signOut(fault.message));
}

/** @param {string} token */
export async function signIn(token) {
  if (!/^[!-~]+$/.test(token))
    throw new Fault("a token is one word, of plain letters, digits and signs");
  useToken(token);
  const { Node: node, Principal: caller } = await call("GetCaller");
  Object.assign(session, {
    name: caller.Name,
    role: caller.Role,
    node,
    person: caller.Person ?? "",
  });
  storeToken(token);
}

/**
 * Keeps asking who the token belongs to, since a page may make no other call. A refusal signs out.
 * A new role starts the page afresh, once no dialog is open whose contents would be lost.
 */
export function watchSession() {
  const check = async () => {
    const role = (await call("GetCaller").catch(() => undefined))?.Principal.Role;
    if (role && role !== session.role && !document.querySelector("dialog[open]")) location.reload();
  };
  repeat(check, () => CHECK_PERIOD_MS);
}

/**
 * Goes on with the new token, since signing out would take away the only sight of it.
 * @param {() => Promise<SB.Answers["ReplaceToken"]>} replace
 */
export async function replaceOwnToken(replace) {
  let token = storedToken() ?? "";
  useToken(token); // Other calls may be refused before this one is answered.
  try {
    const result = await replace();
    token = result.Token;
    return result;
  } finally {
    storeToken(token);
  }
}

/**
 * @param {Role} role
 * @param {string} [owner] Of a subscription, who needs no role.
 */
export function may(role, owner) {
  return owner === session.name || (RANKS[session.role] ?? 0) >= (RANKS[role] ?? 0);
}

/** Whether the token governs this node alone. */
export function isLocal() {
  return session.role === "local-administrator";
}
