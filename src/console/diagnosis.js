// diagnosis.js - what is wrong in the tree, why, and what would fix it. It makes no calls.
//
// The nodes decide their own problems. This words them, adds detail from the latest status, and
// chooses the buttons.

import { UPLINK } from "./polling.js";
import { age, bandwidth, counted, moment, since, size } from "./units.js";

/** @import {Site} from "./polling.js" */

/**
 * Something to do about a problem. `name` is a subscription's, a topic's or a setting's.
 * @typedef {object} Remedy
 * @property {"setting" | "token" | "node" | "resume" | "reinstate" | "test" | "edit" | "rate" | "bury" | "retry" | "letters" | "quota"} kind
 * @property {string} node
 * @property {string} name
 */

/**
 * @typedef {object} Problem
 * @property {string} key The same for as long as it lasts.
 * @property {Site} site
 * @property {"bad" | "warn"} level
 * @property {string} title
 * @property {string} why
 * @property {Remedy[]} remedies
 * @property {number} [seconds] How far behind.
 */

/** A link is behind once its oldest event has waited this long. */
const BEHIND_SECONDS = 5;
const FAR_BEHIND_SECONDS = 300;

/** A site's status has more to say about these kinds of problem, so they are taken from there. */
const IN_STATUS = ["subscription", "dead-letters", "backlog", "upgrade"];

/** The answers by which a receiver may blame an event, and not itself. */
const REFUSAL = /HTTP (400|403|422|500)/;

/** @param {SB.Queue | undefined} queue */
export function isBehind(queue) {
  return Boolean(queue?.Queued) && (queue?.OldestSeconds ?? 0) >= BEHIND_SECONDS;
}

/** @type {(kind: Remedy["kind"], site: Site, name?: string) => Remedy} */
const remedy = (kind, site, name = "") => ({ kind, node: site.name, name });

/** @type {(text: string) => string} */
const sentence = (text) => text.replace(/\.?$/, ".");

/** @param {{Queued: number}} queue */
function waiting({ Queued }) {
  return `${counted(Queued, "event")} ${Queued === 1 ? "waits" : "wait"}`;
}

/**
 * The budget that holds a sender back, if one does.
 * @param {{sender: Site, link?: string, owner: Site, setting: string}[]} budgets
 */
function bottleneck(budgets) {
  const [fullest] = budgets
    .map((one) => ({ ...one, ...one.sender.meter(one.link) }))
    .filter(({ budget }) => budget > 0)
    .sort((a, b) => b.used / b.budget - a.used / a.budget);
  if (!fullest) return undefined;

  const { owner, setting, budget, used } = fullest;
  const limit = `The ${setting} of ${owner.name}, ${bandwidth(budget)},`;
  return {
    why:
      used >= budget / 2
        ? `${limit} is used up.`
        : `${limit} limits it, and ${bandwidth(used)} went lately.`,
    remedies: [remedy("setting", owner, setting)],
  };
}

/**
 * @param {Site} site The child at one end of the link.
 * @param {Site} sender
 * @returns {Generator<Problem>}
 */
function* backlog(site, sender) {
  const up = sender === site;
  const link = up ? UPLINK : site.name;
  const queue = sender.link(link)?.Queue;
  if (!queue || !isBehind(queue)) return;

  const seconds = queue.OldestSeconds ?? 0;
  const cause =
    queue.State === "retrying" && queue.LastError
      ? {
          why: `The other end does not take them: ${sentence(queue.LastError)}`,
          remedies: [remedy("node", up ? (site.parent ?? site) : site)],
        }
      : (bottleneck([
          { sender, link, owner: site, setting: up ? "uplink-bandwidth" : "downlink-bandwidth" },
          { sender, owner: sender, setting: "bandwidth" },
        ]) ?? {
          why: "No budget limits it, so the line is too slow, or it is catching up.",
          remedies: [remedy("node", site)],
        });
  yield {
    key: `link ${link}`,
    site,
    level: seconds >= FAR_BEHIND_SECONDS ? "bad" : "warn",
    seconds,
    title: `${site.name} is ${age(seconds)} behind`,
    why: `${cause.why} ${waiting(queue)} to go ${up ? `up to ${site.parent?.name ?? "its parent"}` : `down from ${sender.name}`}.`,
    remedies: cause.remedies,
  };
}

/** @type {(text: string) => string} */
const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * @param {Site} site
 * @param {SB.NodeProblem} problem
 * @returns {Problem}
 */
