// subscriptions.js - the list of subscriptions, and the page of each.

import { bury } from "./dead-letters.js";
import { h } from "./dom.js";
import { deleteButton } from "./editor.js";
import { entityFacts } from "./entity-fields.js";
import { openForm } from "./form.js";
import { historyCard } from "./history.js";
import { listing } from "./listing.js";
import { live } from "./live.js";
import { call } from "./platform.js";
import { queuesOf, sites, subscriptions } from "./polling.js";
import { replayCard } from "./replay.js";
import { isLocal, may } from "./session.js";
import {
  controlDelivery,
  createSubscription,
  editSubscription,
  reinstate,
  setRate,
  testSubscription,
} from "./subscription-forms.js";
import { age, count, counted, exactRate, rate } from "./units.js";
import {
  actions,
  address,
  badge,
  button,
  card,
  code,
  countersNote,
  done,
  facts,
  heading,
  link,
  quiet,
  stateBadge,
  table,
} from "./widgets.js";

/** @import {PageContext} from "./live.js" */
/** @typedef {{node: string, queue: SB.Queue}} QueueAtNode */

/** @param {string} name A predecessor's, such as siem~5. */
const successorOf = (name) => name.replace(/~.*/, "");

/** @param {SB.Subscription} subscription */
function describeLoss(subscription) {
  const [queued, dead] = [total(subscription, "Queued"), total(subscription, "DeadLetters")];
  return queued === undefined || dead === undefined
    ? "Its home is out of reach, so the events that wait for it cannot be counted."
    : `This discards ${counted(queued, "queued event")} and ${counted(dead, "dead letter")}.`;
}

/** @param {SB.Subscription} subscription */
function changeActions(subscription) {
  const { Name, Owner } = subscription;
  return (
    may("administrator", Owner) &&
    actions(
      button("Edit", () => editSubscription(Name)),
      deleteButton("Subscription", subscription, describeLoss(subscription)),
    )
  );
}

/**
 * @param {string} name
 * @param {string} node
 */
function reportStatus(name, node) {
  openForm(`Report for the subscriber of ${name}`, {
    verb: "Report",
    intro:
      "The report is shown with the subscription, and published on _status. It does not affect delivery.",
    fields: [
      { name: "State", label: "State", required: true, hint: "One word, such as maintenance." },
      { name: "Detail", label: "Detail" },
    ],
    submit: async (values) =>
      done(`Reported for ${name}`, await call("ReportStatus", { Name: name, At: node, ...values })),
  });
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
      may("administrator", Owner) && button("Report", () => reportStatus(Name, node)),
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
        queue.Reported &&
          h(
            "p",
            { class: "quiet" },
            `Reported: ${queue.Reported.State} ${queue.Reported.Detail ?? ""}`,
          ),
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
  const predecessors = [...subscriptions.keys()].filter((one) => one.startsWith(`${Name}~`));
  const settings = facts({
    ...entityFacts("subscription", subscription),
    Expression: code(subscription.Expression),
    Headers: subscription.HeaderName.join(", "),
    ...Object.fromEntries(subscription.Option.map((option) => [option.Name, option.Value])),
    Predecessors:
      predecessors.length > 0 && predecessors.map((one) => h("p", {}, link("subscriptions", one))),
    Stamp: subscription.Stamp.Counter,
  });
  return [
    card("Delivery", [queues, countersNote()]),
    card("Settings", settings, changeActions(subscription)),
  ];
}

/**
 * @param {SB.Subscription} subscription
 * @param {"Delivered" | "Queued" | "DeadLetters"} counter
 */
function total(subscription, counter) {
  const queues = queuesOf(subscription);
  return queues.length ? queues.reduce((sum, { queue }) => sum + queue[counter], 0) : undefined;
}

/** @param {number | undefined} number */
const countIfKnown = (number) => number !== undefined && count(number);

/** @param {SB.Subscription} subscription */
function states(subscription) {
  const all = [...new Set(queuesOf(subscription).map(({ queue }) => queue.State))];
  return [
    all.length ? all.map(stateBadge) : badge("idle", "unknown"),
    subscription.Draining && badge("idle", "draining"),
  ];
}

/**
 * Leaves out each predecessor that its successor's state and counters include, since both have one
 * home.
 * @param {SB.Subscription[]} all
 */
function withoutIncluded(all) {
  const homes = new Map(all.map(({ Name, Home }) => [Name, Home]));
  return all.filter(
    ({ Name, Home, Draining }) => !Draining || homes.get(successorOf(Name)) !== Home,
  );
}

/** @param {PageContext} context */
export function subscriptionsPage({ signal, names: [name] }) {
  if (name) {
    const load = async () => (await call("GetSubscription", { Name: name })).Subscription;
    return [
      heading(`Subscription ${name}`),
      live(signal, load, drawSubscription).element,
      historyCard(signal, "The last day", async () => ({
        At: queuesOf(await load())[0]?.node,
        Subscription: name,
      })),
      replayCard(signal, name),
    ];
  }
  return listing(signal, {
    title: "Subscriptions",
    create: !isLocal() && button("New subscription", createSubscription, "primary"),
    load: async () => withoutIncluded((await call("ListSubscriptions")).Subscription),
    columns: {
      Name: (one) => link("subscriptions", one.Name),
      Route: (one) => [code(one.Expression), h("p", { class: "quiet" }, one.Url && `→ ${one.Url}`)],
      Home: (one) => one.Home,
      State: states,
      Delivered: (one) => countIfKnown(total(one, "Delivered")),
      Queued: (one) => countIfKnown(total(one, "Queued")),
      Actions: changeActions,
    },
    note: countersNote,
    empty: "No subscriptions yet. One sends the events of a topic to a receiver.",
  });
}
