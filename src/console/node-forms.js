// node-forms.js - adding nodes, and changing the settings that the root pushes to them.

import { asSentence, descriptions } from "./descriptions.js";
import { h } from "./dom.js";
import { change, openEditor, save } from "./editor.js";
import { entityFields } from "./entity-fields.js";
import { lines, NAME } from "./fields.js";
import { openForm, valuesUnder } from "./form.js";
import { call } from "./platform.js";
import { sites } from "./polling.js";
import { ROTATION_FIELDS, showToken } from "./tokens.js";
import { exactSize } from "./units.js";
import { button, copyButton } from "./widgets.js";

/** @import {Field} from "./fields.js" */

/**
 * Gives each size its unit, and leaves out of a period what says only "all week" or "all day".
 * @param {string} schedule A size, and perhaps periods, as in "125000, mon-fri 08:00-18:00=62500".
 */
function readableSchedule(schedule) {
  return schedule
    .replace(/(?<=^|=)\d{1,15}(?=,|$)/g, (bytes) => exactSize(Number(bytes)))
    .replace(/\b(\w{3})-\1\b/g, "$1")
    .replace(/ 00:00-24:00/g, "")
    .replace(/mon-sun (?=\d)/g, "");
}

/**
 * @param {string[]} settings Each is NAME=VALUE.
 */
export function byName(settings) {
  return new Map(
    settings.map((setting) => {
      const [, name = "", value = ""] = /^([^=]*)=?(.*)$/s.exec(setting) ?? [];
      return [name, /^(disk-limit|.*bandwidth)$/.test(name) ? readableSchedule(value) : value];
    }),
  );
}

/**
 * The pairs to send, so that those which are no longer wanted are taken back.
 * @param {string[]} old Each is NAME=VALUE.
 * @param {string[]} wanted
 */
function replacing(old, wanted) {
  const gone = [...byName(old).keys()].filter((name) => !byName(wanted).has(name));
  return [...gone.map((name) => `${name}=`), ...wanted];
}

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
  const pushed = byName(node.Setting);
  const inForce = byName(sites.get(node.Name)?.status?.Setting ?? []);
  const others = [...pushed.keys()].filter(
    (setting) => !descriptions.settings.some((own) => own.name === setting),
  );

  /** @param {string} text */
  const parseOthers = (text) =>
    replacing(
      others,
      lines(text).map((line) => line.replace(/\s*=\s*/, "=")),
    );
  /** @type {Field[]} */
  const fields = [
    ...descriptions.settings.map(({ name: setting, valueName, help, common }) => ({
      name: `Setting/${setting}`,
      label: setting,
      value: pushed.get(setting),
      placeholder:
        inForce.has(setting) && !pushed.has(setting)
          ? `its own: ${inForce.get(setting)}`
          : "its own",
      hint: asSentence(
        valueName.includes(",")
          ? `${help}. Write ${valueName.replace(",...", "")}, separated by commas`
          : help,
      ),
      more: !common && !pushed.has(setting),
      always: Boolean(node.Refusal) && common, // Any setting that is given ends the warning.
    })),
    ...entityFields("node", node, {
      settings: () => [],
      labels: (field) => ({ ...field, parse: (text) => replacing(node.Label, lines(text)) }),
    }).map((field) => ({
      ...field,
      more: true,
    })),
    {
      name: "Setting/*",
      label: "Limits",
      value: others.map((setting) => `${setting}=${pushed.get(setting)}`).join("\n"),
      kind: "lines",
      hint: "NAME=VALUE, one a line, such as max-event=64KiB.",
      parse: parseOthers,
      more: !others.length,
    },
  ];
  return {
    verb: "Save",
    intro: node.Refusal
      ? `The node has rolled back to these settings (${node.Refusal}). Change them, or save them as they are to end the warning.`
      : "A value here replaces the node's own, without a restart. Empty it to go back.",
    fields,
    submit: (values) => {
      const settings = valuesUnder(values, "Setting").flatMap(([setting, value]) =>
        setting === "*" ? value : `${setting}=${value}`,
      );
      return save("SetNode", node, settings.length ? { ...values, Setting: settings } : values);
    },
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
