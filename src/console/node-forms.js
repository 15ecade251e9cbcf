// node-forms.js - adding nodes, and changing the settings that the root pushes to them.

import { h } from "./dom.js";
import { lines, NAME } from "./fields.js";
import { openForm, save, valuesUnder } from "./form.js";
import { call } from "./platform.js";
import { sites } from "./polling.js";
import { LIFETIME, ROTATION_FIELDS, showToken } from "./tokens.js";
import { exactSize } from "./units.js";

/** @import {Field} from "./fields.js" */

/** Those with a field of their own. @type {Record<string, string>} */
const SETTINGS = {
  bandwidth:
    "All that it sends, in bytes a second: 5MB, or a schedule such as 2MB, mon-fri 08:00-18:00=200KB. 0 is no limit.",
  "uplink-bandwidth": "What it sends to its parent.",
  "downlink-bandwidth": "What its parent sends to it.",
  "disk-limit": "Such as 20GiB.",
  pin: "The topics to hold before they are used, parted by commas.",
  syslog: "Listeners, such as udp://0.0.0.0:514/net?principal=routers",
  "also-listen": "Further addresses, as HOST:PORT.",
  "log-level": "debug, info, warning or error.",
};
const SELDOM = ["syslog", "also-listen", "log-level"];

/** @type {Field} */
const TRUSTED = {
  name: "Trusted",
  label: "Trusted",
  options: ["no", "yes"],
  hint: "Whether viewers, operators and administrators may sign in there.",
  parse: (text) => text === "yes",
};

/**
 * A size that is a bare number is given its unit.
 * @param {string[]} settings Each is NAME=VALUE.
 */
export function byName(settings) {
  return new Map(
    settings.map((setting) => {
      const [, name = "", value = ""] = /^([^=]*)=?(.*)$/s.exec(setting) ?? [];
      const isSize = /^(disk-limit|.*bandwidth)=\d{1,15}$/.test(setting);
      return [name, isSize ? exactSize(Number(value)) : value];
    }),
  );
}

/**
 * @param {string} name
 * @param {SB.NodeResult} result
 */
function showNodeToken(name, result) {
  showToken(
    name,
    result,
    result.JoinCommand && [
      h("p", {}, `At the site, save it as ${name}.token, and run:`),
      h("pre", {}, result.JoinCommand),
    ],
  );
}

export function addNode() {
  openForm("New node", {
    verb: "Create",
    fields: [
      NAME,
      { name: "Parent", label: "Parent", options: [...sites.keys()] },
      TRUSTED,
      LIFETIME,
    ],
    submit: async (values) => showNodeToken(String(values.Name), await call("AddNode", values)),
  });
}

/** @param {string} name */
export function replaceNodeToken(name) {
  openForm(`New token for ${name}`, {
    verb: "Replace",
    intro: "The node must be restarted with it.",
    fields: ROTATION_FIELDS,
    submit: async (values) =>
      showNodeToken(name, await call("ReplaceNodeToken", { Name: name, ...values })),
  });
}

/**
 * @param {string} name
 * @param {string} [first] The setting to begin with.
 */
export async function editNode(name, first) {
  const { TreeNode: node } = await call("GetNode", { Name: name });
  const pushed = byName(node.Setting);
  const inForce = byName(sites.get(name)?.status?.Setting ?? []);
  const others = [...pushed.keys()].filter((setting) => !Object.hasOwn(SETTINGS, setting));

  /** Those that are no longer listed are taken back. @param {string} text */
  const parseOthers = (text) => {
    const wanted = lines(text).map((line) => line.replace(/\s*=\s*/, "="));
    return [
      ...others.filter((setting) => !byName(wanted).has(setting)).map((setting) => `${setting}=`),
      ...wanted,
    ];
  };
  /** @type {Field[]} */
  const fields = [
    ...Object.entries(SETTINGS).map(([setting, hint]) => ({
      name: `Setting/${setting}`,
      label: setting,
      value: pushed.get(setting),
      placeholder:
        inForce.has(setting) && !pushed.has(setting)
          ? `its own: ${inForce.get(setting)}`
          : "its own",
      hint,
      more: SELDOM.includes(setting) && !pushed.has(setting),
    })),
    { ...TRUSTED, value: node.Trusted ? "yes" : "no", more: true },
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
  const dialog = openForm(`Settings of ${name}`, {
    verb: "Save",
    intro: "A value here replaces the node's own, without a restart. Empty it to go back.",
    fields,
    submit: (values) => {
      const settings = valuesUnder(values, "Setting").flatMap(([setting, value]) =>
        setting === "*" ? value : `${setting}=${value}`,
      );
      return save("SetNode", node, settings.length ? { ...values, Setting: settings } : values);
    },
    reopen: () => editNode(name, first),
  });
  [...dialog.querySelectorAll("input")].find((input) => input.name === `Setting/${first}`)?.focus();
}
