// topic-storage.js - what a node stores of a topic: the holds that keep it, and the purge that
// removes it.

import { h } from "./dom.js";
import { change, openEditor } from "./editor.js";
import { NAME } from "./fields.js";
import { openForm } from "./form.js";
import { call } from "./platform.js";
import { may } from "./session.js";
import { counted, exactDuration, size } from "./units.js";
import { actions, button, card, done, table } from "./widgets.js";

/** @param {SB.Topic} topic */
function describeStored({ Status }) {
  const events = Status?.Tier.reduce((sum, tier) => sum + tier.Events, 0) ?? 0;
  return `${counted(events, "event")} (${size(Status?.UsedBytes ?? 0)})`;
}

/** @param {string} name Of the topic. */
function addHold(name) {
  openEditor(`New hold on ${name}`, "Topic", name, (topic) => ({
    verb: "Hold",
    intro:
      "Until it is released, none of the topic's events leaves the persistent tier, on any node.",
    fields: [{ ...NAME, hint: "Such as the number of a case." }],
    submit: async ({ Name }) =>
      done(`Put ${name} on hold`, await change("AddHold", topic, { Topic: name, Name })),
  }));
}

/**
 * @param {SB.Topic} shown With its status at `node`.
 * @param {string} node
 * @param {string} hold
 */
function releaseHold(shown, node, hold) {
  openEditor(`Release hold ${hold}?`, "Topic", shown.Name, (topic) => ({
    verb: "Release",
    danger: true,
    intro: topic.Hold.some((other) => other !== hold)
      ? "The topic's other holds go on keeping its events."
      : `Every node then removes the events that are past the retention of ${exactDuration(topic.RetentionSeconds)}. Node ${node} stores ${describeStored(shown)} in all.`,
    submit: async () =>
      done(
        `Released ${hold}`,
        await change("ReleaseHold", topic, { Topic: topic.Name, Name: hold }),
      ),
  }));
}

/**
 * @param {string} name
 * @param {string} node
 */
async function purge(name, node) {
  const { Topic: topic } = await call("GetTopic", { Name: name, At: node });
  openForm(`Purge ${name} at ${node}?`, {
    verb: "Purge",
    danger: true,
    intro: `This removes ${describeStored(topic)} from node ${node}, whether or not they were delivered. That count includes the topic's dead letters. Events that arrive before you confirm go too.`,
    submit: async () => {
      const result = await call("PurgeTopic", { Name: name, At: node });
      done(`Purged ${counted(result.Count, "event")} at ${node}`, result);
    },
  });
}

/**
 * @param {SB.Topic} topic With its status at `node`.
 * @param {string} node
 */
export function drawStorage(topic, node) {
  const holds = table(
    topic.Hold,
    (hold) => hold,
    {
      Hold: (hold) => hold,
      Actions: (hold) =>
        may("administrator") &&
        actions(button("Release", () => releaseHold(topic, node, hold), "danger")),
    },
    "No holds. A hold keeps the persistent events past their retention, and prevents a purge.",
  );
  return card(
    "Stored events",
    [h("p", {}, `Node ${node} stores ${describeStored(topic)}.`), holds],
    may("administrator") && [
      button("New hold", () => addHold(topic.Name)),
      !topic.Hold.length && button("Purge", () => purge(topic.Name, node), "danger"),
    ],
  );
}
