// topic-forms.js - making and changing topics, with their ACLs, and their rules.

import { change, openEditor, save } from "./editor.js";
import { entityFields } from "./entity-fields.js";
import { NAME } from "./fields.js";
import { openForm } from "./form.js";
import { call, Fault } from "./platform.js";
import { sites } from "./polling.js";
import { previewRule, SAMPLE_FIELDS } from "./rule-preview.js";
import { counted } from "./units.js";
import { done } from "./widgets.js";

export function createTopic() {
  openForm("New topic", {
    verb: "Create",
    fields: [NAME, ...entityFields("topic")],
    submit: async (values) => done(`Created ${values.Name}`, await call("CreateTopic", values)),
  });
}

/** @param {string} name */
export function editTopic(name) {
  openEditor(`Edit topic ${name}`, "Topic", name, (topic) => ({
    verb: "Save",
    fields: entityFields("topic", topic),
    submit: (values) => save("SetTopic", topic, values),
  }));
}

/**
 * @param {SB.Topic} topic
 * @param {string} [name]
 * @returns {import("./form.js").Form}
 */
function ruleForm(topic, name) {
  const topicName = topic.Name;
  const rule = topic.Rule.find((one) => one.Name === name);
  const others = topic.Rule.filter((one) => one !== rule).map((one) => one.Name);
  if (name && !rule) throw new Error(`topic "${topicName}" no longer has the rule "${name}"`);

  const fields = entityFields("rule", rule, {
    before: (field) => ({
      ...field,
      options: ["", ...others],
      placeholder: rule ? "it stays where it is" : field.placeholder,
    }),
  });
  return {
    verb: rule ? "Save" : "Create",
    fields: [...(rule ? [] : [NAME]), ...fields, ...SAMPLE_FIELDS],
    preview: async ({ Body, Type, ...values }) => {
      if (!Body) throw new Fault("give some events to try the rule on", "Body");
      const unsaved = { Topic: topicName, Name: name, ...values };
      return previewRule(topicName, unsaved, String(Body), String(Type ?? ""));
    },
    submit: async ({ Body: _samples, Type: _type, ...values }) =>
      Object.keys(values).length &&
      save(rule ? "SetRule" : "AddRule", topic, { Topic: topicName, Name: name, ...values }),
  };
}

/**
 * @param {string} topicName
 * @param {string} [name] By default, a new one.
 */
export function editRule(topicName, name) {
  const title = name ? `Edit rule ${name}` : `New rule for ${topicName}`;
  openEditor(title, "Topic", topicName, (topic) => ruleForm(topic, name));
}

/**
 * @param {SB.Topic} shown
 * @param {string} name
 */
export function deleteRule(shown, name) {
  openEditor(`Delete rule ${name}?`, "Topic", shown, (topic) => ({
    verb: "Delete",
    danger: true,
    intro: "Events that are already accepted stay as the rule has made them.",
    submit: () => save("DeleteRule", topic, { Topic: topic.Name, Name: name }),
  }));
}

/**
 * The events that the nodes store. An event that has crossed a link counts at both ends.
 * @param {string} name
 */
async function describeStored(name) {
  const counts = await Promise.all(
    [...sites.values()].map(async (site) => {
      if (!site.status) return undefined;
      try {
        const { Topic: topic } = await call("GetTopic", { Name: name, At: site.name });
        return topic.Status?.Tier.reduce((sum, tier) => sum + tier.Events, 0) ?? 0;
      } catch (error) {
        return error instanceof Fault && error.status === 404 ? 0 : undefined;
      }
    }),
  );
  const known = counts.filter((events) => events !== undefined);
  const [stored, unknown] = [
    known.reduce((sum, events) => sum + events, 0),
    counts.length - known.length,
  ];
  const rest = unknown ? `, and any at ${counted(unknown, "node")} that cannot be asked` : "";
  return `This deletes ${counted(stored, "stored event")}${rest}.`;
}

/** @param {SB.Topic} shown */
export function deleteTopic(shown) {
  openEditor(`Delete topic ${shown.Name}?`, "Topic", shown, async (topic) => ({
    verb: "Delete",
    danger: true,
    intro: await describeStored(topic.Name),
    submit: async (values) => {
      done(`Deleted ${topic.Name}`, await change("DeleteTopic", topic, values));
      location.hash = "#/topics";
    },
  }));
}
