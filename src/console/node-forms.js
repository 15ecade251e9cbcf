// node-forms.js - adding nodes, and changing the settings that the root pushes to them.

import { h } from "./dom.js";
import { change, openEditor, save } from "./editor.js";
import { entityFields } from "./entity-fields.js";
import { lines, NAME } from "./fields.js";
import { openForm } from "./form.js";
import { call } from "./platform.js";
import { sites } from "./polling.js";
import {
  byName,
  inheritedBy,
  otherSettingsField,
  replacing,
  settingFields,
  withSettings,
} from "./setting-fields.js";
import { ROTATION_FIELDS, showToken } from "./tokens.js";
import { button, copyButton } from "./widgets.js";

/** @import {Field} from "./fields.js" */

/**
 * @param {string} name
 * @param {SB.NodeResult} result
 */
function showNodeToken(name, result) {
  const command = h("pre", {}, result.JoinCommand);
  showToken(
    name,
    result,
    result.JoinCommand && [
      h("p", {}, `At the site, save it as ${name}.token, and run:`),
      h("div", { class: "field" }, command, copyButton(command)),
    ],
  );
}

export function addNode() {
  openForm("New node", {
    verb: "Create",
    fields: [NAME, ...entityFields("node", undefined, { settings: () => [] })],
    submit: async (values) => showNodeToken(String(values.Name), await call("AddNode", values)),
    ifLost: ({ Name }) => button("New token", () => replaceNodeToken(String(Name))),
  });
}

/** @param {string} name */
export function replaceNodeToken(name) {
  openEditor(`New token for ${name}`, "Node", name, (node) => ({
    verb: "Replace",
    intro: "The node must be restarted with it.",
    fields: ROTATION_FIELDS,
    submit: async (values) => showNodeToken(name, await change("ReplaceNodeToken", node, values)),
  }));
}

/**
 * @param {SB.TreeNode} node
 * @returns {import("./form.js").Form}
 */
function settingsForm(node) {
  const inForce = byName(sites.get(node.Name)?.status?.Setting ?? []);
  const [pushed, inherited] = [byName(node.Setting), inheritedBy(node)];

  /** @param {string} name */
  const ifEmpty = (name) =>
    inherited.get(name) ??
    (inForce.has(name) && !pushed.has(name) ? `its own: ${inForce.get(name)}` : "its own");
  /** @type {Field[]} */
  const fields = [
    // Any setting that is given ends the warning about a roll-back.
    ...settingFields(node.Setting, ifEmpty, Boolean(node.Refusal)),
    ...entityFields("node", node, {
      settings: () => [],
      labels: (field) => ({ ...field, parse: (text) => replacing(node.Label, lines(text)) }),
    }).map((field) => ({
      ...field,
      more: true,
    })),
    otherSettingsField(node.Setting),
  ];
  return {
    verb: "Save",
    intro: node.Refusal
      ? `The node has rolled back to these settings (${node.Refusal}). Change them, or save them as they are to end the warning.`
      : "A value here replaces the node's own, without a restart. Empty it to go back.",
    fields,
    submit: (values) => save("SetNode", node, withSettings(values)),
  };
}

/**
 * @param {string} name
 * @param {string} [first] The setting to begin with.
 */
export async function editNode(name, first) {
  const dialog = await openEditor(`Settings of ${name}`, "Node", name, settingsForm);
  [...dialog.querySelectorAll("input")].find((input) => input.name === `Setting/${first}`)?.focus();
}
