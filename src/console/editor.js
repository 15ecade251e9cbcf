// editor.js - forms that change an entity which exists. Each change carries the entity's stamp, so
// the node refuses it if somebody else has made one meanwhile. The form then lists what has changed,
// and goes on from the current version with the edits kept.

import { hasOperation } from "./contract.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { entityTexts } from "./entity-fields.js";
import { makeForm } from "./form.js";
import { call, reasonOf } from "./platform.js";
import { actions, button, code, done, progress, quiet } from "./widgets.js";

/** @import {Form, Values} from "./form.js" */

/**
 * @template {keyof SB.Entities} Kind
 * @param {Kind} kind
 * @param {string} name
 * @returns {Promise<SB.Entities[Kind]>}
 */
async function readEntity(kind, name) {
  const answer = await (hasOperation(`Get${kind}`)
    ? call(`Get${kind}`, { Name: name })
    : call(`List${kind}s`));
  const entity = Object.values(answer)
    .flat()
    .find((part) => part.Name === name && part.Stamp);
  if (!entity) throw new Error(`${kind.toLowerCase()} "${name}" no longer exists`);
  return entity;
}

/**
 * @param {keyof SB.Entities} kind
 * @param {SB.Entity} old
 * @param {SB.Entity} current
 */
function drawChanges(kind, old, current) {
  const [before, after] = [entityTexts(kind, old), entityTexts(kind, current)];
  const show = (/** @type {string | undefined} */ text) => (text ? code(text) : quiet("empty"));
  const changes = Object.keys({ ...before, ...after })
    .filter((label) => before[label] !== after[label])
    .map((label) =>
      h(
        "li",
        {},
        h("strong", {}, label),
        " was ",
        show(before[label]),
        ", and is now ",
        show(after[label]),
      ),
    );
  return [
    changes.length
      ? h("ul", {}, changes)
      : h("p", {}, "What has changed is not shown here. It may be a secret."),
    h("p", {}, "This form now applies to the current version, and any edits are kept."),
  ];
}

/**
 * @template {keyof SB.Entities} Kind
 * @param {string} title
 * @param {Kind} kind
 * @param {string | SB.Entities[Kind]} which Its name; or the entity, as the person has seen it.
 * @param {(entity: SB.Entities[Kind]) => Form | Promise<Form>} formOf
 */
export async function openEditor(title, kind, which, formOf) {
  /**
   * @param {SB.Entities[Kind]} entity
   * @returns {Promise<Form>}
   */
  const formFor = async (entity) => ({
    ...(await formOf(entity)),
    async update() {
      const current = await readEntity(kind, entity.Name);
      if (JSON.stringify(current.Stamp) === JSON.stringify(entity.Stamp)) return undefined;
      return { form: await formFor(current), changes: drawChanges(kind, entity, current) };
    },
  });

  const waiting = progress();
  const dialog = openDialog(title, (close) =>
    h("div", { class: "stack" }, waiting, actions(button("Cancel", close))),
  );
  try {
    const form = await formFor(typeof which === "string" ? await readEntity(kind, which) : which);
    waiting.parentElement?.replaceWith(makeForm(form, () => dialog.close()));
    /** @type {HTMLElement | null} */ (dialog.querySelector("[name], button"))?.focus();
  } catch (error) {
    waiting.replaceWith(h("p", { class: "alert", role: "alert" }, reasonOf(error)));
  }
  return dialog;
}

/**
 * Makes a change, which the node refuses if the entity is no longer as it was read.
 * @template {string} Operation
 * @param {Operation} operation
 * @param {SB.Entity} entity
 * @param {Values} request
 */
export function change(operation, { Name, Stamp }, request = {}) {
  return call(operation, { Name, ...request, IfStamp: Stamp });
}

/**
 * @param {string} operation
 * @param {SB.Entity} entity
 * @param {Values} request With nothing in it, nothing is done.
 */
export async function save(operation, entity, request) {
  if (Object.keys(request).length)
    done(`Saved ${entity.Name}`, await change(operation, entity, request));
}

/**
 * @template {keyof SB.Entities} Kind
 * @param {Kind} kind
 * @param {SB.Entities[Kind]} shown
 * @param {string} consequence
 */
export function deleteButton(kind, shown, consequence) {
  const confirm = () =>
    openEditor(`Delete ${kind.toLowerCase()} ${shown.Name}?`, kind, shown, (entity) => ({
      verb: "Delete",
      danger: true,
      intro: consequence,
      submit: async (values) => {
        done(`Deleted ${entity.Name}`, await change(`Delete${kind}`, entity, values));
        location.hash = `#/${kind.toLowerCase()}s`;
      },
    }));
  return button("Delete", confirm, "danger");
}
