// audit.js - the audit trail of this node and those below it, which is a search of the topic _audit.

import { h, patch } from "./dom.js";
import { makeForm } from "./form.js";
import { bytesOf, makeVisible } from "./payload.js";
import { call, reasonOf } from "./platform.js";
import { describeGap, responses, TIME_HINT } from "./search-reader.js";
import { counted, moment } from "./units.js";
import { badge, card, code, gapAlert, heading, progress, quiet, table } from "./widgets.js";

/** @import {Field} from "./fields.js" */
/** @import {Values} from "./form.js" */
/** @import {PageContext} from "./live.js" */

const RECORDS_SHOWN = 200;

/** Each of these is named after the record's member that it must equal. @type {Field[]} */
const FILTERS = [
  { name: "kind", label: "Kind", options: ["", "change", "refusal", "loss"], placeholder: "any" },
  { name: "who", label: "Who", placeholder: "anyone" },
  { name: "action", label: "Action", placeholder: "such as SetTopic" },
  { name: "name", label: "Name of the entity", placeholder: "any" },
];

/** @type {Field[]} */
const PERIOD = [
  { name: "Since", label: "Since", value: "24h", required: true, always: true, hint: TIME_HINT },
  { name: "Until", label: "Until", placeholder: "now" },
];

/** @param {Values} values */
function queryOf({ Since, Until, ...filters }) {
  const tests = Object.entries(filters)
    .filter(([, value]) => value)
    .map(([member, value]) => `json.${member} = '${String(value).replaceAll("'", "''")}'`);
  return { Expression: "_audit//.", Where: tests.join(" and ") || undefined, Since, Until };
}

/**
 * A site can put anything in its records, so each member is only ever shown as text.
 * @param {unknown} value
 */
const textOf = (value) =>
  makeVisible(typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/**
 * @param {SB.Event} event
 * @returns {Record<string, unknown>}
 */
function recordOf(event) {
  const text = new TextDecoder().decode(bytesOf(event.Payload));
  try {
    return { ...JSON.parse(text) };
  } catch {
    return { reason: text };
  }
}

/** @param {Record<string, unknown>} record */
function drawChanges({ before, after }) {
  if (!before || !after)
    return Boolean(before || after) && h("p", {}, after ? "created" : "deleted");
  const [old, current] = [Object(before), Object(after)];
  return Object.keys({ ...old, ...current })
    .filter((key) => key !== "stamp" && textOf(old[key]) !== textOf(current[key]))
    .map((key) =>
      h("p", {}, `${textOf(key)}: `, code(textOf(old[key])), " → ", code(textOf(current[key]))),
    );
}

/** @param {SB.Event[]} events */
function drawRecords(events) {
  return table(
    events.map((event) => ({ event, record: recordOf(event) })),
    ({ event }) => event.Id,
    {
      When: ({ event, record }) => [moment(event.Time), h("p", {}, quiet(textOf(record.node)))],
      Who: ({ record }) => [
        textOf(record.who ?? "unauthenticated"),
        h("p", {}, quiet(textOf(record.address))),
      ],
      What: ({ record }) => [
        record.kind !== "change" && [badge("warn", textOf(record.kind)), " "],
        [record.action, record.entity, record.name].filter(Boolean).map(textOf).join(" "),
      ],
      Details: ({ record }) => [
        h("div", {}, textOf(record.reason), drawChanges(record)),
        h("details", {}, h("summary", {}, "Record"), h("pre", {}, textOf(record))),
      ],
    },
    "No record matches.",
  );
}

/**
 * A search gives the oldest first, so it is read to its end.
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function readNewest(id, signal) {
  /** @type {SB.Event[]} */
  let newest = [];
  let matched = 0;
  const gaps = new Set();
  for await (const read of responses(id, signal)) {
    newest = [...newest, ...read.Event].slice(-RECORDS_SHOWN);
    matched = read.Matched;
    for (const gap of read.Gap) gaps.add(describeGap(gap));
  }
  const shown = matched > newest.length ? `; the newest ${newest.length} are shown` : "";
  return [
    gapAlert([...gaps]),
    h("p", { class: "quiet", role: "status" }, `${counted(matched, "record")}${shown}`),
    drawRecords(newest.reverse()),
  ];
}

/** @param {PageContext} context */
export function auditPage({ signal }) {
  const output = h("div", { class: "stack" });
  let current = new AbortController();

  /** @param {Values} values */
  const submit = async (values) => {
    const { Search: id } = await call("StartSearch", queryOf(values));
    current.abort();
    current = new AbortController();
    const own = AbortSignal.any([signal, current.signal]);
    patch(output, progress());
    readNewest(id, own)
      .catch((error) => h("p", { class: "alert", role: "alert" }, reasonOf(error)))
      .then((content) => own.aborted || patch(output, content));
  };
  const form = makeForm({ verb: "Show", fields: [...PERIOD, ...FILTERS], submit });
  queueMicrotask(() => form.requestSubmit()); // It must be on the page first.
  return [
    heading("Audit trail"),
    h("div", { class: "filters" }, card("Filter", form)),
    card("Records, the newest first", output),
  ];
}
