// rule-preview.js - shows sample events before and after a topic's rules, as Explain gives them,
// with the rule of a form in place as if it had been saved.

import { h } from "./dom.js";
import { base64Of } from "./payload.js";
import { call } from "./platform.js";
import { count, size } from "./units.js";
import { code, quiet, table } from "./widgets.js";

/** @import {Content} from "./dom.js" */
/** @import {Field} from "./fields.js" */

/** @type {Field[]} */
export const SAMPLE_FIELDS = [
  {
    name: "Body",
    label: "Sample events",
    kind: "lines",
    hint: "One event a line, or one JSON or XML document. They are not published or stored.",
  },
  {
    name: "Type",
    label: "Read the samples as",
    options: ["", "text", "syslog", "ndjson", "json", "xml"],
    placeholder: "by how they start",
  },
];

/** @param {string} text */
function guessType(text) {
  if (/^<\d{1,3}>/.test(text)) return "syslog";
  if (text.startsWith("<")) return "xml";
  if (!text.startsWith("{")) return "text";
  return /}\s*\n\{/.test(text) ? "ndjson" : "json";
}

/**
 * The elements of Explain for SAMPLE_FIELDS.
 * @param {string} samples
 * @param {string} type Empty to guess it.
 */
export const sampleRequest = (samples, type) => ({
  Type: type || guessType(samples.trimStart()),
  Body: base64Of(new TextEncoder().encode(samples)),
});

/**
 * The values that `others` does not have alike.
 * @param {string} prefix
 * @param {SB.SampleValue[]} values
 * @param {SB.SampleValue[]} others
 */
const differing = (prefix, values, others) =>
  values
    .filter(({ Name, Value }) => !others.some((one) => one.Name === Name && one.Value === Value))
    .map(({ Name, Value }) => `${prefix}${Name} = ${Value}`);

/**
 * @param {string} label
 * @param {SB.SampleEvent} event
 * @param {SB.SampleEvent} other
 */
function drawEvent(label, event, other) {
  const lines = [
    event.Payload,
    ...differing("attr.", event.Attribute, other.Attribute),
    ...differing("field.", event.Field, other.Field),
  ];
  return [quiet(label), h("pre", { "data-label": label }, lines.join("\n"))];
}

/**
 * @param {SB.Sample} sample
 * @param {number} index
 */
export function drawSample({ Outcome, Refusal, Matched, Failed, Before, After }, index) {
  const words = [
    After ? `stored on ${After.Path}, with ${After.Priority} priority` : Outcome,
    Refusal,
    Matched.length > 0 && `matched ${Matched.join(", ")}`,
    Failed.length > 0 && `failed in ${Failed.join(", ")}`,
  ];
  return h(
    "div",
    {},
    h("h3", {}, `Event ${index + 1}: ${words.filter(Boolean).join("; ")}`),
    drawEvent("Before", Before, After ?? Before),
    After && drawEvent("After", After, Before),
  );
}

/**
 * @param {SB.RuleStatus[]} rules
 * @param {string} topic The rules of any other are shown as TOPIC/NAME.
 */
export function drawRuleCounts(rules, topic) {
  return table(
    rules,
    (rule) => `${rule.Topic}/${rule.Name}`,
    {
      Rule: (rule) => code(rule.Topic === topic ? rule.Name : `${rule.Topic}/${rule.Name}`),
      Matched: (rule) => count(rule.Matches),
      Failed: (rule) => count(rule.Failures),
      Saved: (rule) => size(rule.BytesSaved),
    },
    "No rule has run.",
  );
}

/**
 * @param {string} topic
 * @param {Record<string, unknown>} rule As AddRule or SetRule takes it.
 * @param {string} samples
 * @param {string} type Empty to guess it.
 * @returns {Promise<Content>}
 */
export async function previewRule(topic, rule, samples, type) {
  const result = await call("Explain", {
    Path: topic,
    ...sampleRequest(samples, type),
    Rule: [rule],
  });
  if (!result.Sample.length) throw new Error(result.Refusal);
  return [
    drawRuleCounts(result.RuleCounts, topic),
    ...result.Hint.filter((hint) => hint.startsWith("only ")).map((hint) =>
      h("p", {}, quiet(hint)),
    ),
    ...result.Sample.map(drawSample),
  ];
}
