// subscription-forms.js - making, changing, testing and rate-limiting subscriptions.

import { asSentence, descriptions, withLabels } from "./descriptions.js";
import { openResult } from "./dialog.js";
import { h } from "./dom.js";
import { change, openEditor, save } from "./editor.js";
import { entityFields, headerField, readGroupHomes } from "./entity-fields.js";
import { NAME } from "./fields.js";
import { openForm, valuesUnder } from "./form.js";
import { defaultFormat, formatOf, optionFields, transportOf } from "./output-fields.js";
import { call } from "./platform.js";
import { may } from "./session.js";
import { exactRate, parseRate } from "./units.js";
import { done, stepTable } from "./widgets.js";

/** @import {Field} from "./fields.js" */
/** @import {Form, Values} from "./form.js" */

/**
 * @param {SB.Subscription} [old]
 * @param {string} [template]
 * @returns {Field[]}
 */
function fieldsOf(old, template) {
  const fields = entityFields("subscription", old, {
    url: (field) => ({
      ...field,
      hint: asSentence(`where the events go: ${descriptions.urlHelp}`),
    }),
    format: (field) => ({
      ...field,
      adapt: (textOf) => ({
        hint: asSentence(withLabels(formatOf(textOf)?.help ?? "")),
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
      ...headerField(field, old),
      adapt: (textOf) => ({ unused: transportOf(textOf)?.takesHeaders === false }),
    }),
  });
  return [...fields, ...optionFields(old, template)];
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

/**
 * The button that tries a form's values before they are saved.
 * @param {(values: Values) => Values} requestOf
 * @returns {Partial<Form>}
 */
const testing = (requestOf) => ({
  previewVerb: "Test",
  preview: async (values) => drawTest(await call("TestDestination", requestOf(values))),
});

/** @param {string} [expression] To begin with. */
export async function createSubscription(expression) {
  await readGroupHomes();
  const fields = fieldsOf().map((field) =>
    field.name === "Expression" ? { ...field, value: expression, always: true } : field,
  );
  openForm("New subscription", {
    verb: "Create",
    fields: [NAME, ...fields],
    ...testing((values) => requestFrom({ ...values, Name: undefined })),
    submit: async (values) =>
      done(
        `Subscribed to ${values.Expression}`,
        await call("CreateSubscription", requestFrom(values)),
      ),
  });
}

/**
 * @param {SB.Subscription} old
 * @returns {Promise<Form>}
 */
async function editForm(old) {
  await readGroupHomes();

  // If the root cannot give it, it is shown as any other secret is.
  const template = old.Option.some(({ Name }) => Name === "template")
    ? (await call("GetTemplate", { Name: old.Name }).catch(() => undefined))?.Template
    : undefined;

  // The node sends a template to another host only if it is given again.
  /** @param {Values} values */
  const requestOf = (values) => {
    const mayMove = values.Url || values["Option/fallback"] || values["Option/oauth-url"];
    return requestFrom(template && mayMove ? { "Option/template": template, ...values } : values);
  };
  return {
    verb: "Save",
    fields: fieldsOf(old, template),
    ...testing((values) => ({ ...requestOf(values), Name: old.Name })),
    submit: (values) => save("SetSubscription", old, requestOf(values)),
  };
}

/** @param {string} name */
export function editSubscription(name) {
  openEditor(`Edit subscription ${name}`, "Subscription", name, editForm);
}

/**
 * @param {"Pause" | "Resume"} verb
 * @param {string} name
 * @param {string} node
 */
export async function controlDelivery(verb, name, node) {
  const operation = verb === "Pause" ? "PauseSubscription" : "ResumeSubscription";
  done(`${verb}d ${name}`, await call(operation, { Name: name, At: node }));
}

/** @param {string} name */
export function reinstate(name) {
  openEditor(`Reinstate ${name}?`, "Subscription", name, (old) => ({
    verb: "Reinstate",
    intro: `Its events, the backlog first, go to ${old.Url ?? "its receiver"} again.`,
    submit: async () => done(`Reinstated ${name}`, await change("ReinstateSubscription", old)),
  }));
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
        label: "At most",
        value: old.Status?.EventsPerHour ? exactRate(old.Status.EventsPerHour) : "",
        placeholder: "no limit",
        hint: "Events, such as 10/s, 30/m or 100/h. Further events wait in its queue.",
        parse: parseRate,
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
