// search.js - searches the events that the tree's nodes store: a histogram of all the matches, the
// oldest of them, and a download.

import { h, patch } from "./dom.js";
import { selectionFields } from "./entity-fields.js";
import { makeForm } from "./form.js";
import { histogram, intervalFor } from "./histogram.js";
import { bytesOf, drawEvent, makeVisible } from "./payload.js";
import { call, reasonOf } from "./platform.js";
import { describeGap, responses, TIME_HINT } from "./search-reader.js";
import { count, counted, parseDuration, size } from "./units.js";
import {
  badge,
  button,
  card,
  foldedList,
  heading,
  notify,
  quiet,
  saveFile,
  table,
} from "./widgets.js";

/** @import {Values} from "./form.js" */
/** @import {PageContext} from "./live.js" */

const EVENTS_SHOWN = 200;
const DOWNLOAD_BYTES_MAX = 256 * 2 ** 20;

/**
 * Milliseconds since 1970, for a time or for a duration that long ago. NaN for anything else.
 * @param {unknown} value
 */
function timeOf(value) {
  const text = String(value);
  return /^[\d\sdhms]+[dhms]$/.test(text)
    ? Date.now() - parseDuration(text) * 1000
    : Date.parse(text);
}

/**
 * @param {Values} query
 * @param {AbortSignal} signal
 * @param {(gaps: SB.SearchGap[]) => void} onGaps
 */
async function download(query, signal, onGaps) {
  const { Search: id } = await call("StartSearch", query);
  const lines = [];
  let [bytes, events, isComplete] = [0, 0, true];
  for await (const read of responses(id, signal)) {
    const more = new Blob(
      read.Event.flatMap(({ CloudEvent }) => [bytesOf(CloudEvent ?? ""), "\n"]),
    );
    lines.push(more);
    [bytes, events] = [bytes + more.size, read.Matched];
    isComplete &&= read.Gap.length === 0;
    onGaps(read.Gap);
    if (bytes > DOWNLOAD_BYTES_MAX)
      throw new Error(
        `the matches take more than ${size(DOWNLOAD_BYTES_MAX)}; narrow the search, or use signalbox search --json`,
      );
  }

  saveFile(
    `events${isComplete ? "" : "-incomplete"}.ndjson`,
    new Blob(lines, { type: "application/x-ndjson" }),
  );
  notify(isComplete ? "good" : "warn", `Downloaded ${counted(events, "event")}`);
}

/** @param {SB.SearchCount[]} counts */
const drawCounts = (counts) =>
  table(
    counts,
    ({ Value }) => Value,
    { Value: ({ Value }) => makeVisible(Value), Events: ({ Events }) => count(Events) },
    "",
  );

/**
 * The answer to one query, which fills itself in.
 * @param {string} id Of the search that lists the oldest matches, or counts them by a field.
 * @param {Values} query
 * @param {AbortController} own
 * @param {(since: string, until: string) => void} narrow
 */
function answer(id, query, own, narrow) {
  const state = h("div", { class: "actions", role: "status" });
  const gapBox = h("div", { class: "alert", role: "alert" });
  const figure = h("div");
  const list = h("ol", { class: "events", "aria-label": "Events, the oldest first" });
  /** @type {Map<string, string>} */
  const gaps = new Map();
  let matched = 0;

  /** @param {SB.SearchGap[]} more */
  const showGaps = (more) => {
    for (const gap of more) gaps.set(`${gap.Name} ${gap.Kind}`, describeGap(gap));
    patch(gapBox, foldedList("What is left out", [...gaps.values()]));
  };

  /** @param {SB.SearchPage} [read] */
  const showProgress = (read) => {
    matched = Math.max(matched, read?.Matched ?? 0);
    showGaps(read?.Gap ?? []);
    patch(
      state,
      badge("idle", "searching"),
      read && quiet(`${count(matched)} found; read ${count(read.Scanned)} of ${count(read.Total)}`),
      button("Stop", () => own.abort()),
    );
  };

  /** @param {number} oldest The time of the first match. */
  const countMatches = async (oldest) => {
    const seconds = intervalFor((timeOf(query.Until) || Date.now()) - oldest);
    const counting = await call("StartSearch", { ...query, IntervalSeconds: seconds });
    for await (const read of responses(counting.Search, own.signal)) {
      showProgress(read);
      if (read.Count.length) figure.append(histogram(read.Count, seconds, narrow));
    }
  };

  const run = async () => {
    let oldest = 0;
    showProgress();
    for await (const read of responses(id, own.signal)) {
      const [first] = read.Event;
      if (first) oldest ||= Date.parse((query.Time === "occurred" && first.Occurred) || first.Time);
      list.append(...read.Event.map((event) => h("li", {}, drawEvent(event, true))));
      if (read.Count.length) figure.append(drawCounts(read.Count));
      showProgress(read);
    }
    if (oldest) await countMatches(oldest);
    const shown = oldest && matched > EVENTS_SHOWN ? `; the oldest ${EVENTS_SHOWN} are shown` : "";
    patch(
      state,
      gaps.size ? badge("warn", "incomplete") : badge("good", "complete"),
      quiet(`${counted(matched, "event")}${shown}`),
      matched > 0 && button("Download", () => download(query, own.signal, showGaps)),
    );
  };

  run().catch((error) =>
    patch(
      state,
      badge("bad", "incomplete"),
      quiet(own.signal.aborted ? "Stopped" : reasonOf(error)),
    ),
  );
  return card("Matches", h("div", { class: "stack" }, gapBox, state, figure, list));
}

/** @param {string} expression */
function queryFields(expression) {
  return [
    ...selectionFields(expression).map((field) => ({ ...field, more: field.name === "XPath" })),
    {
      name: "Since",
      label: "Since",
      value: "1h",
      always: true,
      hint: TIME_HINT,
      parse: (/** @type {string} */ text) => text || undefined,
    },
    { name: "Until", label: "Until", placeholder: "now" },
    {
      name: "Time",
      label: "Go by",
      options: ["time", "occurred"],
      always: true,
      hint: "When an event was accepted, or the time that its sender gave.",
    },
    { name: "Only", label: "Only on node", placeholder: "every node" },
    {
      name: "CountBy",
      label: "Count by",
      hint: "A field, such as origin or attr.host.",
      more: true,
    },
  ];
}

/** @param {PageContext} context */
export function searchPage({ signal, names: [topic] }) {
  const output = h("div", {}, card("Matches", h("p", { class: "empty" }, "No search yet.")));
  let current = new AbortController();
  signal.addEventListener("abort", () => current.abort());

  /** @type {(Since: string, Until: string) => void} */
  const narrow = (Since, Until) => {
    /** @type {HTMLInputElement} */ for (const [name, value] of Object.entries({ Since, Until })) {
      const control = form.elements.namedItem(name);
      if (control instanceof HTMLInputElement) control.value = value;
    }
    form.requestSubmit();
  };

  /** @param {Values} values */
  const submit = async ({ CountBy, ...query }) => {
    const { Search: id, Hint: hints } = await call("StartSearch", {
      ...query,
      ...(CountBy ? { CountBy } : { Limit: EVENTS_SHOWN }),
    });
    if (hints.length) notify("warn", "Searching", hints);
    current.abort();
    current = new AbortController();
    if (signal.aborted) current.abort();
    output.replaceChildren(answer(id, query, current, narrow));
  };
  const form = makeForm({ verb: "Search", fields: queryFields(`${topic ?? "*"}//.`), submit });
  return [heading("Search"), h("div", { class: "beside" }, card("Query", form), output)];
}
