// sources.js - the list of sources: cameras and other producers, and publish-only URLs.

import { openMessage, openSecret } from "./dialog.js";
import { h } from "./dom.js";
import { change, deleteButton, openEditor, save } from "./editor.js";
import { entityFields, readGroupHomes } from "./entity-fields.js";
import { NAME } from "./fields.js";
import { openForm } from "./form.js";
import { listing } from "./listing.js";
import { call } from "./platform.js";
import { sites } from "./polling.js";
import { may, session } from "./session.js";
import { actions, button, code, done, quiet, stateBadge } from "./widgets.js";

/** @import {Field} from "./fields.js" */
/** @import {PageContext} from "./live.js" */

/**
 * @param {SB.Source} [old]
 * @param {string} [path] To begin with.
 * @returns {Field[]}
 */
function fieldsOf(old, path) {
  return entityFields("source", old, {
    path: (field) => (path ? { ...field, value: path, always: true } : field),
    publisher: (field) => ({ ...field, parse: (text) => text || session.name }),
    url: (field) => {
      if (old) return old.Url ? { ...field, required: true } : [];
      return {
        ...field,
        hint: `${field.hint} Without one, you get a URL for a sender to post to.`,
      };
    },
  });
}

/**
 * @param {string} name
 * @param {SB.Answers["CreateSource"]} result
 */
function showUrl(name, result) {
  if (result.PublishPath)
    openSecret(
      `URL of ${name}`,
      "URL",
      `${result.HomeUrl ?? "http://HOME:7420"}${result.PublishPath}`,
    );
}

/** @param {string} name */
function replaceUrl(name) {
  openEditor(`New URL for ${name}`, "Source", name, (source) => ({
    verb: "Replace",
    intro: "The URL that it has now stops working.",
    submit: async () => showUrl(name, await change("ReplaceSourceSecret", source)),
  }));
}

/** @param {string} [path] */
export async function createSource(path) {
  await readGroupHomes();
  openForm("New source", {
    verb: "Create",
    fields: [NAME, ...fieldsOf(undefined, path)],
    submit: async (values) => {
      const result = await call("CreateSource", values);
      done(`Created ${values.Name}`, result);
      showUrl(String(values.Name), result);
    },
    ifLost: ({ Name, Url }) => !Url && button("New URL", () => replaceUrl(String(Name))),
  });
}

/** @param {SB.Source} shown */
function editSource(shown) {
  openEditor(`Edit source ${shown.Name}`, "Source", shown, async (old) => {
    await readGroupHomes();
    return {
      verb: "Save",
      fields: fieldsOf(old),
      submit: (values) => save("SetSource", old, values),
    };
  });
}

/**
 * What Windows machines must be told, for each listener of a source's homes.
 * @param {string} name
 * @param {SB.Inlet[]} inputs
 */
function policyButton(name, inputs) {
  const policies = [...new Set(inputs.flatMap((input) => input.Policy))];
  const show = () =>
    openMessage(
      `Group policy for ${name}`,
      h("p", {}, "Add one of these to the policy “Configure target Subscription Manager”."),
      ...policies.map((policy) => h("p", {}, code(policy))),
    );
  return policies.length > 0 && button("Group policy", show);
}

/**
 * Only its home knows how a source is doing. Of a group, a member that has a problem is shown.
 * @param {SB.Source} source
 */
function stateOf({ Name, Home, Status }) {
  const homes = Home.startsWith("group:") ? [...sites.values()] : [sites.get(Home)];
  const inputs = homes.flatMap(
    (site) => site?.status?.Inlet.filter((one) => one.Kind === "source" && one.Name === Name) ?? [],
  );
  const input = inputs.find((one) => one.State !== "healthy") ?? Status ?? inputs[0];
  return input
    ? [
        stateBadge(input.State),
        h("p", { class: "quiet" }, input.Error),
        policyButton(Name, Status ? [Status, ...inputs] : inputs),
      ]
    : quiet("not known");
}

/** @param {PageContext} context */
export function sourcesPage({ signal }) {
  return listing(signal, {
    title: "Sources",
    create: may("administrator") && button("New source", createSource, "primary"),
    load: async () => (await call("ListSources")).Source,
    columns: {
      Name: (source) => source.Name,
      Path: (source) => code(source.Path),
      Producer: (source) => source.Url ?? quiet("a publish-only URL"),
      Home: (source) => source.Home,
      State: stateOf,
      Actions: (source) =>
        may("administrator") &&
        actions(
          button("Edit", () => editSource(source)),
          !source.Url && button("New URL", () => replaceUrl(source.Name)),
          deleteButton("Source", source, "It takes no more events. Those that it stored stay."),
        ),
    },
    empty:
      "No sources yet. One takes events from a camera, Kafka, files, Windows or a plain sender.",
  });
}
