// topic-forms.js - making and changing topics, with their ACLs, and their rules.

import { aclField, filterFields, NAME, words } from "./fields.js";
import { openForm, save } from "./form.js";
import { call } from "./platform.js";
import { TIERS } from "./topic-flow.js";
import {
  exactDuration,
  exactSize,
  parseDuration,
  parseNumber,
  parseSize,
  QUOTA_OFF,
} from "./units.js";
import { done } from "./widgets.js";

/** @import {Field} from "./fields.js" */

/**
 * @param {SB.Topic} [topic]
 * @returns {Field[]}
 */
function topicFields(topic) {
  return [
    aclField("Publishers", topic?.Publishers),
    aclField("Subscribers", topic?.Subscribers),
    {
      name: "Tier",
      label: "Tier",
      value: topic?.Tier,
      options: ["auto", ...TIERS],
      hint: "With auto, each event's priority chooses.",
    },
    {
      name: "QuotaBytes",
      label: "Quota",
      value: topic && (topic.QuotaBytes === QUOTA_OFF ? "off" : exactSize(topic.QuotaBytes)),
      placeholder: "off",
      hint: "A size, such as 10GiB. With off, the topic may use its share of the disk.",
      parse: (text) =>
        ["", "off"].includes(text) ? BigInt(QUOTA_OFF).toString() : parseSize(text),
    },
    {
      name: "RetentionSeconds",
      label: "Retention",
      value: topic && exactDuration(topic.RetentionSeconds),
      placeholder: "1d",
      parse: parseDuration,
    },
    {
      name: "Weight",
      label: "Weight",
      value: topic?.Weight.toString(),
      placeholder: "1",
      parse: parseNumber,
      hint: "Its part of a budget, among topics of one priority.",
      more: true,
    },
    {
      name: "Schema",
      label: "Schema",
      value: topic?.Schema,
      kind: "lines",
      hint: "An XSD that every event must satisfy.",
      more: true,
    },
  ];
}

export function createTopic() {
  openForm("New topic", {
    verb: "Create",
    fields: [NAME, ...topicFields()],
    submit: async (values) => done(`Created ${values.Name}`, await call("CreateTopic", values)),
  });
}

/** @param {string} name */
export async function editTopic(name) {
  const { Topic: topic } = await call("GetTopic", { Name: name });
  openForm(`Edit topic ${name}`, {
    verb: "Save",
    fields: topicFields(topic),
    submit: (values) => save("SetTopic", topic, values),
    reopen: () => editTopic(name),
  });
}

/**
 * @param {string} topicName
 * @param {string} [name] By default, a new one.
 */
export async function editRule(topicName, name) {
  const { Topic: topic } = await call("GetTopic", { Name: topicName });
  const rule = topic.Rule.find((one) => one.Name === name);
  const others = topic.Rule.filter((one) => one !== rule).map((one) => one.Name);
  if (name && !rule) throw new Error(`topic "${topicName}" no longer has the rule "${name}"`);

  /** @type {Field[]} */
  const fields = [
    ...filterFields(rule),
    {
      name: "Priority",
      label: "Set the priority",
      value: rule?.Priority,
      options: ["", "low", "normal", "high"],
      placeholder: "leave it",
    },
    {
      name: "Keep",
      label: "Keep copies in",
      value: rule?.Keep.Tier.join(", "),
      placeholder: "no further tier",
      hint: `Any of ${TIERS.join(", ")}.`,
      parse: (text) => ({ Tier: words(text) }),
    },
    {
      name: "Before",
      label: "Put it ahead of",
      options: ["", ...others],
      placeholder: rule ? "leave it where it is" : "none: it goes last",
    },
  ];
  openForm(rule ? `Edit rule ${name}` : `New rule for ${topicName}`, {
    verb: rule ? "Save" : "Create",
    fields: rule ? fields : [NAME, ...fields],
    submit: async (values) =>
      Object.keys(values).length &&
      save(rule ? "SetRule" : "AddRule", topic, { Topic: topicName, Name: name, ...values }),
    reopen: () => editRule(topicName, name),
  });
}

/**
 * @param {SB.Topic} topic
 * @param {string} name
 */
export function deleteRule(topic, name) {
  openForm(`Delete rule ${name}?`, {
    verb: "Delete",
    danger: true,
    intro: "Events that are already accepted keep their priority and their copies.",
    submit: () => save("DeleteRule", topic, { Topic: topic.Name, Name: name }),
  });
}
