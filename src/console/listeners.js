// listeners.js - the listeners of every node, such as for syslog, and the form that adds one.
//
// A listener is a URL in one of its node's settings. A pushed value replaces the whole list, so the
// form sends the URLs that the node already has along with the new one.

import { asSentence, descriptions } from "./descriptions.js";
import { openMessage } from "./dialog.js";
import { h } from "./dom.js";
import { change } from "./editor.js";
import { openForm, valuesUnder } from "./form.js";
import { listing } from "./listing.js";
import { editNode } from "./node-forms.js";
import { call, Fault, reasonOf } from "./platform.js";
import { sites } from "./polling.js";
import { may } from "./session.js";
import { byName, inheritedBy } from "./setting-fields.js";
import { count } from "./units.js";
import {
  actions,
  button,
  code,
  copyButton,
  countersNote,
  done,
  link,
  stateBadge,
} from "./widgets.js";

/** @import {Field} from "./fields.js" */
/** @import {Values} from "./form.js" */
/** @import {PageContext} from "./live.js" */

/** @param {SB.ListenerDescription} kind */
const labelOf = ({ input, scheme }) => (input === scheme ? input : `${input} over ${scheme}`);

/** @param {unknown} label */
const kindLabelled = (label) => descriptions.listeners.find((kind) => labelOf(kind) === label);

/**
 * @param {string} name
 * @returns {Field}
 */
const optionField = (name) => ({
  name: `Option/${name}`,
  label: name,
  adapt: (textOf) => {
    const option = kindLabelled(textOf("Kind"))?.options[name];
    const help = option?.help.replace("repeat it for more", "separate several with commas");
    return { unused: !option, hint: help && asSentence(help), placeholder: option?.default };
  },
});

/**
 * @param {string} [path]
 * @returns {Field[]}
 */
function listenerFields(path) {
  const options = new Set(descriptions.listeners.flatMap((kind) => Object.keys(kind.options)));
  return [
    { name: "Node", label: "Node", options: [...sites.keys()], always: true },
    { name: "Kind", label: "Kind", options: descriptions.listeners.map(labelOf), always: true },
    { name: "Address", label: "Address", required: true, hint: "Such as 0.0.0.0:5514." },
    {
      name: "Path",
      label: "Path",
      value: path,
      always: true,
      hint: "The path that its events are published under.",
      adapt: (textOf) => ({ unused: !kindLabelled(textOf("Kind"))?.hasPath }),
    },
    ...[...options].map(optionField),
  ];
}

/** @param {string} text */
const escaped = (text) => text.replace(/[%&,?#+\s]/g, encodeURIComponent);

/**
 * @param {SB.ListenerDescription} kind
 * @param {Values} values
 */
function urlOf(kind, values) {
  const query = valuesUnder(values, "Option").flatMap(([name, value]) =>
    String(value)
      .split(",")
      .filter((item) => item.trim())
      .map((item) => `${name}=${escaped(item.trim())}`),
  );
  if (kind.hasPath && !values.Path) throw new Fault("this is needed", "Path");
  const path = kind.hasPath ? `/${escaped(String(values.Path))}` : "";
  return `${kind.scheme}://${values.Address}${path}${query.length ? "?" : ""}${query.join("&")}`;
}

/**
 * @param {string} name Of the node.
 * @param {string} setting
 */
async function valueInForce(name, setting) {
  const status = await call("GetSummary", { At: name }).catch((error) => {
    throw new Fault(
      `its own listeners must be kept, and are not known: ${reasonOf(error)}`,
      "Node",
    );
  });
  return byName(status.Setting).get(setting);
}

/**
 * @param {string} name Of the node.
 * @param {string} setting
 * @param {string} url
 */
async function push(name, setting, url) {
  const { TreeNode: node } = await call("GetNode", { Name: name });
  const old =
    byName(node.Setting).get(setting) ??
    inheritedBy(node).get(setting) ??
    (await valueInForce(name, setting));
  const urls = new Set([...(old ? old.split(",") : []), url]);
  done(
    `Added ${url} to ${name}`,
    await change("SetNode", node, { Setting: `${setting}=${[...urls]}` }),
  );
}

/**
 * Nothing can be pushed to the root.
 * @param {string} setting
 * @param {string} url
 */
function showForRoot(setting, url) {
  const yaml = h("pre", {}, `${setting}:\n  - ${url}`);
  openMessage(
    "Add it to the root's settings",
    h(
      "p",
      {},
      "The root has only the settings that it is started with. Add this to its settings file, and send it SIGHUP:",
    ),
    h("div", { class: "field" }, yaml, copyButton(yaml)),
    h("p", {}, "Or restart it with ", code(`--${setting} '${url}'`), "."),
  );
}

/** @param {string} [path] */
export function addListener(path) {
  openForm("New listener", {
    verb: "Add",
    fields: listenerFields(path),
    submit: async (values) => {
      const kind = /** @type {SB.ListenerDescription} */ (kindLabelled(values.Kind));
      const [name, url] = [String(values.Node), urlOf(kind, values)];
      return sites.get(name)?.entity
        ? push(name, kind.setting, url)
        : showForRoot(kind.setting, url);
    },
  });
}

const listenersOfTree = async () =>
  [...sites.values()].flatMap(
    (site) =>
      site.status?.Inlet.filter(({ Kind }) => Kind !== "source").map((listener) => ({
        Name: `${site.name} ${listener.Name}`,
        site,
        listener,
      })) ?? [],
  );

/** @param {SB.Inlet} listener */
const settingOf = ({ Name }) =>
  descriptions.listeners.find(({ scheme }) => Name.startsWith(`${scheme}:`))?.setting;

function drawNote() {
  const silent = [...sites.values()].filter((site) => !site.status).length;
  return silent
    ? h("p", { class: "quiet" }, `The listeners of ${count(silent)} of the nodes are not known.`)
    : countersNote();
}

/** @param {PageContext} context */
export function listenersPage({ signal }) {
  return listing(signal, {
    title: "Listeners",
    create: may("administrator") && button("New listener", addListener, "primary"),
    load: listenersOfTree,
    columns: {
      Listener: ({ listener }) => listener.Name,
      Node: ({ site }) => link("nodes", site.name),
      Path: ({ listener }) => code(listener.Path),
      State: ({ listener }) => [
        stateBadge(listener.State),
        h("p", { class: "quiet" }, listener.Error),
      ],
      Accepted: ({ listener }) => count(listener.Accepted),
      Dropped: ({ listener }) => count(listener.Dropped),
      Actions: ({ site, listener }) =>
        site.entity &&
        may("administrator") &&
        actions(button("Change", () => editNode(site.name, settingOf(listener)))),
    },
    note: drawNote,
    empty: "No node that answers has a listener. One takes syslog, or the events of an agent.",
    pauseMs: 1000,
  });
}
