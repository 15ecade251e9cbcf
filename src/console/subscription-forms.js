// subscription-forms.js - making, changing, testing and rate-limiting subscriptions.

import { asSentence, descriptions } from "./descriptions.js";
import { openResult } from "./dialog.js";
import { h } from "./dom.js";
import { openEditor, save } from "./editor.js";
import { entityFields } from "./entity-fields.js";
import { lines, NAME, unmasked } from "./fields.js";
import { openForm, valuesUnder } from "./form.js";
import { defaultFormat, formatOf, optionFields, transportOf } from "./output-fields.js";
import { call } from "./platform.js";
import { may } from "./session.js";
import { parseNumber } from "./units.js";
import { done, stepTable } from "./widgets.js";

/** @import {Field} from "./fields.js" */
/** @import {Values} from "./form.js" */

/**
 * @param {SB.Subscription} [old]
 * @returns {Field[]}
 */
function fieldsOf(old) {
  const fields = entityFields("subscription", old, {
    url: (field) => ({
      ...field,
      hint: asSentence(`where the events go: ${descriptions.urlHelp}`),
    }),
    format: (field) => ({
      ...field,
      adapt: (textOf) => ({
        hint: asSentence(formatOf(textOf)?.help ?? ""),
        placeholder: defaultFormat(textOf)?.name,
      }),
    }),
    home: (field) => ({
      ...field,
      options: [
        ...new Set([...(field.options ?? []), ...(may("administrator") ? ["origin"] : [])]),
      ],
    }),
    header: (field) => ({
      ...field,
      value: old?.HeaderName.map((name) => `${name}: ***`).join("\n"),
      kind: "lines",
      parse: (text) => ({ Header: lines(unmasked(text)) }),
      hint: `${field.hint} Write Name: value, one per line.`,
      adapt: (textOf) => ({ unused: transportOf(textOf)?.takesHeaders === false }),
    }),
  });
  return [...fields, ...optionFields(old)];
}

/** @param {Values} values */
function requestFrom(values) {
  const options = valuesUnder(values, "Option").map(([Name, Value]) => ({ Name, Value }));
  return options.length ? { ...values, Option: options } : values;
}

/** @param {SB.Answers["TestSubscription"]} test */
function drawTest({ Step, Advice, Node }) {
  return [
    stepTable(Step),
    h("p", {}, Advice ? asSentence(Advice) : `Node ${Node} delivered the test event.`),
  ];
}

export function createSubscription() {
  openForm("New subscription", {
    verb: "Create",
    fields: [NAME, ...fieldsOf()],
    submit: async (values) =>
      done(
        `Subscribed to ${values.Expression}`,
        await call("CreateSubscription", requestFrom(values)),
      ),
  });
}

/** @param {string} name */
export function editSubscription(name) {
  openEditor(`Edit subscription ${name}`, "Subscription", name, (old) => ({
    verb: "Save",
    fields: fieldsOf(old),
    submit: (values) => save("SetSubscription", old, requestFrom(values)),
  }));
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
export function testSubscription(name, node) {
  openResult(`Test of ${name} from ${node}`, async () =>
    drawTest(await call("TestSubscription", { Name: name, At: node })),
  );
}
