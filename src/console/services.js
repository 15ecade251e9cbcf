// services.js - the list of services, whose calls the tree relays.

import { openResult } from "./dialog.js";
import { h } from "./dom.js";
import { deleteButton, openEditor, save } from "./editor.js";
import { entityFields, headerField } from "./entity-fields.js";
import { lines, NAME } from "./fields.js";
import { openForm } from "./form.js";
import { listing } from "./listing.js";
import { call } from "./platform.js";
import { may } from "./session.js";
import { count } from "./units.js";
import {
  aclOf,
  actions,
  badge,
  button,
  code,
  countersNote,
  done,
  quiet,
  stepTable,
} from "./widgets.js";

/** @import {Field} from "./fields.js" */
/** @import {PageContext} from "./live.js" */

/** @param {string} text */
function parseActions(text) {
  return lines(text).map((line, index) => {
    const [, Name, Url] = /^(.+?)\s*=\s*(\w+:.*|endpoints)$/.exec(line) ?? [];
    if (!Name) throw new Error(`line ${index + 1}: write ACTION = URL`);
    return { Name, Url };
  });
}

/**
 * @param {SB.Service} [old]
 * @returns {Field[]}
 */
function fieldsOf(old) {
  return entityFields("service", old, {
    header: (field) => headerField(field, old),
    actions: (field) => ({
      ...field,
      value: old?.Action.map(({ Name, Url }) => `${Name} = ${Url ?? "***"}`).join("\n"),
      kind: "lines",
      parse: parseActions,
      hint: "ACTION = URL, one per line; the word endpoints stands for those below. Each *** keeps its secret, unless the action or its host changes.",
    }),
  });
}

function createService() {
  openForm("New service", {
    verb: "Create",
    fields: [NAME, ...fieldsOf()],
    submit: async (values) => done(`Created ${values.Name}`, await call("CreateService", values)),
  });
}

/** @param {string} name */
function editService(name) {
  openEditor(`Edit service ${name}`, "Service", name, (old) => ({
    verb: "Save",
    fields: fieldsOf(old),
    submit: (values) => save("SetService", old, values),
  }));
}

/** @param {string} name */
async function testEndpoints(name) {
  const first = await call("TestService", { Name: name });
  const others = first.OtherNode.map((At) => call("TestService", { Name: name, At }));
  return [first, ...(await Promise.all(others))].flatMap(({ Node, Endpoint }) =>
    Endpoint.flatMap(({ Name, Step, Advice }) => [
      h("h3", {}, `${Name}, from ${Node}`),
      stepTable(Step),
      h("p", {}, Advice ?? "The endpoint answers."),
    ]),
  );
}

/** @param {string} name */
const testService = (name) => openResult(`Test of ${name}`, () => testEndpoints(name));

/** @param {SB.CallFigures} figures */
function describeCalls({ Calls, Faults, Failures, Refusals, MedianMicroseconds, P99Microseconds }) {
  const ms = (/** @type {number} */ microseconds) => `${(microseconds / 1000).toFixed(1)} ms`;
  if (!Calls) return "no calls";
  return (
    `${count(Calls)} calls, ${count(Faults)} faults, ${count(Failures)} failed, ` +
    `${count(Refusals)} refused; median ${ms(MedianMicroseconds)}, p99 ${ms(P99Microseconds)}`
  );
}

/** @param {SB.ServiceStatus} status */
function drawCalls({ Figures, InFlight, LostRecords, RecordError, Endpoint }) {
  return [
    h("div", {}, `${describeCalls(Figures)}; ${count(InFlight)} in flight`),
    LostRecords > 0 &&
      h("div", {}, badge("bad", `${count(LostRecords)} records lost`), ` ${RecordError}`),
    ...Endpoint.map(({ Name, Up, Figures, LastError }) =>
      h(
        "div",
        {},
        badge(Up ? "good" : "bad", Up ? "up" : "set aside"),
        " ",
        code(Name),
        quiet(` ${describeCalls(Figures)}${Up ? "" : `. ${LastError}`}`),
      ),
    ),
  ];
}

async function loadServices() {
  const [list, summary] = await Promise.all([call("ListServices"), call("GetSummary")]);
  const statuses = new Map(summary.ServiceStatus.map((status) => [status.Name, status]));
  return list.Service.map((service) => ({ ...service, status: statuses.get(service.Name) }));
}

/** @param {PageContext} context */
export function servicesPage({ signal }) {
  return listing(signal, {
    title: "Services",
    create: may("administrator") && button("New service", createService, "primary"),
    load: loadServices,
    columns: {
      Name: (service) => service.Name,
      "SOAP actions": (service) =>
        service.Action.length
          ? service.Action.map(({ Name, Url }) =>
              h("div", {}, code(Name), Url && quiet(` → ${Url}`)),
            )
          : quiet("any"),
      "Calls at this node": ({ status }) => status && drawCalls(status),
      Callers: (service) => aclOf(service.Callers),
      "Relayed by": (service) => service.RelayNode ?? quiet("any node"),
      Actions: (service) =>
        actions(
          may("operator") && button("Test", () => testService(service.Name)),
          may("administrator") && button("Edit", () => editService(service.Name)),
          may("administrator") &&
            deleteButton("Service", service, "Calls to it are refused from then on."),
        ),
    },
    note: countersNote,
    empty: "No services yet. One relays SOAP calls across the tree to an endpoint.",
  });
}
