// sources.js - the list of sources: cameras and other producers, and publish-only URLs.

import { h } from "./dom.js";
import { NAME, unmasked } from "./fields.js";
import { deleteButton, openForm, openMessage, save } from "./form.js";
import { listing } from "./listing.js";
import { call } from "./platform.js";
import { sites } from "./polling.js";
import { may } from "./session.js";
import { exactDuration, parseDuration } from "./units.js";
import { actions, button, code, done, quiet, stateBadge } from "./widgets.js";

/** @import {Field} from "./fields.js" */
/** @import {PageContext} from "./live.js" */

/**
 * A new source leaves a choice to the node unless one is made.
 * @param {string} name
 * @param {string[]} choices
 * @param {string | undefined} value
 * @returns {Field}
 */
function choiceField(name, choices, value) {
  const options = [...new Set([value ?? "", ...choices])];
  return { name, label: name, value, options, placeholder: "the default", more: true };
}

/**
 * @param {SB.Source} [old]
 * @returns {Field[]}
 */
function producerFields(old) {
  return [
    {
      name: "Url",
      label: "URL",
      value: old?.Url,
      required: Boolean(old),
      parse: unmasked,
      hint: old ? undefined : "The camera's. Without one, you get a URL for a sender to post to.",
    },
    { name: "Username", label: "Username", value: old?.Username },
    {
      name: "Password",
      label: "Password",
      kind: "password",
      placeholder: old && "unchanged",
    },
    {
      name: "Ca",
      label: "Certificate",
      value: old?.Ca,
      kind: "lines",
      parse: unmasked,
      hint: "For https: the camera's own, or its authority's, in PEM.",
    },
    { name: "Topics", label: "Expression", value: old?.Topics, placeholder: "all", more: true },
    choiceField("Protocol", ["onvif", "wsn"], old?.Protocol),
    choiceField("Mode", ["pull", "push"], old?.Mode),
    choiceField("Auth", ["digest", "http-digest", "text"], old?.Auth),
    {
      name: "Callback",
      label: "Callback",
      value: old?.Callback,
      parse: unmasked,
      hint: "For push: the home's address, as the camera reaches it.",
      more: true,
    },
    {
      name: "LeaseSeconds",
      label: "Lease",
      value: old?.LeaseSeconds ? exactDuration(old.LeaseSeconds) : undefined,
      placeholder: "1m",
      parse: parseDuration,
      more: true,
    },
  ];
}

/**
 * @param {SB.Source} [old]
 * @returns {Field[]}
 */
function fieldsOf(old) {
  return [
    { name: "Path", label: "Path", value: old?.Path, required: true, hint: "Where events go." },
    ...(!old || old.Url ? producerFields(old) : []),
    { ...choiceField("Home", [...sites.keys()], old?.Home), more: false },
    { name: "Publisher", label: "Publisher", value: old?.Publisher, placeholder: "you" },
    choiceField("Priority", ["low", "normal", "high"], old?.Priority),
  ];
}

/** @param {import("./form.js").Values} values */
async function submitSource(values) {
  const result = await call("CreateSource", values);
  done(`Created ${values.Name}`, result);
  if (result.PublishPath)
    openMessage(
      `URL of ${values.Name}`,
      h("p", {}, "Copy it now. The node keeps only its hash, and cannot show it again."),
      h("input", {
        readonly: true,
        value: `${result.HomeUrl ?? "http://HOME:7420"}${result.PublishPath}`,
        "aria-label": "URL",
        class: "token",
      }),
    );
}

function createSource() {
  openForm("New source", { verb: "Create", fields: [NAME, ...fieldsOf()], submit: submitSource });
}

/** @param {SB.Source} old */
function editSource(old) {
  openForm(`Edit source ${old.Name}`, {
    verb: "Save",
    fields: fieldsOf(old),
    submit: (values) => save("SetSource", old, values),
    reopen: async () => editSource((await call("GetSource", { Name: old.Name })).Source),
  });
}

/**
 * Only its home knows how a source is doing.
 * @param {SB.Source} source
 */
function stateOf({ Name, Home, Status }) {
  const input =
    Status ??
    sites.get(Home)?.status?.Inlet.find((one) => one.Kind === "source" && one.Name === Name);
  return input
    ? [stateBadge(input.State), h("p", { class: "quiet" }, input.Error)]
    : quiet("not known");
}

/** @param {PageContext} visit */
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
          deleteButton("Source", source, "It takes no more events. Those that it stored stay."),
        ),
    },
    empty: "No sources yet. One takes events from a camera, or from a sender with only a URL.",
  });
}
