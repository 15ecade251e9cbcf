// history.js - charts of the last day of a node, a topic, a subscription or a link.

import { chart } from "./chart.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { call } from "./platform.js";
import { may } from "./session.js";
import { count, moment } from "./units.js";
import { card } from "./widgets.js";

/** @import {Band} from "./chart.js" */
/** @typedef {{At?: string, Topic?: string, Subscription?: string, Link?: string}} Subject */

const DAY_MS = 24 * 3600 * 1000;
const PAUSE_MS = 30_000;
const BANDS_NAMED = 5;

const hour = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

/**
 * The day's periods, the oldest first. There is none where the node did not run.
 * @param {SB.Answers["GetHistory"]} history
 */
function layOut({ Period: periods, PeriodSeconds }) {
  const stepMs = 1000 * PeriodSeconds;
  const firstMs = Date.parse(periods.at(-1)?.Start ?? "") + stepMs - DAY_MS;
  const byStart = new Map(periods.map((period) => [Date.parse(period.Start), period]));
  /** @type {(index: number) => number} */
  const timeOf = (index) => firstMs + index * stepMs;
  return { timeOf, day: Array.from({ length: DAY_MS / stepMs }, (_, i) => byStart.get(timeOf(i))) };
}

/**
 * Each run of periods that was not healthy, or has no record.
 * @param {(SB.HistoryPeriod | undefined)[]} day
 */
function bandsOf(day) {
  /** @type {Band[]} */
  const bands = [];
  day.forEach((period, index) => {
    const level = !period ? "idle" : period.Healthy ? "" : "bad";
    const last = bands.at(-1);
    if (last?.level === level && last.end === index) last.end++;
    else if (level) bands.push({ level, start: index, end: index + 1 });
  });
  return bands;
}

/**
 * @param {Subject} subject
 * @param {SB.Answers["GetHistory"]} history
 */
function drawDay(subject, history) {
  const { day, timeOf } = layOut(history);
  const bands = bandsOf(day);
  const isQueue = subject.Subscription ?? subject.Link;
  const axis = [0, 0.25, 0.5, 0.75, 1].map((part) => hour.format(timeOf(part * day.length)));

  /** @type {(label: string, part: "Events" | "Failed" | "Backlog") => {label: string, values: number[]}} */
  const series = (label, part) => ({ label, values: day.map((period) => period?.[part] ?? 0) });
  /** @type {(index: number) => string} */
  const when = (index) => moment(new Date(timeOf(index)).toISOString());
  /** @param {Band} band */
  const describe = ({ level, start, end }) =>
    h(
      "li",
      {},
      level === "bad" ? "Not healthy" : "No record",
      start > 0 && ` from ${when(start)}`,
      end < day.length ? ` until ${when(end)}` : " until now",
    );
  const layout = { points: day.length, bands, axis };
  const flow = [
    series(isQueue ? "delivered" : "accepted", "Events"),
    series(subject.Topic ? "refused" : isQueue ? "dropped or set aside" : "failed", "Failed"),
  ];
  return [
    h("p", { class: "quiet" }, `Events in each five minutes, at ${history.Node}.`),
    h(
      "div",
      { class: "columns" },
      chart(flow, count, layout),
      chart([series(subject.Topic ? "held" : "queued", "Backlog")], count, layout),
    ),
    h("ul", { class: "quiet", "aria-label": "Outages" }, bands.slice(-BANDS_NAMED).map(describe)),
  ];
}

/**
 * Hidden from someone with no role, who may not ask for it.
 * @param {AbortSignal} signal
 * @param {string} title
 * @param {() => Subject | Promise<Subject>} findSubject
 */
export function historyCard(signal, title, findSubject) {
  if (!may("viewer")) return h("div", { hidden: true });
  const load = async () => {
    const subject = await findSubject();
    return { subject, history: await call("GetHistory", subject) };
  };
  const view = live(signal, load, ({ subject, history }) => drawDay(subject, history), PAUSE_MS);
  return h("div", { class: "history" }, card(title, view.element));
}
