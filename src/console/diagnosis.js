// diagnosis.js - puts in order the problems that the nodes report, and gives each a title.
//
// The nodes decide every problem, with its cause and its remedy. The console adds only what it alone
// can know: that its own call for a node's status has failed. Where a node's problems do not reach
// this one, it shows the faults that the node's status names.

import { capitalised } from "./descriptions.js";
import { counted, since } from "./units.js";

/** @import {Site} from "./polling.js" */

/**
 * @typedef {object} Problem
 * @property {string} key The same for as long as it lasts.
 * @property {Site} site
 * @property {"bad" | "warn"} level
 * @property {string} title
 * @property {string} why
 * @property {string} subject The subscription, the topic or the like; or empty.
 * @property {string[]} fixes The node's words for what may fix it.
 */

/** @param {(string | false | 0 | undefined)[]} phrases */
const sentences = (...phrases) =>
  phrases.flatMap((one) => (one ? capitalised(one).replace(/\.?$/, ".") : [])).join(" ");

/**
 * @param {Site} site
 * @param {SB.NodeProblem} problem
 */
function wordDisconnection(site, { Cause, Remedy }) {
  const parent = site.parent?.name ?? "its parent";
  const { LastHeard: heard, Waiting, Backlog } = site.health ?? {};
  const queued = site.parent ? Waiting : Backlog;
  return {
    key: "cut off",
    title: `${site.name} is cut off from ${parent}`,
    why: sentences(
      heard && `last heard ${since(heard)} ago`,
      Cause,
      Remedy,
      queued && `${site.parent ? parent : site.name} holds ${counted(queued, "event")} meanwhile`,
      site.parent && site.children.length > 0 && "the nodes below it are out of sight too",
    ),
  };
}

/**
 * A cause's details follow its first colon.
 * @param {Site} site
 * @param {SB.NodeProblem} problem
 */
function word(site, { Kind, Subject, Cause, Remedy }) {
  const [summary, ...details] = Cause.split(": ");
  return {
    key: `${Kind} ${Subject}`,
    title: `${site.name}: ${summary}`,
    why: sentences(details.join(": "), Remedy),
  };
}

/** @param {SB.Queue} queue */
function* faultsOfQueue({ Name, State, Queued, Reason, LastError, DeadLetters }) {
  if (State !== "healthy" && (State !== "paused" || Queued))
    yield {
      Kind: "subscription",
      Subject: Name,
      Critical: State !== "paused",
      Cause: `subscription "${Name}" is ${State}, with ${counted(Queued, "event")} queued: ${Reason ?? LastError ?? ""}`,
      Fixes: State === "paused" ? "resume" : "test edit",
    };
  if (DeadLetters)
    yield {
      Kind: "dead-letters",
      Subject: Name,
      Critical: false,
      Cause: `"${Name}" has ${counted(DeadLetters, "dead letter")}`,
      Fixes: "dead-letters retry",
    };
}

/**
 * A node of the first release reports no problems, and passes on none from the nodes below it.
 * @param {Site} site
 * @returns {SB.NodeProblem[]}
 */
function unreportedProblems({ health, reachable, status }) {
  if (health?.Version || !reachable || !status) return [];
  return status.Subscription.flatMap((queue) => [...faultsOfQueue(queue)]).map((fault) => ({
    ...fault,
    Remedy: "upgrade each node of the first release, so that all problems are reported",
  }));
}

/**
 * A node that is unreachable is not listed, since the one that is cut off above it is.
 * @param {Site} site
 * @returns {Generator<Problem>}
 */
function* problemsOf(site) {
  for (const problem of [...(site.health?.Problem ?? []), ...unreportedProblems(site)])
    if (problem.Kind !== "unreachable")
      yield {
        ...(problem.Kind === "disconnected" ? wordDisconnection : word)(site, problem),
        site,
        level: problem.Critical ? "bad" : "warn",
        subject: problem.Subject ?? "",
        fixes: problem.Fixes?.split(" ") ?? [],
      };
  if (site.reachable && site.error)
    yield {
      key: "no status",
      site,
      level: "bad",
      title: `${site.name} gave no status`,
      why: sentences(site.error),
      subject: "",
      fixes: [],
    };
}

/** @param {Problem} problem */
const rankOf = ({ key, level }) =>
  Number(level === "bad") + Number(key === "cut off" || key === "no status");

/**
 * The worst first.
 * @param {Iterable<Site>} sites
 */
export function diagnose(sites) {
  return [...sites].flatMap((site) => [...problemsOf(site)]).sort((a, b) => rankOf(b) - rankOf(a));
}
