// subscriptions.js - the list of subscriptions, and the page of each.

import { bury } from "./dead-letters.js";
import { h } from "./dom.js";
import { deleteButton } from "./editor.js";
import { entityFacts } from "./entity-fields.js";
import { listing } from "./listing.js";
import { live } from "./live.js";
import { call } from "./platform.js";
import { queuesOf, sites } from "./polling.js";
import { isLocal, may } from "./session.js";
import {
  controlDelivery,
  createSubscription,
  editSubscription,
  reinstate,
  setRate,
  testSubscription,
} from "./subscription-forms.js";
import { age, count, exactRate, rate } from "./units.js";
import {
  actions,
  address,
  badge,
  button,
  card,
  code,
  countersNote,
  facts,
  heading,
  link,
  quiet,
  stateBadge,
  table,
} from "./widgets.js";

/** @import {PageContext} from "./live.js" */
/** @typedef {{node: string, queue: SB.Queue}} QueueAtNode */

/** @param {SB.Subscription} subscription */
function changeActions(subscription) {
  const { Name, Owner } = subscription;
  return (
    may("administrator", Owner) &&
    actions(
      button("Edit", () => editSubscription(Name)),
      deleteButton("Subscription", subscription, "The events that wait for it are not delivered."),
    )
  );
}

/**
 * @param {SB.Subscription} subscription
 * @param {QueueAtNode} queueAtNode
 */
function deliveryActions({ Name, Owner, Url }, { node, queue }) {
  const verb = queue.State === "paused" ? "Resume" : "Pause";
  return (
    may("operator", Owner) &&
    actions(
      queue.State === "suspended"
        ? may("administrator", Owner) && button("Reinstate", () => reinstate(Name))
        : button(verb, () => controlDelivery(verb, Name, node)),
      queue.State === "retrying" && button("Set refused events aside", () => bury(Name, node)),
      button("Rate", () => setRate(Name, node)),
      Url !== "pull" && button("Test", () => testSubscription(Name, node)),
    )
  );
}

/**
 * @param {string} node
 * @param {SB.Queue} queue
 */
function drawRate(node, { Name, EventsPerHour }) {
  const recent = sites
    .get(node)
    ?.rate((status) => status.Subscription.find((queue) => queue.Name === Name)?.Delivered);
  return [
    recent !== undefined && rate(recent),
    h("p", { class: "quiet" }, EventsPerHour ? `at most ${exactRate(EventsPerHour)}` : "no limit"),
  ];
}

/** @param {SB.Subscription} subscription */
function drawSubscription(subscription) {
  const { Name } = subscription;
  const queues = table(
    queuesOf(subscription),
    ({ node }) => node,
    {
      At: ({ node }) => node,
      State: ({ queue }) => [
        stateBadge(queue.State),
        queue.State !== "healthy" && h("p", { class: "quiet" }, queue.Reason ?? queue.LastError),
        queue.UrlInUse &&
          h(
            "p",
            { class: "quiet" },
            `Using ${queue.Fallback ? `fallback ${queue.Fallback}` : "its own URL"}: ${queue.UrlInUse}`,
          ),
      ],
      Rate: ({ node, queue }) => drawRate(node, queue),
      Delivered: ({ queue }) => count(queue.Delivered),
      Queued: ({ queue }) => [
        count(queue.Queued),
        queue.OldestSeconds ? quiet(` · ${age(queue.OldestSeconds)}`) : null,
      ],
      Filtered: ({ queue }) => count(queue.Filtered),
      Dropped: ({ queue }) => count(queue.Dropped),
      "Dead letters": ({ node, queue }) =>
        queue.DeadLetters
          ? h("a", { href: address("dead-letters", Name, node) }, count(queue.DeadLetters))
          : 0,
      Actions: (queueAtNode) => deliveryActions(subscription, queueAtNode),
    },
    "Its home is out of reach.",
  );
  const settings = facts({
    ...entityFacts("subscription", subscription),
    Expression: code(subscription.Expression),
    Headers: subscription.HeaderName.join(", "),
    ...Object.fromEntries(subscription.Option.map((option) => [option.Name, option.Value])),
    Stamp: subscription.Stamp.Counter,
  });
  return [
    card("Delivery", [queues, countersNote()]),
    card("Settings", settings, changeActions(subscription)),
  ];
}

/** @type {(subscription: SB.Subscription, counter: "Delivered" | "Queued") => string} */
function total(subscription, counter) {
  const queues = queuesOf(subscription);
  return queues.length ? count(queues.reduce((sum, { queue }) => sum + queue[counter], 0)) : "";
}

/** @param {SB.Subscription} subscription */
function states(subscription) {
  const all = [...new Set(queuesOf(subscription).map(({ queue }) => queue.State))];
  return [
    all.length ? all.map(stateBadge) : badge("idle", "unknown"),
    subscription.Draining && badge("idle", "draining"),
  ];
}

/** @param {PageContext} context */
export function subscriptionsPage({ signal, names: [name] }) {
  if (name) {
    const load = async () => (await call("GetSubscription", { Name: name })).Subscription;
    return [heading(`Subscription ${name}`), live(signal, load, drawSubscription).element];
  }
  return listing(signal, {
    title: "Subscriptions",
    create: !isLocal() && button("New subscription", createSubscription, "primary"),
    load: async () => (await call("ListSubscriptions")).Subscription,
    columns: {
      Name: (one) => link("subscriptions", one.Name),
      Route: (one) => [code(one.Expression), h("p", { class: "quiet" }, one.Url && `→ ${one.Url}`)],
      Home: (one) => one.Home,
      State: states,
      Delivered: (one) => total(one, "Delivered"),
      Queued: (one) => total(one, "Queued"),
      Actions: changeActions,
    },
    note: countersNote,
    empty: "No subscriptions yet. One sends the events of a topic to a receiver.",
  });
}
