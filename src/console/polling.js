// polling.js - polls the status of this node and of each node below it, and keeps recent samples.
//
// This node is asked every two seconds, and also says how all the others are doing. For their
// details, the others are asked in turn, a few at a time, so that one
// which hangs holds up neither the rest nor the person's own calls.

import { repeat } from "./live.js";
import { call, reasonOf } from "./platform.js";
import { isLocal, session } from "./session.js";

export const UPLINK = "_uplink";
const NAMELESS_ROOT = "(root)";

const PERIOD_MS = 2000;
const MS_PER_SITE = 25; // So a large tree costs at most 40 calls a second.
const LIST_MS_PER_SITE = 10;
const PARALLEL_CALLS = 3; // A browser makes six connections to a server.
const TIMEOUT_MS = 5000;
const SAMPLES = 4;

/** What the console knows about one node of the tree. */
export class Site {
  /** @type {Site | undefined} */
  parent;
  /** @type {Site[]} */
  children = [];
  /** The root has none. @type {SB.TreeNode | undefined} */
  entity;
  /** What this node has last heard of it, with its problems. @type {SB.NodeStatus | undefined} */
  health;
  /** The latest last. None while it is out of reach. @type {{time: number, status: SB.Status}[]} */
  samples = [];
  /** Why it did not answer. */
  error = "";

  /** @param {string} name */
  constructor(name) {
    this.name = name;
  }

  get status() {
    return this.samples.at(-1)?.status;
  }

  /** @param {string} name A child's, or UPLINK. */
  link(name) {
    return this.status?.Link.find((link) => link.Queue.Name === name);
  }

  /**
   * Whether it and each node on the way are known to be connected. The list of nodes and the
   * parent's status come in separate calls, so either may be the first to tell of a loss.
   * @returns {boolean}
   */
  get reachable() {
    if (!this.parent) return true;
    return (
      this.health?.State !== "disconnected" &&
      this.parent.reachable &&
      Boolean(this.parent.link(this.name)?.Contact.Connected)
    );
  }

  /**
   * How fast a counter has risen lately, each second.
   * @param {(status: SB.Status) => number | undefined} counter
   */
  rate(counter) {
    const [first, last] = [this.samples[0], this.samples.at(-1)];
    if (!first || !last || first === last) return undefined;
    return Math.max(
      0,
      (1000 * ((counter(last.status) ?? 0) - (counter(first.status) ?? 0))) /
        (last.time - first.time),
    );
  }

  /** Events a second. @param {string} name */
  linkRate(name) {
    return this.rate(
      (status) => status.Link.find((link) => link.Queue.Name === name)?.Queue.Delivered,
    );
  }

  /** With its recent mean use. @param {string} [link] By default, the node's own meter. */
  meter(link) {
    const meters = this.samples.flatMap(({ status }) =>
      status.Meter.filter((meter) => meter.Link === link),
    );
    return {
      budget: meters.at(-1)?.Budget ?? 0,
      used: meters.reduce((sum, meter) => sum + meter.Used / meters.length, 0),
    };
  }

  async poll() {
    try {
      const status = await call(
        "GetSummary",
        { At: this.parent && this.name },
        AbortSignal.timeout(TIMEOUT_MS),
      );
      this.samples = [...this.samples.slice(1 - SAMPLES), { time: performance.now(), status }];
      this.error = "";
    } catch (error) {
      this.samples = [];
      this.error = reasonOf(error);
    }
    scheduleRedraw();
  }
}

/** This node first, and each other after its parent. @type {Map<string, Site>} */
export const sites = new Map();

/** By name, as this node knows them. @type {Map<string, SB.Subscription>} */
export const subscriptions = new Map();

const updates = new EventTarget();
let redrawScheduled = false;

/** Answers that come close together are drawn once. */
function scheduleRedraw() {
  if (redrawScheduled) return;
  redrawScheduled = true;
  const dispatch = () => {
    redrawScheduled = false;
    updates.dispatchEvent(new Event("update"));
  };
  setTimeout(dispatch, 100 + 4 * sites.size);
}

