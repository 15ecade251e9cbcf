// principals.js - the list of principals, with their roles and tokens.

import { entityFields } from "./entity-fields.js";
import { NAME } from "./fields.js";
import { deleteButton, openForm, save } from "./form.js";
import { listing } from "./listing.js";
import { call } from "./platform.js";
import { may, replaceOwnToken, session } from "./session.js";
import { describeTokens, ROTATION_FIELDS, revokeButton, showToken } from "./tokens.js";
import { actions, button } from "./widgets.js";

/** @import {PageContext} from "./live.js" */

const load = async () => (await call("ListPrincipals")).Principal;

function createPrincipal() {
  openForm("New principal", {
    verb: "Create",
    fields: [NAME, ...entityFields("principal")],
    submit: async (values) => showToken(String(values.Name), await call("CreatePrincipal", values)),
  });
}

/** @param {string} name */
async function editPrincipal(name) {
  const old = (await load()).find((principal) => principal.Name === name);
  if (!old) throw new Error(`principal "${name}" no longer exists`);
  openForm(`Edit principal ${name}`, {
    verb: "Save",
    fields: entityFields("principal", old),
    submit: (values) => save("SetPrincipal", old, values),
    reopen: () => editPrincipal(name),
  });
}

/** @param {string} name */
function replaceToken(name) {
  openForm(`New token for ${name}`, {
    verb: "Replace",
    fields: ROTATION_FIELDS,
    submit: async (values) => {
      const replace = () => call("ReplaceToken", { Name: name, ...values });
      showToken(name, await (name === session.name ? replaceOwnToken(replace) : replace()));
    },
  });
}

/** @param {SB.Principal} principal */
function principalActions(principal) {
  const name = principal.Name;
  return actions(
    button("Edit", () => editPrincipal(name)),
    button("New token", () => replaceToken(name)),
    revokeButton(
      "RevokeTokens",
      name,
      "It can no longer sign in, and its subscriptions are suspended.",
    ),
    deleteButton("Principal", principal, "Its subscriptions are deleted too, with their backlog."),
  );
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
      Token: (principal) => describeTokens(principal.Tokens),
      Actions: (principal) =>
        may("administrator") && principal.Name !== "admin" && principalActions(principal),
    },
    empty: "This node holds no principals.",
  });
}
