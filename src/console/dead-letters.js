// dead-letters.js - the events that receivers refused, with their reasons.

import { h } from "./dom.js";
import { openForm } from "./form.js";
import { live } from "./live.js";
import { drawEvent } from "./payload.js";
import { call } from "./platform.js";
import { queuesOf, sites, subscriptions, UPLINK } from "./polling.js";
import { isLocal, may, session } from "./session.js";
import { count, counted, moment } from "./units.js";
import { actions, address, badge, button, card, done, heading, quiet, table } from "./widgets.js";

/** @import {PageContext} from "./live.js" */

const SHOWN = 50;

/**
 * @param {string} name A subscription's, or UPLINK.
 * @param {string} node
 */
export function retryButton(name, node) {
  return button("Retry", async () => {
    const result = await call("RetryDeadLetters", { Name: name, At: node });
    done(`Queued ${counted(result.Count, "event")} again`, result);
  });
}

/**
 * @param {string} name
 * @param {string} node
 */
export function bury(name, node) {
  openForm(`Set aside what ${name} refuses?`, {
    verb: "Set aside",
    intro:
      "Each queued event that fails becomes a dead letter, until one passes. They can be retried later.",
    submit: async () =>
      done("Setting refused events aside", await call("BuryDeadLetters", { Name: name, At: node })),
  });
}

/**
 * @param {string} name
 * @param {string} node
 * @param {SB.Answers["ListDeadLetters"]} list
 */
function confirmDrop(name, node, { Count, Position }) {
  openForm(`Drop ${counted(Count, "dead letter")} of ${name}?`, {
    verb: "Drop",
    danger: true,
    intro: Position
      ? "They are never delivered. Any that arrive from now on stay."
      : `They are never delivered. Node ${node} runs an older version, which also drops any that arrive meanwhile.`,
    submit: async () => {
      const result = await call("DropDeadLetters", { Name: name, At: node, UpTo: Position });
      done(`Dropped ${counted(result.Count, "event")}`, result);
    },
  });
}

/**
 * @param {string} name
 * @param {string} node
 * @param {SB.Answers["ListDeadLetters"]} [shown]
 */
function letterActions(name, node, shown) {
  // A plain principal is shown only its own.
  const owner = may("viewer") ? subscriptions.get(name)?.Owner : session.name;
  const drop = async () => {
    const list = shown ?? (await call("ListDeadLetters", { Name: name, At: node, Limit: 1 }));
    if (list.Count) confirmDrop(name, node, list);
    else done("No dead letters wait", list);
  };
  return actions(
    may("operator", owner) && retryButton(name, node),
    (may("administrator", owner) || isLocal()) && button("Drop", drop, "danger"),
  );
}

/**
 * @param {AbortSignal} signal
 * @param {string} name
 * @param {string} node
 */
function lettersPage(signal, name, node) {
  /** @param {SB.Answers["ListDeadLetters"]} list */
  const draw = (list) => {
    const { Count: all, DeadLetter: letters, Hint: hints } = list;
    const rows = table(
      letters,
      (letter) => letter.Event.Id,
      {
        Reason: ({ Status, Reason, FailedAt }) => [
          Status > 0 && badge("bad", `HTTP ${Status}`),
          h("p", {}, Reason),
          quiet(moment(FailedAt)),
        ],
        Event: (letter) => drawEvent(letter.Event),
      },
      "None wait.",
    );
    const title =
      letters.length < all
        ? `The first ${letters.length} of ${count(all)}`
        : counted(all, "dead letter");
    return card(
      title,
      [hints.map((hint) => h("p", { class: "quiet" }, hint)), rows],
      all > 0 && letterActions(name, node, list),
    );
  };
  return [
    heading(`Dead letters of ${name} at ${node}`),
    live(signal, () => call("ListDeadLetters", { Name: name, At: node, Limit: SHOWN }), draw, 5000)
      .element,
  ];
}

async function queuesWithLetters() {
  const all = may("viewer")
    ? [...sites.values()].flatMap((site) =>
        [...(site.status?.Subscription ?? []), site.link(UPLINK)?.Queue].flatMap((queue) =>
          queue ? [{ node: site.name, queue }] : [],
        ),
      )
    : (await call("ListSubscriptions")).Subscription.flatMap(queuesOf);
  return all.filter(({ queue }) => queue.DeadLetters);
}

/** @param {PageContext} context */
export function deadLettersPage({ signal, names: [name, at = session.node] }) {
  if (name) return lettersPage(signal, name, at);

  /** @param {{node: string, queue: SB.Queue}[]} queues */
  const draw = (queues) =>
    table(
      queues,
      ({ node, queue }) => `${node} ${queue.Name}`,
      {
        Subscription: ({ node, queue }) =>
          h("a", { href: address("dead-letters", queue.Name, node) }, queue.Name),
        At: ({ node }) => node,
        "Dead letters": ({ queue }) => count(queue.DeadLetters),
        Actions: ({ node, queue }) => letterActions(queue.Name, node),
      },
      "None, at any node that can be reached.",
    );
  return [
    heading("Dead letters"),
    h("div", { class: "card" }, live(signal, queuesWithLetters, draw, 1000).element),
  ];
}
