// configuration.js - the routing table as YAML: exporting it, and applying text, a file or a folder.
// Nothing is applied but the differences that the person has seen.

import { openDialog, openMessage, openResult } from "./dialog.js";
import { h, patch } from "./dom.js";
import { makeForm, withoutDiscardAdvice } from "./form.js";
import { base64Of } from "./payload.js";
import { call, reasonOf } from "./platform.js";
import { size } from "./units.js";
import { actions, badge, button, card, code, done, heading, saveFile } from "./widgets.js";

/** @import {Values} from "./form.js" */

const PRUNE = "Also delete everything that it does not list";
const BYTES_MAX = 4 * 2 ** 20; // The node's own limit, so that no more is read into the page.

async function drawExport() {
  const { Document, SecretFile } = await call("ExportConfiguration");
  return [
    SecretFile.length > 0 &&
      h(
        "p",
        {},
        `No secret is exported, and a URL with a path is one. To rebuild a root, you need your own copies, in these files: ${SecretFile.join(", ")}.`,
      ),
    actions(button("Download", () => saveFile("routes.yaml", new Blob([Document])))),
    h("pre", {}, Document),
  ];
}

/** @param {SB.Difference[]} differences */
function tally(differences) {
  const [created, changed, deleted] = ["create", "change", "delete"].map(
    (action) => differences.filter(({ Action }) => Action === action).length,
  );
  return `${created} to create, ${changed} to change and ${deleted} to delete`;
}

/** @param {SB.Difference} difference */
function drawDifference({ Action, Kind, Name, Field }) {
  const level = Action === "delete" ? "bad" : Action === "create" ? "good" : "warn";
  const lines = Field.flatMap(({ Name, Before, After }) => [
    Before && `- ${Name}: ${Before}`,
    After && `+ ${Name}: ${After}`,
  ]).filter(Boolean);
  return h(
    "div",
    {},
    h("p", {}, badge(level, Action), ` ${Kind} ${Name}`),
    lines.length > 0 && h("pre", {}, lines.join("\n")),
  );
}

/** @param {SB.Answers["ApplyConfiguration"]} plan */
const drawPlan = ({ Difference, Hint }) => [
  h("p", {}, h("strong", {}, tally(Difference))),
  Hint.map((hint) => h("p", {}, withoutDiscardAdvice(hint).replace("--prune", `“${PRUNE}”`))),
  Difference.map(drawDifference),
];

/**
 * Shows the mistakes of a configuration; or what it would change, with a button to apply it.
 * @param {Values} request
 */
async function review(request) {
  const dryRun = () => call("ApplyConfiguration", { ...request, DryRun: true });
  let seen = await dryRun();
  if (seen.Mistake.length)
    return openMessage(
      "Nothing was changed",
      seen.Mistake.map((mistake) => h("p", { class: "alert" }, mistake)),
    );
  if (!seen.Difference.length)
    return openMessage("Nothing differs", h("p", {}, "The routing table already matches."));

  const plan = h("div", { class: "stack" }, ...drawPlan(seen));
  /** @param {Values} confirmed */
  const submit = async (confirmed) => {
    const current = await dryRun();
    if (current.Mistake.length) throw new Error(current.Mistake.join("; "));
    if (JSON.stringify(current.Difference) !== JSON.stringify(seen.Difference)) {
      seen = current;
      patch(plan, ...drawPlan(seen));
      throw new Error("The routing table has changed meanwhile. Check the differences again.");
    }
    done(
      `Applied ${request.FileName}`,
      await call("ApplyConfiguration", { ...request, ...confirmed }),
    );
  };
  return openDialog(`Apply ${request.FileName}?`, (close) => [
    plan,
    makeForm({ verb: "Apply", danger: Boolean(request.Prune), submit }, close),
  ]);
}

/** @param {File[]} files */
function checkSize(files) {
  if (files.reduce((sum, file) => sum + file.size, 0) > BYTES_MAX)
    throw new Error(`a configuration may have ${size(BYTES_MAX)}, with the files that it names`);
}

/** @param {File} file */
const contentsOf = async (file) => base64Of(new Uint8Array(await file.arrayBuffer()));

/** @param {File} file */
const pathInFolder = (file) => file.webkitRelativePath.replace(/^[^/]*\//, "");

/** @param {File[]} files */
const namedFiles = (files) =>
  Promise.all(
    files.map(async (file) => ({ Name: pathInFolder(file), Contents: await contentsOf(file) })),
  );

/** @param {File[]} files Only one. */
async function readFile(files) {
  checkSize(files);
  const [file] = /** @type {[File]} */ (files);
  return { FileName: file.name, Document: await contentsOf(file) };
}

/**
 * Of the files that are not YAML, only those that it mentions leave the browser.
 * @param {File[]} files
 */
async function readFolder(files) {
  const parts = files
    .filter((file) => /\.ya?ml$/.test(file.name) && !/(^|\/)\./.test(pathInFolder(file)))
    .sort((a, b) => (pathInFolder(a) < pathInFolder(b) ? -1 : 1));
  if (!parts.length) throw new Error("the folder has no *.yaml or *.yml file");
  checkSize(parts);

  // Without its zero bytes, a name in UTF-16 is found too.
  const yaml = (await new Blob(parts).text()).replaceAll("\0", "");
  const mentioned = files.filter((file) => yaml.includes(file.name));
  checkSize([...new Set([...parts, ...mentioned])]);
  return {
    FileName: files[0]?.webkitRelativePath.split("/")[0],
    Document: "",
    Part: await namedFiles(parts),
    File: await namedFiles(mentioned),
  };
}

/**
 * @param {string} label
 * @param {boolean} webkitdirectory It takes a folder.
 * @param {(files: File[]) => Promise<unknown>} use
 */
function filePicker(label, webkitdirectory, use) {
  const onchange = async () => {
    const files = [...(input.files ?? [])];
    input.value = ""; // So that the same one can be chosen again.
    if (files.length)
      await use(files).catch((error) =>
        openMessage("Nothing was changed", h("p", { class: "alert" }, reasonOf(error))),
      );
  };
  /** @type {HTMLInputElement} */
  const input = h("input", { type: "file", hidden: true, webkitdirectory, onchange });
  return [button(label, () => input.click()), input];
}

export function configurationPage() {
  const prune = h("input", { type: "checkbox" });
  const check = (/** @type {Values} */ request) => review({ ...request, Prune: prune.checked });
  const form = makeForm({
    verb: "Check",
    fields: [{ name: "Document", label: "Or paste YAML", kind: "lines", required: true }],
    submit: ({ Document }) =>
      check({ FileName: "the text", Document: base64Of(new TextEncoder().encode(`${Document}`)) }),
  });
  return [
    heading(
      "Configuration",
      button("Export", () => openResult("The routing table", drawExport), "primary"),
    ),
    card("Apply", [
      h(
        "p",
        {},
        "Make the routing table match YAML. You see the differences before anything changes. If the YAML names other files, as with ",
        code("header-file"),
        ", open the folder that holds them all.",
      ),
      h("label", { class: "inline" }, prune, PRUNE),
      actions(
        filePicker("Open a file", false, (files) => readFile(files).then(check)),
        filePicker("Open a folder", true, (files) => readFolder(files).then(check)),
      ),
      form,
    ]),
  ];
}
