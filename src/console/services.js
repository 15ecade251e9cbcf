// services.js - the list of services, whose calls the tree relays.

import { h } from "./dom.js";
import { entityFields } from "./entity-fields.js";
import { lines, NAME } from "./fields.js";
import { deleteButton, openForm, save } from "./form.js";
import { listing } from "./listing.js";
import { call } from "./platform.js";
import { may } from "./session.js";
import { aclOf, actions, button, code, done, quiet } from "./widgets.js";

/** @import {Field} from "./fields.js" */
/** @import {PageContext} from "./live.js" */

/** @param {string} text */
function parseActions(text) {
  return lines(text).map((line, index) => {
    const [, Name, Url] = /^(.+?)\s*=\s*(\w+:.*)$/.exec(line) ?? [];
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
    actions: (field) => ({
      ...field,
      value: old?.Action.map(({ Name, Url }) => `${Name} = ${Url ?? "***"}`).join("\n"),
      kind: "lines",
      parse: parseActions,
      hint: "ACTION = URL, one per line. A URL with *** stays as it is, unless its line is changed.",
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
async function editService(name) {
  const { Service: old } = await call("GetService", { Name: name });
  openForm(`Edit service ${name}`, {
    verb: "Save",
    fields: fieldsOf(old),
    submit: (values) => save("SetService", old, values),
    reopen: () => editService(name),
  });
}

/** @param {PageContext} context */
export function servicesPage({ signal }) {
  return listing(signal, {
    title: "Services",
    create: may("administrator") && button("New service", createService, "primary"),
    load: async () => (await call("ListServices")).Service,
    columns: {
      Name: (service) => service.Name,
      Endpoints: (service) =>
        service.Action.map(({ Name, Url }) => h("div", {}, code(Name), Url && quiet(` → ${Url}`))),
      Callers: (service) => aclOf(service.Callers),
      "Relayed by": (service) => service.RelayNode ?? quiet("any node"),
      Actions: (service) =>
        may("administrator") &&
        actions(
          button("Edit", () => editService(service.Name)),
          deleteButton("Service", service, "Calls to it are refused from then on."),
        ),
    },
    empty: "No services yet. One relays SOAP calls across the tree to an endpoint.",
  });
}