function disconnection(site, { Subject, Cause, Remedy }) {
  const parent = site.parent?.name ?? "its parent";
  const { LastHeard: heard, Waiting, Backlog } = site.health ?? {};
  const queued = site.parent ? Waiting : Backlog;
  const why = [
    heard && `Last heard ${since(heard)} ago.`,
    sentence(capitalized(Cause)),
    sentence(capitalized(Remedy)),
    queued && `${waiting({ Queued: queued })} at ${site.parent ? parent : site.name}.`,
    site.parent && site.children.length > 0 && "The nodes below it are out of sight too.",
  ];
  return {
    key: "cut off",
    site,
    level: "bad",
    seconds: Number.MAX_VALUE,
    title: `${site.name} is cut off from ${parent}`,
    why: why.filter(Boolean).join(" "),
    remedies: [...(Subject === "token" ? [remedy("token", site)] : []), remedy("node", site)],
  };
}

/**
 * @param {Site} site
 * @param {SB.NodeProblem} problem
 */
function remedyFor(site, { Kind, Subject }) {
  if (Kind === "disk") return remedy("setting", site, "disk-limit");
  if (Kind === "settings") return remedy("setting", site);
  if (Kind === "quota") return remedy("quota", site, Subject);
  return remedy(Kind === "token" ? "token" : "node", site);
}

/**
 * A node that is unreachable is not listed, since the one that is cut off above it is.
 * @param {Site} site
 * @returns {Generator<Problem>}
 */
function* reportedProblems(site) {
  for (const problem of site.health?.Problem ?? []) {
    const { Kind, Subject, Critical, Cause, Remedy } = problem;
    if (Kind === "disconnected") yield disconnection(site, problem);
    else if (Kind !== "unreachable" && !(site.status && IN_STATUS.includes(Kind)))
      yield {
        key: `${Kind} ${Subject}`,
        site,
        level: Critical ? "bad" : "warn",
        title: `${site.name}: ${Cause}`,
        why: sentence(capitalized(Remedy)),
        remedies: [remedyFor(site, problem)],
      };
  }
}

/**
 * @param {Site} site
 * @returns {Generator<Problem>}
 */
function* linkProblems(site) {
  const link = site.parent ? site.parent.link(site.name) : site.link(UPLINK);
  if (!link?.Contact.Connected) return;
  yield* backlog(site, site);
  if (site.parent) yield* backlog(site, site.parent);
}

/**
 * @param {Site} site
 * @param {SB.Queue} queue
 * @param {boolean} pulled
 * @returns {Remedy[]}
 */
function remediesForLag(site, queue, pulled) {
  if (queue.EventsPerHour) return [remedy("rate", site, queue.Name)];
  if (pulled) return [remedy("edit", site, queue.Name)];
  return (
    bottleneck([{ sender: site, owner: site, setting: "bandwidth" }])?.remedies ?? [
      remedy("test", site, queue.Name),
      remedy("edit", site, queue.Name),
    ]
  );
}

/**
 * The node decides the state and the reason. An older node gives no reason.
 * @param {Site} site
 * @param {SB.Queue} queue
 * @param {boolean} pulled
 * @returns {[Problem["level"], string, string, Remedy[]] | undefined}
 */
function queueProblem(site, queue, pulled) {
  const fix = (/** @type {Remedy["kind"][]} */ ...kinds) =>
    kinds.map((kind) => remedy(kind, site, queue.Name));
  const reason = queue.Reason ?? queue.LastError ?? `it is ${queue.State}`;
  const why = sentence(capitalized(reason));

  switch (queue.State) {
    case "healthy":
      return undefined;
    case "dead-lettering": // Its dead letters are listed as a problem.
    case "needs-upgrade": // So is its node.
      return undefined;
    case "retrying":
      return [
        "bad",
        "cannot deliver",
        `The last attempt: ${sentence(reason)}`,
        REFUSAL.test(reason) ? fix("test", "edit", "bury") : fix("test", "edit"),
      ];
    case "stalled":
      return ["bad", "gets no answer", why, fix("test", "edit")];
    case "suspended":
      return [
        "bad",
        "is suspended",
        "Its owner's tokens were revoked. See where it sends first.",
        fix("edit", "reinstate"),
      ];
    case "paused":
      return queue.Queued
        ? ["warn", "is paused", "It sends nothing until it is resumed.", fix("resume")]
        : undefined;
    case "lagging":
      return ["warn", "is falling behind", why, remediesForLag(site, queue, pulled)];
    case "denied":
      return ["bad", "is shut out", why, fix("edit")];
    case "no-topic":
      return ["bad", "lacks a topic", why, fix("edit")];
    default:
      return ["bad", `is ${queue.State}`, why, fix("edit")];
  }
}

