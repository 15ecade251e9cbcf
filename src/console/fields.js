// fields.js - one field of a form: its control, its label, and the place for its error.

import { h, patch } from "./dom.js";

/**
 * @typedef {object} Field
 * @property {string} name The request's element, as a fault names it.
 * @property {string} label
 * @property {string} [value] As first shown.
 * @property {string} [placeholder]
 * @property {string} [hint]
 * @property {string[]} [options] Makes it a choice. An empty one stands for the default, which the placeholder describes.
 * @property {"lines" | "password"} [kind]
 * @property {(text: string) => unknown} [parse] Gives the element's value, or throws why not.
 * @property {boolean} [required]
 * @property {boolean} [always] It is sent even if it was not changed.
 * @property {boolean | string} [more] It is folded away, under "More" or under this title.
 * @property {(textOf: TextOf) => Adaptation} [adapt] Follows the other fields, as they change.
 */

/** @typedef {(name: string) => string} TextOf What the form's field of that name now holds. */

/**
 * @typedef {object} Adaptation
 * @property {string} [hint]
 * @property {string} [placeholder]
 * @property {boolean} [unused] It is hidden, unless it has or had a value that is not the default.
 */

let serial = 0;

/** @param {string} text */
export const words = (text) => text.split(/[\s,]+/).filter(Boolean);

/** @param {string} text */
export const lines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/**
 * The node shows a secret as ***, and must not be given that back as if it were one.
 * @param {string} text
 */
export function unmasked(text) {
  if (text.includes("***"))
    throw new Error("*** stands for a secret that the node does not show; type it again");
  return text;
}

/** @type {Field} */
export const NAME = { name: "Name", label: "Name", required: true };

/** @param {string} [placeholder] */
const describeEmptyChoice = (placeholder) => (placeholder ? `default: ${placeholder}` : "default");

/** @param {Field} field */
function controlFor({ name, value, placeholder, options, kind }) {
  if (options)
    return h(
      "select",
      { name },
      options.map((option) =>
        h(
          "option",
          { value: option, selected: option === value },
          option || describeEmptyChoice(placeholder),
        ),
      ),
    );
  const attributes = {
    name,
    placeholder,
    spellcheck: "false",
    autocapitalize: "off",
    autocomplete: "off",
  };
  // An input drops line breaks, and so would join the words on either side.
  return kind === "lines" || /[\r\n]/.test(value ?? "")
    ? h("textarea", { ...attributes, rows: 3 }, value)
    : h("input", { ...attributes, type: kind ?? "text", value });
}

/** @param {Field} field */
export function makeField(field) {
  const id = `field-${++serial}`;
  const control = controlFor(field);
  const first = control.value;
  const error = h("p", { class: "error", id: `${id}-error`, role: "alert" });

  control.id = id;
  control.setAttribute("aria-describedby", `${id}-error ${id}-hint`);
  control.required = Boolean(field.required);

  const hint = h("p", { class: "quiet", id: `${id}-hint` }, field.hint);
  const unfold = () => control.closest("details")?.setAttribute("open", "");
  const element = h(
    "div",
    { class: "field" },
    h("label", { for: id }, field.label),
    control,
    error,
    hint,
  );
  return {
    ...field,
    control,
    element,

    /** @param {TextOf} textOf */
    update(textOf) {
      if (!field.adapt) return;
      const adapted = { ...field, ...field.adapt(textOf) };
      const emptyChoice = control.querySelector("option[value='']");
      element.hidden =
        Boolean(adapted.unused) &&
        control.value === first &&
        !(first && first !== field.placeholder);
      patch(hint, adapted.hint);
      if (emptyChoice) patch(emptyChoice, describeEmptyChoice(adapted.placeholder));
      else control.setAttribute("placeholder", adapted.placeholder ?? "");
    },

    isEdited: () => control.value !== first,

    /** @param {string} text What was typed into an earlier version of the form. */
    restore(text) {
      control.value = text;
      unfold();
    },

    /** Undefined if there is nothing to send. */
    read() {
      const text = field.kind === "lines" ? control.value : control.value.trim();
      if (field.required && !text) throw new Error("this is needed");
      if (control.value === first && !field.always) return undefined;
      return field.parse ? field.parse(text) : text;
    },

    /** @param {string} reason Empty for none. */
    showError(reason) {
      patch(error, reason);
      control.ariaInvalid = reason ? "true" : null;
      if (reason) unfold();
    },
  };
}
