// first-steps.js - leads the administrator of an empty node from a topic to the first delivery.
//
// It appears while there is no subscription. It then stays until it is closed, or the page is loaded
// again: counters start with the process, so they cannot tell a new node from a restarted one.

import { h } from "./dom.js";
import { addListener } from "./listeners.js";
import { live } from "./live.js";
import { call } from "./platform.js";
import { sites, subscriptions } from "./polling.js";
import { may, session } from "./session.js";
import { createSource } from "./sources.js";
import { createSubscription } from "./subscription-forms.js";
import { createTopic } from "./topic-forms.js";
import { counted } from "./units.js";
import { actions, address, badge, button, card } from "./widgets.js";

/** @import {Content} from "./dom.js" */
/** @typedef {{title: string, isDone: boolean, text: string, controls: Content[]}} Step */

/** Undefined until it is first decided. @type {boolean | undefined} */
let isWanted;

/**
 * @param {string | undefined} topic
 * @returns {Step[]}
 */
function stepsFor(topic) {
  const delivered = [...sites.values()]
    .flatMap((site) => site.status?.Subscription ?? [])
    .reduce((sum, queue) => sum + queue.Delivered, 0);
  const hasInput = [...sites.values()].some((site) => site.status?.Inlet.length);
  return [
    {
      title: "Create a topic",
      isDone: Boolean(topic),
      text: "A topic stores one kind of event, such as auth, and says who may publish and read it.",
      controls: [button("New topic", createTopic)],
    },
    {
      title: "Add an input",
      isDone: hasInput || delivered > 0,
      text: "A source gives you a URL to post to, or reads a camera, Kafka, files or Windows. A listener takes syslog, or the events of an agent.",
      controls: [
        button("New source", () => createSource(topic)),
        button("New listener", () => addListener(topic)),
      ],
    },
    {
      title: "Subscribe a receiver",
      isDone: subscriptions.size > 0,
      text: "A subscription sends the topic's events to a SIEM, a webhook or an archive, from now on.",
      controls: [button("New subscription", () => createSubscription(`${topic}//.`))],
    },
    {
      title: "Send an event",
      isDone: delivered > 0,
      text: delivered
        ? `${counted(delivered, "event")} delivered. The route works.`
        : "Send one to your input, or publish one by hand. Any problem with it appears below.",
      controls: [h("a", { class: "button", href: address("events", topic ?? "") }, "Publish one")],
    },
  ];
}

/** @param {SB.Topic[]} topics */
function drawSteps(topics) {
  const topic = topics.find(({ Name }) => !Name.startsWith("_"))?.Name;
  const steps = stepsFor(topic).map(({ title, isDone, text, controls }, index) =>
    h(
      "li",
      { "data-key": title },
      h("p", {}, badge(isDone ? "good" : "idle", isDone ? "done" : `step ${index + 1}`)),
      h("strong", {}, title),
      h("p", { class: "quiet" }, text),
      !isDone && (topic || index === 0) && actions(...controls),
    ),
  );
  return h("ol", { class: "columns steps" }, steps);
}

/**
 * Empty if it is not wanted.
 * @param {AbortSignal} signal
 */
export function firstSteps(signal) {
  const isKnown = Boolean(sites.get(session.node)?.status);
  if (isKnown) isWanted ??= may("administrator") && subscriptions.size === 0;
  if (!isWanted) return [];

  const load = async () => (await call("ListTopics")).Topic;
  const close = () => {
    isWanted = false;
    element.remove();
  };
  const element = card("First steps", live(signal, load, drawSteps).element, button("Hide", close));
  return [element];
}
