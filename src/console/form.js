// form.js - forms. A form sends only what was changed, one request at a time, and shows a refusal
// beside the field that the node names as its cause.

import { openDialog } from "./dialog.js";
import { h, patch } from "./dom.js";
import { makeField } from "./fields.js";
import { Fault, NoAnswer, reasonOf } from "./platform.js";
import { actions, button, whileBusy } from "./widgets.js";

/** @import {Content} from "./dom.js" */
/** @import {Field} from "./fields.js" */
/** @typedef {Record<string, unknown>} Values By the names of the fields. */
/** @typedef {ReturnType<typeof makeField>} LiveField */

/**
 * @typedef {object} Form
 * @property {string} verb On its button.
 * @property {(values: Values) => Promise<unknown>} submit
 * @property {Field[]} [fields]
 * @property {(values: Values) => Promise<Content>} [preview] Shows what the values would do.
 * @property {string} [previewVerb]
 * @property {string} [intro]
 * @property {boolean} [danger]
 * @property {(values: Values) => Content} [ifLost] The way on, if an attempt that got no answer has made the entity.
 * @property {() => Promise<{form: Form, changes: Content} | undefined>} [update] The form for the entity as it now is, if that has changed.
 */

/**
 * Undefined if a field is wrong.
 * @param {LiveField[]} fields
 */
function readValues(fields) {
  /** @type {Values} */
  const values = {};
  for (const field of fields) {
    try {
      const value = field.read();
      if (value !== undefined) values[field.name] = value;
      field.showError("");
    } catch (error) {
      field.showError(reasonOf(error));
    }
  }
  const wrong = fields.find((field) => field.control.ariaInvalid);
  wrong?.control.focus();
  return wrong ? undefined : values;
}

/**
 * A form's button takes the place of the node's advice, which names the client's flag.
 * @param {string} reason
 */
export const withoutDiscardAdvice = (reason) => reason.replace(/;[^;]* --discard$/, "");

/** @param {LiveField[]} fields */
function layOut(fields) {
  const sections = Map.groupBy(fields, ({ more }) => (more === true ? "More" : more || ""));
  return [...sections]
    .sort(([a], [b]) => Number(Boolean(a)) - Number(Boolean(b)))
    .map(([title, members]) => {
      const elements = members.map((field) => field.element);
      return title ? h("details", {}, h("summary", {}, title), elements) : elements;
    });
}

/**
 * @param {Form} first
 * @param {() => void} [close] Of the dialog that it is in.
 */
export function makeForm(first, close) {
  let form = first;
  /** @type {LiveField[]} */
  let fields = [];
  /** The values of the last attempt that got no answer. @type {Values | undefined} */
  let unanswered;
  const intro = h("p");
  const fieldBox = h("div", { class: "fields" });
  const errorBox = h("div", { class: "alert", role: "alert" });
  const previewBox = h("div", { class: "stack", role: "status" });
  const send = h("button", { class: form.danger ? "primary danger" : "primary" }, form.verb);

  /** @param {string} name */
  const fieldNamed = (name) => fields.find((field) => field.name === name);
  const adapt = () => {
    for (const field of fields)
      field.update((name) => fieldNamed(name)?.control.value.trim() ?? "");
    fieldBox.toggleAttribute(
      "data-unsaved",
      fields.some((field) => field.isEdited()),
    );
  };

  /** Keeps what has been typed into those that they replace. */
  const drawFields = () => {
    const edited = fields.filter((field) => field.isEdited());
    fields = (form.fields ?? []).map(makeField);
    patch(intro, form.intro);
    fieldBox.replaceChildren(...layOut(fields).flat());
    for (const { name, control } of edited) fieldNamed(name)?.restore(control.value);
    adapt();
  };

  /**
   * @param {unknown} error
   * @param {Content} [more]
   */
  const showFailure = (error, more) => {
    const cause = error instanceof Fault ? error.field : "";
    const field = fieldNamed(cause) ?? fieldNamed(cause.replace(/\/.*/, "/*"));
    field?.showError(reasonOf(error));
    patch(
      errorBox,
      !field && h("p", {}, withoutDiscardAdvice(reasonOf(error))),
      cause === "Discard" &&
        button(`${form.verb}, and discard the events`, () => attempt({ Discard: true }), "danger"),
      more,
    );
    errorBox.scrollIntoView({ block: "nearest" });
    field?.control.focus();
  };

  /**
   * A failure may also follow a change, such as a setting that was rolled back.
   * @param {Values} values
   * @param {unknown} error
   */
  const recover = async (values, error) => {
    if (error instanceof NoAnswer) {
      unanswered = values;
      return showFailure(error, h("p", {}, NoAnswer.consequence));
    }
    if (
      unanswered?.Name &&
      unanswered.Name === values.Name &&
      /already exists/.test(reasonOf(error))
    )
      return showFailure(
        `${values.Name} exists now, so the attempt whose answer was lost has probably made it.`,
        h("div", { onclick: close }, form.ifLost?.(values)),
      );

    const updated = await form.update?.().catch(() => undefined);
    if (updated) {
      form = updated.form;
      drawFields();
    }
    showFailure(error, updated?.changes);
  };

  /** @param {(values: Values) => Promise<unknown>} work */
  const withValues = (work) =>
    whileBusy(element, async () => {
      const values = readValues(fields);
      patch(errorBox);
      patch(previewBox);
      if (values) await work(values);
    });

  /** @param {Values} confirmed What the person has agreed to, beside the fields. */
  const attempt = (confirmed) =>
    withValues((values) =>
      form.submit({ ...values, ...confirmed }).then(close, (error) => recover(values, error)),
    );

  const showPreview = () =>
    withValues(async (values) => {
      await form.preview?.(values).then((shown) => patch(previewBox, shown), showFailure);
      if (previewBox.hasChildNodes()) previewBox.scrollIntoView({ block: "start" });
    });

  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    return whileBusy(send, () => attempt({}));
  };

  /** @type {HTMLFormElement} */
  const element = h(
    "form",
    {
      novalidate: true,
      onsubmit,
      oninput: adapt,
      onchange: adapt,
      // What is typed during a request would be lost when the form closes.
      onbeforeinput: (event) => {
        if (element.ariaBusy && close) event.preventDefault();
      },
    },
    intro,
    fieldBox,
    errorBox,
    form.preview && previewBox,
    actions(
      close && button("Cancel", () => element.ariaBusy || close(), "dismiss"),
      form.preview && button(form.previewVerb ?? "Preview", showPreview),
      send,
    ),
  );
  drawFields();
  return element;
}

/**
 * @param {string} title
 * @param {Form} form
 */
export function openForm(title, form) {
  return openDialog(title, (close) => makeForm(form, close));
}

/**
 * The fields named `PREFIX/NAME`, as pairs of that name and their value.
 * @param {Values} values
 * @param {string} prefix
 * @returns {[string, unknown][]}
 */
export function valuesUnder(values, prefix) {
  return Object.entries(values).flatMap(([name, value]) =>
    name.startsWith(`${prefix}/`) ? [[name.slice(prefix.length + 1), value]] : [],
  );
}
