// subscription-forms.js - making, changing, testing and rate-limiting subscriptions.

import { h } from "./dom.js";
import { filterFields, lines, unmasked } from "./fields.js";
import { openForm, openMessage, save, valuesUnder } from "./form.js";
import { call } from "./platform.js";
import { sites } from "./polling.js";
import { may, session } from "./session.js";
import { TIERS } from "./topic-flow.js";
import { parseNumber } from "./units.js";
import { badge, done, table } from "./widgets.js";

/** @import {Field} from "./fields.js" */
/** @import {Values} from "./form.js" */

const FORMATS = [
  "ndjson",
  "soap",
  "raw",
  "cloudevents",
  "splunk",
  "opensearch",
  "template",
  "syslog",
];
const OPTIONS =
  "max-age concurrency mix-topics timeout connect-timeout compression proxy index sourcetype source host time framing max-size rotate-size rotate-age".split(
    " ",
  );
const FILE_OPTIONS = ["secret", "template", "ca", "cert", "key"];

/**
 * @param {SB.Subscription} [old]
 * @returns {Field[]}
 */
function optionFields(old) {
  return [...FILE_OPTIONS, ...OPTIONS].map((name) => ({
    name: `Option/${name}`,
    label: name,
    value: old?.Option.find((option) => option.Name === name)?.Value,
    kind: FILE_OPTIONS.includes(name) ? "lines" : undefined,
    parse: name === "template" ? undefined : unmasked,
    more: true,
  }));
}

/**
 * @param {SB.Subscription} [old]
 * @returns {Field[]}
 */
function fieldsOf(old) {
  const homes = [
    ...new Set([
      old?.Home ?? session.node,
      ...(may("administrator") ? [...sites.keys(), "origin"] : []),
    ]),
  ];
  return [
    {
      name: "Expression",
      label: "Expression",
      value: old?.Expression,
      required: true,
      hint: "auth//. is a topic and all below it; auth/ssh is one path.",
    },
    {
      name: "Url",
      label: "URL",
      value: old?.Url,
      required: !old,
      parse: unmasked,
      hint: "http://, https://, tcp:// or tls://; archive:NAME; or pull.",
    },
    {
      name: "Format",
      label: "Format",
      value: old?.Format,
      options: old ? FORMATS : ["", ...FORMATS],
      placeholder: "the usual for the URL",
    },
    { name: "Home", label: "Home", options: homes, hint: "The node that delivers it." },
    ...filterFields(old),
    { name: "Tier", label: "Tier", value: old?.Tier, options: ["auto", ...TIERS], more: true },
    {
      name: "OnFull",
      label: "When full",
      value: old?.OnFull ?? (may("administrator") ? "block" : "skip"),
      options: ["block", "skip"],
      hint: "Refuse publishers, or lose its oldest events.",
      more: true,
    },
    {
      name: "Batch",
      label: "Batch",
      value: old?.Batch.toString(),
      parse: parseNumber,
      hint: "The most events in one POST.",
      more: true,
    },
    {
      name: "Headers",
      label: "Headers",
      value: old?.HeaderName.map((name) => `${name}: ***`).join("\n"),
      kind: "lines",
      parse: (text) => ({ Header: lines(unmasked(text)) }),
      hint: "Name: value, one a line.",
      more: true,
    },
    ...optionFields(old),
  ];
}

/** @param {Values} values */
function requestFrom(values) {
  const options = valuesUnder(values, "Option").map(([Name, Value]) => ({ Name, Value }));
  return options.length ? { ...values, Option: options } : values;
}

export function createSubscription() {
  openForm("New subscription", {
    verb: "Create",
    fields: [
      { name: "Name", label: "Name", placeholder: "made from the expression" },
      ...fieldsOf(),
    ],
    submit: async (values) =>
      done(
        `Subscribed to ${values.Expression}`,
        await call("CreateSubscription", requestFrom(values)),
      ),
  });
}

/** @param {string} name */
export async function editSubscription(name) {
  const { Subscription: old } = await call("GetSubscription", { Name: name });
  openForm(`Edit subscription ${name}`, {
    verb: "Save",
    fields: fieldsOf(old),
    submit: (values) => save("SetSubscription", old, requestFrom(values)),
    reopen: () => editSubscription(name),
  });
}

/**
 * @param {"Pause" | "Resume" | "Reinstate"} verb
 * @param {string} name
 * @param {string} [node]
 */
export async function controlDelivery(verb, name, node) {
  done(`${verb}d ${name}`, await call(`${verb}Subscription`, { Name: name, At: node }));
}

/**
 * @param {string} name
 * @param {string} node
 */
export async function setRate(name, node) {
  const { Subscription: old } = await call("GetSubscription", { Name: name, At: node });
  openForm(`Rate of ${name}`, {
    verb: "Save",
    fields: [
      {
        name: "EventsPerHour",
        label: "Events an hour",
        value: String(old.Status?.EventsPerHour ?? 0),
        hint: "0 is no limit.",
        parse: parseNumber,
        always: true,
      },
    ],
    submit: async (values) =>
      done(`Set the rate of ${name}`, await call("SetRate", { Name: name, At: node, ...values })),
  });
}

/**
 * @param {string} name
 * @param {string} node
 */
export async function testSubscription(name, node) {
  const { Step: steps, Advice: advice } = await call("TestSubscription", { Name: name, At: node });
  /** @type {Record<string, (step: (typeof steps)[number]) => string | HTMLElement>} */
  const columns = {
    Step: (step) =>
      badge(step.Passed ? "good" : "bad", `${step.Name} ${step.Passed ? "passed" : "failed"}`),
    Detail: (step) => step.Detail,
  };
  openMessage(
    `Test of ${name} from ${node}`,
    table(steps, (step) => step.Name, columns, "No step was made."),
    h("p", {}, advice ?? "The test event was delivered."),
  );
}
