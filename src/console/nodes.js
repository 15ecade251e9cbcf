// nodes.js - the list of nodes, and the page of each, from the polled status.

import { diagnose } from "./diagnosis.js";
import { h, patch } from "./dom.js";
import { deleteButton } from "./editor.js";
import { historyCard } from "./history.js";
import { listing } from "./listing.js";
import { addNode, editNode, replaceNodeToken } from "./node-forms.js";
import { drawOrphans } from "./orphans.js";
import { onUpdate, sites, subscriptions, UPLINK } from "./polling.js";
import { drawProblem } from "./problems.js";
import { may } from "./session.js";
import { byName, inheritedBy } from "./setting-fields.js";
import { describeTokens, endOverlapButton, revokeButton } from "./tokens.js";
import { healthOf } from "./tree.js";
import { age, bandwidth, count, counted, rate, since, size } from "./units.js";
import {
  actions,
  badge,
  bar,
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
/** @import {Site} from "./polling.js" */

/** @param {Site} site */
const drawHealth = (site) => badge(...healthOf(site, diagnose([site])));

/** @param {Site} site */
function drawSettings({ name, entity, status }) {
  const [pushed, inForce] = [byName(entity?.Setting ?? []), byName(status?.Setting ?? [])];
  const inherited = inheritedBy(entity);
  inherited.delete("fallback");
  const settings = table(
    [...new Set([...inForce.keys(), ...pushed.keys(), ...inherited.keys()])],
    (setting) => setting,
    {
      Setting: (setting) => setting,
      "In force": (setting) => (status ? code(inForce.get(setting) ?? "0") : quiet("unknown")),
      "Pushed from the root": (setting) =>
        pushed.has(setting)
          ? code(pushed.get(setting))
          : inherited.has(setting) && code(inherited.get(setting)),
    },
    "None are known.",
  );
  const change = entity
    ? may("administrator") && button("Change settings", () => editNode(name))
    : quiet("The root's settings are its own flags and file");
  return card(
    "Settings",
    [entity?.Refusal && h("p", { class: "alert" }, `Rolled back: ${entity.Refusal}`), settings],
    change,
  );
}

/**
 * @param {Site} site
 * @param {SB.Status} status
 */
function drawTraffic(site, status) {
  const links = table(
    status.Link,
    ({ Queue }) => Queue.Name,
    {
      To: ({ Queue }) =>
        Queue.Name === UPLINK ? (site.parent?.name ?? "its parent") : link("nodes", Queue.Name),
      State: ({ Contact, Queue }) => [
        Contact.Connected ? stateBadge(Queue.State) : badge("bad", "cut"),
        h(
          "p",
          { class: "quiet" },
          Contact.Trouble ?? (Queue.State !== "healthy" && (Queue.Reason ?? Queue.LastError)),
        ),
      ],
      Events: ({ Queue }) => rate(site.linkRate(Queue.Name) ?? 0),
      Bytes: ({ Queue }) => use(site, Queue.Name),
      Queued: ({ Queue }) => count(Queue.Queued),
      Sent: ({ Queue }) => count(Queue.Delivered),
      Unconfirmed: ({ Custody }) => count(Custody?.Unconfirmed ?? 0),
    },
    "It has neither parent nor children.",
  );
  const queues = table(
    status.Subscription,
    (queue) => queue.Name,
    {
      Name: (queue) => link("subscriptions", queue.Name),
      State: (queue) => [stateBadge(queue.State), h("p", { class: "quiet" }, queue.Reason)],
      Delivered: (queue) => count(queue.Delivered),
      Queued: (queue) => count(queue.Queued),
    },
    "It is the home of none.",
  );
  const inputs = table(
    status.Inlet,
    (input) => input.Name,
    {
      Name: (input) => [quiet(`${input.Kind} `), input.Name],
      Path: (input) => code(input.Path),
      State: (input) => [stateBadge(input.State), h("p", { class: "quiet" }, input.Error)],
      Accepted: (input) => count(input.Accepted),
      Dropped: (input) => count(input.Dropped),
    },
    "",
  );
  return [
    card("Links", links),
    card("Subscriptions", queues),
    status.Inlet.length > 0 && card("Listeners and sources", inputs),
    countersNote(),
  ];
}

/**
 * @param {Site} site
 * @param {string} [name] Of a link.
 */
function use(site, name) {
  const { used, budget } = site.meter(name);
  return budget
    ? [`${bandwidth(used)} of ${bandwidth(budget)}`, bar(used, budget)]
    : bandwidth(used);
}

/** Says why a node is under another node than its own parent. @param {Site} site */
function attachment({ entity, health }) {
  const own = entity?.Parent ?? "the root";
  return health?.Problem.map(
    ({ Kind }) =>
      (Kind === "fallback" && badge("warn", `fallback for ${own}`)) ||
      (Kind === "moving" && badge("warn", `moving to ${own}`)),
  );
}

/** The kinds of problem that the node lists, as `node list` shows them. @param {Site} site */
function drawProblemKinds({ health }) {
  if (!health?.Problem.length)
    return health?.Version ? badge("good", "healthy") : badge("idle", "unknown");
  return [...Map.groupBy(health.Problem, ({ Kind }) => Kind)].map(([kind, problems]) => [
    badge(problems.some(({ Critical }) => Critical) ? "bad" : "warn", kind),
    " ",
  ]);
}

/** @param {Site} site */
function lastContact({ health }) {
  if (health?.State === "connected") return "now";
  return health?.LastHeard && `${since(health.LastHeard)} ago`;
}

/** @param {Site} site */
function drawBacklog({ health }) {
  return [
    health?.Backlog !== undefined && count(health.Backlog),
    Boolean(health?.Waiting) && quiet(` and ${count(health?.Waiting ?? 0)} at its parent`),
  ];
}

/** @param {Site} site */
const diskOf = ({ health }) =>
  health?.DiskLimitBytes !== undefined &&
  `${size(health.DiskUsedBytes ?? 0)} of ${size(health.DiskLimitBytes)}`;

/** @param {Site} site */
const versionOf = ({ health }) =>
  health?.Version ?? (health?.Protocol !== undefined && `protocol ${health.Protocol}`);

/** @param {Site} site */
const nextExpiry = ({ health }) =>
  health?.Expires && `${health.Expires.slice(0, 10)}, ${health.Expiring}`;

/** @param {Site} site */
function drawNode(site) {
  const { name, entity, status, parent } = site;
  const about = facts({
    Health: drawHealth(site),
    Parent: parent && [link("nodes", parent.name), " ", attachment(site)],
    Fallback: inheritedBy(entity).get("fallback") ?? entity?.Fallback,
    Groups: entity?.Groups?.Entry.join(", "),
    "Last heard": !status && lastContact(site),
    "Next expiry": nextExpiry(site),
    Trusted: entity && (entity.Trusted ? "yes" : "no"),
    Token: entity && describeTokens(entity.Tokens),
    Version: status ? `${status.Version}, on ${status.Database}` : versionOf(site),
    "Up for": status && age(status.UptimeSeconds),
    Sending: status && use(site),
    Disk: status && [
      `${size(status.DiskUsedBytes)} of ${size(status.DiskLimitBytes)}`,
      bar(status.DiskUsedBytes, status.DiskLimitBytes),
    ],
  });
  const homed = [...subscriptions.values()].filter(
    (one) => one.Home === name && !one.Draining,
  ).length;
  const controls = entity &&
    may("administrator") && [
      button("New token", () => replaceNodeToken(name)),
      endOverlapButton("Node", entity),
      revokeButton("Node", entity, "It is cut off until it is restarted with a new token."),
      deleteButton(
        "Node",
        entity,
        `It is shut out, which also deletes ${counted(homed, "subscription")} that it delivers.`,
      ),
    ];
  const problems = diagnose([site]).map(drawProblem);
  return [
    problems.length > 0 && h("ul", { class: "problems" }, problems),
    card("State", about, controls),
    drawOrphans(name, status?.Orphan ?? []),
    drawSettings(site),
    ...(status ? drawTraffic(site, status) : []),
  ];
}

/** @param {PageContext} context */
export function nodesPage({ signal, names: [name] }) {
  if (name) {
    const body = h("div", { class: "stack" });
    onUpdate(() => {
      const site = sites.get(name);
      patch(
        body,
        site
          ? drawNode(site)
          : h("p", { class: "alert" }, `There is no node "${name}" at or below this one.`),
      );
    }, signal);
    const parent = sites.get(name)?.parent?.name;
    return [
      heading(`Node ${name}`),
      body,
      ...(parent
        ? [historyCard(signal, `The link from ${parent}`, () => ({ At: parent, Link: name }))]
        : []),
      historyCard(signal, "The last day", () => ({ At: name })),
    ];
  }
  return listing(signal, {
    title: "Nodes",
    create: may("administrator") && button("New node", addNode, "primary"),
    load: async () => [...sites.values()].map((site) => ({ Name: site.name, site })),
    columns: {
      Name: ({ Name }) => link("nodes", Name),
      Parent: ({ site }) => site.parent && [site.parent.name, " ", attachment(site)],
      Health: ({ site }) => drawProblemKinds(site),
      Version: ({ site }) => versionOf(site),
      "Last contact": ({ site }) => lastContact(site),
      Backlog: ({ site }) => drawBacklog(site),
      Disk: ({ site }) => diskOf(site),
      "Next expiry": ({ site }) => nextExpiry(site),
      Actions: ({ Name, site }) =>
        site.entity &&
        may("administrator") &&
        actions(button("Change settings", () => editNode(Name))),
    },
    only: { label: "Only problems", test: ({ site }) => Boolean(site.health?.Problem.length) },
    empty: "",
    pauseMs: 1000,
  });
}
