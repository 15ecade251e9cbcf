// setting-fields.js - the fields for pushed settings, which the forms of nodes and groups share.

import { asSentence, descriptions } from "./descriptions.js";
import { lines } from "./fields.js";
import { valuesUnder } from "./form.js";
import { exactSize } from "./units.js";

/** @import {Field} from "./fields.js" */
/** @import {Values} from "./form.js" */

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
export function replacing(old, wanted) {
  const gone = [...byName(old).keys()].filter((name) => !byName(wanted).has(name));
  return [...gone.map((name) => `${name}=`), ...wanted];
}

/**
 * @param {string[]} settings Each is NAME=VALUE.
 * @param {(name: string) => string} ifEmpty Says what holds while a field is empty.
 * @param {boolean} [resends] The common ones are sent even if they are unchanged.
 * @returns {Field[]}
 */
export function settingFields(settings, ifEmpty, resends = false) {
  const pushed = byName(settings);
  return descriptions.settings.map(({ name, valueName, help, common }) => ({
    name: `Setting/${name}`,
    label: name,
    value: pushed.get(name),
    placeholder: ifEmpty(name),
    hint: asSentence(
      valueName.includes(",")
        ? `${help}. Write ${valueName.replace(",...", "")}, separated by commas`
        : help,
    ),
    more: !common && !pushed.has(name),
    always: resends && common,
  }));
}

/**
 * One field for all the settings that have none of their own.
 * @param {string[]} settings
 * @returns {Field}
 */
export function otherSettingsField(settings) {
  const pushed = byName(settings);
  const others = [...pushed.keys()].filter(
    (setting) => !descriptions.settings.some((own) => own.name === setting),
  );
  return {
    name: "Setting/*",
    label: "Limits",
    value: others.map((setting) => `${setting}=${pushed.get(setting)}`).join("\n"),
    kind: "lines",
    hint: "NAME=VALUE, one a line, such as max-event=64KiB.",
    parse: (text) =>
      replacing(
        others,
        lines(text).map((line) => line.replace(/\s*=\s*/, "=")),
      ),
    more: !others.length,
  };
}

/**
 * The request for a form's values.
 * @param {Values} values
 */
export function withSettings(values) {
  const settings = valuesUnder(values, "Setting").flatMap(([setting, value]) =>
    setting === "*" ? value : `${setting}=${value}`,
  );
  return settings.length ? { ...values, Setting: settings } : values;
}

/**
 * The values that a node has from its groups, by the settings' names.
 * @param {SB.TreeNode} [node]
 */
export const inheritedBy = (node) => byName(node?.Inherited ?? []);
