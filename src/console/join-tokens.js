// join-tokens.js - the tokens with which sites add themselves, and the command to run at a site.

import { openResult } from "./dialog.js";
import { h } from "./dom.js";
import { deleteButton } from "./editor.js";
import { entityFields } from "./entity-fields.js";
import { NAME } from "./fields.js";
import { openForm } from "./form.js";
import { listing } from "./listing.js";
import { call } from "./platform.js";
import { may } from "./session.js";
import { describeTokens, showToken } from "./tokens.js";
import { actions, button, copyButton, quiet } from "./widgets.js";

/** @import {PageContext} from "./live.js" */

/**
 * @param {string} name
 * @param {SB.Answers["CreateJoinToken"]} result
 */
function showJoinToken(name, result) {
  const command = h("pre", {}, result.JoinCommand);
  showToken(
    name,
    result,
    h("p", {}, `At each site, save it as ${name}.token, and run:`),
    command,
    copyButton(command),
  );
}

function createJoinToken() {
  openForm("New join token", {
    verb: "Create",
    fields: [NAME, ...entityFields("join-token")],
    submit: async (values) =>
      showJoinToken(String(values.Name), await call("CreateJoinToken", values)),
  });
}

async function drawAuthority() {
  const { AuthorityPem } = await call("ListJoinTokens");
  if (!AuthorityPem) return h("p", {}, "The root has no authority that signs for sites.");
  const pem = h("pre", {}, AuthorityPem);
  return [
    h("p", {}, "Whoever sends to a site that has joined must trust this certificate."),
    h("div", { class: "field" }, pem, copyButton(pem)),
  ];
}

/** @param {SB.JoinToken} token */
const describeUses = ({ Used, Uses }) => (Uses ? `${Used} of ${Uses}` : String(Used));

/** @param {PageContext} context */
export function joinTokensPage({ signal }) {
  return listing(signal, {
    title: "Join tokens",
    create: [
      button("Authority", () => openResult("The sites' authority", drawAuthority)),
      may("administrator") && button("New join token", createJoinToken, "primary"),
    ],
    load: async () => (await call("ListJoinTokens")).JoinToken,
    columns: {
      Name: (token) => token.Name,
      Parent: (token) => token.Parent || quiet("any"),
      Groups: (token) => token.Groups?.Entry.join(", "),
      "Sites joined": describeUses,
      Token: (token) => describeTokens(token.Tokens),
      Actions: (token) =>
        may("administrator") &&
        actions(deleteButton("JoinToken", token, "The sites that have joined with it stay.")),
    },
    empty: "There are no join tokens. One token lets any number of sites add themselves.",
  });
}