/**
 * Calls `draw` now, and whenever more is known.
 * @param {() => void} draw
 * @param {AbortSignal} [signal]
 */
export function onUpdate(draw, signal) {
  updates.addEventListener("update", draw, { signal });
  draw();
}

/**
 * @param {Site} top
 * @param {SB.TreeNode[]} nodes
 */
function buildTree(top, nodes) {
  const known = new Map(sites);
  const below = Map.groupBy(
    nodes.filter((node) => node.Name !== top.name),
    (node) =>
      node.AttachedTo === NAMELESS_ROOT ? top.name : (node.AttachedTo ?? node.Parent ?? top.name),
  );

  top.entity = nodes.find((node) => node.Name === top.name);
  sites.clear();
  sites.set(top.name, top);
  for (const parent of sites.values()) {
    parent.children = (below.get(parent.name) ?? []).map((entity) =>
      Object.assign(known.get(entity.Name) ?? new Site(entity.Name), { entity, parent }),
    );
    for (const child of parent.children) sites.set(child.name, child);
  }
}

/** @param {Site} top */
async function readNodes(top) {
  const { TreeNode, NodeStatus } = await call("ListNodes");
  const byName = new Map(NodeStatus.map((health) => [health.Name, health]));
  buildTree(top, TreeNode);
  for (const site of sites.values()) site.health = byName.get(site.name);
}

/** @param {Site} top */
async function readTable(top) {
  const [listed] = await Promise.all([call("ListSubscriptions"), readNodes(top)]);
  subscriptions.clear();
  for (const subscription of listed.Subscription)
    subscriptions.set(subscription.Name, subscription);
}

/** A level at a time, since a parent's answer says which of its children can be asked. */
async function pollDescendants() {
  for (
    let level = sites.get(session.node)?.children ?? [];
    level.length;
    level = level.flatMap((site) => site.children)
  ) {
    const waiting = level
      .filter((site) => site.reachable)
      .sort((a, b) => Number(Boolean(b.error)) - Number(Boolean(a.error)));
    const work = async () => {
      for (let site = waiting.pop(); site; site = waiting.pop()) await site.poll();
    };
    for (const site of level.filter((one) => !one.reachable))
      Object.assign(site, { samples: [], error: "" });
    await Promise.all(Array.from({ length: PARALLEL_CALLS }, work));
  }
  scheduleRedraw();
}

export async function startPolling() {
  const top = new Site(session.node);
  let stamp = "";

  const pollTop = async () => {
    await top.poll();
    const latest = JSON.stringify(top.status?.Stamp);
    if (!top.status || latest === stamp) return;
    try {
      await readTable(top);
      stamp = latest;
    } catch (error) {
      top.error = reasonOf(error);
    }
    scheduleRedraw();
  };
  sites.set(top.name, top);
  await pollTop();
  repeat(pollTop, () => PERIOD_MS);
  repeat(
    // If this fails, so does pollTop, which says why.
    () => readNodes(top).then(scheduleRedraw, () => {}),
    () => Math.max(PERIOD_MS, LIST_MS_PER_SITE * sites.size),
  );
  if (!isLocal()) repeat(pollDescendants, () => Math.max(PERIOD_MS, MS_PER_SITE * sites.size));
}

/**
 * A subscription's queue at each node that delivers it.
 * @param {SB.Subscription} subscription
 */
export function queuesOf({ Name, Home, Status }) {
  const isShared = Home === "origin" || Home.startsWith("group:");
  if (Status && (!isShared || !sites.size))
    return [{ node: isShared ? session.node : Home, queue: Status }];
  const homes = isShared ? [...sites.values()] : [sites.get(Home)];
  return homes.flatMap(
    (site) =>
      site?.status?.Subscription.filter((queue) => queue.Name === Name).map((queue) => ({
        node: site.name,
        queue,
      })) ?? [],
  );
}