/**
 * @param {Site} site
 * @param {SB.Status} status
 * @param {Map<string, SB.Subscription>} subscriptions
 * @returns {Generator<Problem>}
 */
function* queueProblems(site, status, subscriptions) {
  for (const queue of status.Subscription) {
    const found = queueProblem(site, queue, subscriptions.get(queue.Name)?.Url === "pull");
    if (!found) continue;
    const [level, state, why, remedies] = found;
    const title = `${queue.Name} at ${site.name} ${state}`;
    yield {
      key: `queue ${queue.Name}`,
      site,
      level,
      seconds: queue.OldestSeconds,
      title,
      why: queue.Queued ? `${why} ${waiting(queue)}.` : why,
      remedies,
    };
  }
  for (const { Name, DeadLetters } of [
    ...status.Subscription,
    ...status.Link.map((link) => link.Queue),
  ].filter((queue) => queue.DeadLetters)) {
    yield {
      key: `dead ${Name}`,
      site,
      level: "warn",
      title: `${Name} at ${site.name} has ${counted(DeadLetters, "dead letter")}`,
      why: `${Name === UPLINK ? "The parent" : "The receiver"} refused them. They are kept until they are retried or dropped.`,
      remedies: [remedy("letters", site, Name), remedy("retry", site, Name)],
    };
  }
}

/**
 * @param {Site} site
 * @param {SB.Status} status
 * @returns {Generator<Problem>}
 */
function* nodeProblems(site, status) {
  /** @type {(level: Problem["level"], title: string, why: string, fix?: Remedy) => Problem} */
  const problem = (level, title, why, fix = remedy("node", site)) => ({
    key: title,
    site,
    level,
    title,
    why: sentence(why),
    remedies: [fix],
  });
  const at = site.name;

  for (const topic of status.Topic.filter((one) => site.hasRefusedRecently(one))) {
    const why = `It holds ${size(topic.UsedBytes)} of ${size(topic.QuotaBytes)}, and has refused ${counted(topic.Refused, "event")} for lack of space`;
    yield problem(
      "bad",
      `Topic ${topic.Name} at ${at} is short of space`,
      why,
      remedy("quota", site, topic.Name),
    );
  }
  for (const { Entity, Name, State, Expires } of status.TokenStatus) {
    const above = site.parent?.status?.TokenStatus ?? [];
    if (Entity === "node" || above.some((one) => one.Entity === Entity && one.Name === Name))
      continue;
    yield problem(
      State === "expiring" ? "warn" : "bad",
      `The token of ${Entity} ${Name} is ${State}`,
      `It ends at ${moment(Expires)}. Give the principal a new token`,
    );
  }
  for (const { Kind, Name, Reason, Effect } of status.Unsupported)
    yield problem(
      "bad",
      `${at} must be upgraded for the ${Kind} ${Name}`,
      `Until then ${Effect} there, because ${Reason}`,
    );
  for (const { Kind, Name, RefusedAt } of site.parent ? [] : status.ReturnedToken)
    yield problem(
      "bad",
      `A revoked token of the ${Kind} ${Name} works again`,
      `The root was restored. The token is still refused at ${RefusedAt.slice(0, 5).join(", ")}. Revoke or replace it again`,
    );
  if (status.Orphan.length)
    yield problem(
      "warn",
      `${at} has orphans`,
      `The root does not know: ${status.Orphan.slice(0, 5).join(", ")}`,
    );
}

/**
 * The worst first.
 * @param {Iterable<Site>} sites
 * @param {Map<string, SB.Subscription>} subscriptions
 */
export function diagnose(sites, subscriptions) {
  /** @type {Problem[]} */
  const problems = [];
  for (const site of sites) {
    problems.push(...reportedProblems(site));
    if (site.parent && !site.parent.reachable) continue;
    problems.push(...linkProblems(site));
    if (!site.reachable) continue;
    if (site.status)
      problems.push(
        ...queueProblems(site, site.status, subscriptions),
        ...nodeProblems(site, site.status),
      );
    if (!site.error) continue;
    const title = `${site.name} does not answer`;
    problems.push({
      key: "silent",
      site,
      level: "bad",
      seconds: Number.MAX_VALUE,
      title,
      why: `Asked for its status: ${sentence(site.error)}`,
      remedies: [],
    });
  }
  return problems.sort(
    (a, b) =>
      Number(b.level === "bad") - Number(a.level === "bad") || (b.seconds ?? 0) - (a.seconds ?? 0),
  );
}
