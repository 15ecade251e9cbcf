// principals.js - the list of principals, with their roles and tokens.

import { change, deleteButton, openEditor, save } from "./editor.js";
import { entityFields } from "./entity-fields.js";
import { NAME } from "./fields.js";
import { openForm } from "./form.js";
import { listing } from "./listing.js";
import { call } from "./platform.js";
import { subscriptions } from "./polling.js";
import { may, replaceOwnToken, session } from "./session.js";
import {
  describeTokens,
  endOverlapButton,
  liveTokens,
  ROTATION_FIELDS,
  revokeButton,
  showToken,
} from "./tokens.js";
import { counted } from "./units.js";
import { actions, button } from "./widgets.js";

/** @import {PageContext} from "./live.js" */

const load = async () => (await call("ListPrincipals")).Principal;

function createPrincipal() {
  openForm("New principal", {
    verb: "Create",
    fields: [NAME, ...entityFields("principal")],
    submit: async (values) => showToken(String(values.Name), await call("CreatePrincipal", values)),
    ifLost: ({ Name }) => button("New token", () => replaceToken(String(Name))),
  });
}

/** @param {string} name */
function editPrincipal(name) {
  openEditor(`Edit principal ${name}`, "Principal", name, (old) => ({
    verb: "Save",
    fields: entityFields("principal", old),
    submit: (values) => save("SetPrincipal", old, values),
  }));
}

/** @param {string} name */
function replaceToken(name) {
  openEditor(`New token for ${name}`, "Principal", name, (principal) => ({
    verb: "Replace",
    fields: ROTATION_FIELDS,
    submit: async (values) => {
      const replace = () => change("ReplaceToken", principal, values);
      showToken(name, await (name === session.name ? replaceOwnToken(replace) : replace()));
    },
  }));
}

/** @param {SB.Principal} principal */
function principalActions(principal) {
  const name = principal.Name;
  const owned = [...subscriptions.values()].filter(
    (one) => one.Owner === name && !one.Draining,
  ).length;
  return actions(
    !principal.Person && button("Edit", () => editPrincipal(name)),
    !principal.Person && button("New token", () => replaceToken(name)),
    !principal.Person && endOverlapButton("Principal", principal),
    revokeButton(
      "Principal",
      principal,
      principal.Person
        ? "Their sessions end. They can sign on again while one of their groups has a role."
        : `It can no longer sign in, which suspends ${counted(owned, "subscription")}.`,
    ),
    deleteButton(
      "Principal",
      principal,
      `This also deletes ${counted(owned, "subscription")} that it owns.`,
    ),
  );
}

/** @param {SB.Principal} principal */
function describeSessions({ Person, Tokens }) {
  return `single sign-on as ${Person}, ${liveTokens(Tokens).length ? "signed in" : "signed out"}`;
}

/** @param {PageContext} context */
export function principalsPage({ signal }) {
  return listing(signal, {
    title: "Principals",
    create: may("administrator") && button("New principal", createPrincipal, "primary"),
    load,
    columns: {
      Name: (principal) => principal.Name,
      Role: (principal) => principal.Role,
      Token: (principal) =>
        principal.Person ? describeSessions(principal) : describeTokens(principal.Tokens),
      Actions: (principal) =>
        may("administrator") && principal.Name !== "admin" && principalActions(principal),
    },
    empty: "This node holds no principals.",
  });
}
