// topic-flow.js - a topic at one node, second by second: its three tiers, and its shares of the meters.

import { chart, POINTS } from "./chart.js";
import { h } from "./dom.js";
import { UPLINK } from "./polling.js";
import { age, bandwidth, count, size } from "./units.js";
import { bar, card, quiet, table } from "./widgets.js";

/** @typedef {{topic: SB.Topic, meters: SB.Meter[]}} Sample */

const TIERS = ["transient", "durable", "persistent"];

/** @type {Record<string, string>} */
const STORED_IN = { transient: "in memory", durable: "in files", persistent: "in the database" };

/** @param {Sample} sample */
function sharesIn({ topic, meters }) {
  return meters.flatMap((meter) =>
    meter.ChannelShare.filter((share) => share.Topic === topic.Name).map((share) => ({
      meter,
      share,
    })),
  );
}

/**
 * @param {string} tier
 * @param {Sample[]} samples
 * @param {SB.Meter | undefined} tightest The meter to chart. By default the node's, with no share.
 */
function drawTier(tier, samples, tightest) {
  const held = samples.map(({ topic }) => topic.Status?.Tier.find((one) => one.Tier === tier));
  const shares = samples.map((sample) =>
    sharesIn(sample).filter(
      ({ meter, share }) => meter.Link === tightest?.Link && share.Tier === tier,
    ),
  );
  const sum = (/** @type {"Used" | "Share"} */ part) =>
    shares.map((channels) => channels.reduce((total, { share }) => total + share[part], 0));
  return h(
    "div",
    { class: `tier ${tier}` },
    card(
      tier,
      [
        chart([{ label: "events held", values: held.map((use) => use?.Events ?? 0) }], count),
        chart(
          [
            { label: "sent", values: sum("Used") },
            ...(tightest ? [{ label: "share", values: sum("Share") }] : []),
          ],
          bandwidth,
        ),
      ],
      quiet(`${size(held.at(-1)?.Bytes ?? 0)} ${STORED_IN[tier]}`),
    ),
  );
}

/** @param {SB.Meter} meter */
function nameOf({ Link }) {
  return Link === UPLINK ? "to the parent" : Link ? `to ${Link}` : "the node";
}

/** @param {Sample} sample */
function drawShares(sample) {
  return table(
    sharesIn(sample),
    ({ meter, share }) => `${meter.Link} ${share.Tier} ${share.Priority}`,
    {
      Meter: ({ meter }) => [
        nameOf(meter),
        quiet(meter.Budget ? ` · ${bandwidth(meter.Budget)}` : " · no budget"),
      ],
      Channel: ({ share }) => `${share.Tier}, ${share.Priority}`,
      "Use against share": ({ meter, share }) =>
        bar(share.Used, Math.max(meter.Budget, share.Share, share.Used), share.Share),
      Used: ({ share }) => bandwidth(share.Used),
      Share: ({ share }) => bandwidth(share.Share),
      Arriving: ({ share }) => bandwidth(share.Arriving),
      Backlog: ({ share }) => [
        size(share.BacklogBytes),
        share.BacklogBytes > 0 && quiet(` · ${age(share.OldestSeconds)}`),
      ],
    },
    "It has nothing to send from this node just now, so it has no share.",
  );
}

/**
 * Adds the sample to those so far, which keep only what is drawn.
 * @param {Sample[]} samples
 * @param {Sample} sample
 */
export function record(samples, { topic, meters }) {
  const own = meters.map((meter) => ({
    ...meter,
    ChannelShare: meter.ChannelShare.filter((share) => share.Topic === topic.Name),
  }));
  samples.push({ topic, meters: own.filter((meter) => !meter.Link || meter.ChannelShare.length) });
  if (samples.length > POINTS) samples.shift();
}

/** @param {Sample[]} samples */
export function drawFlow(samples) {
  const last = samples.at(-1);
  const [tightest] = samples
    .flatMap(({ meters }) => meters.filter((meter) => meter.Budget))
    .sort((a, b) => a.Budget - b.Budget);
  const sending = tightest
    ? `Sending is by the tightest meter: ${nameOf(tightest)}, ${bandwidth(tightest.Budget)}.`
    : "No budget limits sending.";
  return [
    h("p", { class: "quiet" }, `About the last minute. ${sending}`),
    h(
      "div",
      { class: "columns" },
      TIERS.map((tier) => drawTier(tier, samples, tightest)),
    ),
    last &&
      card(
        "Shares of the meters",
        drawShares(last),
        quiet("The bar is the use, and the mark is the share"),
      ),
  ];
}
