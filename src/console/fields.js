// fields.js - one field of a form: its control, its label, and the place for its error.

import { h, patch } from "./dom.js";

/**
 * @typedef {object} Field
 * @property {string} name The request's element, as a fault names it.
 * @property {string} label
 * @property {string} [value] As first shown.
 * @property {string} [placeholder]
 * @property {string} [hint]
 * @property {string[]} [options] Makes it a choice. An empty one shows the placeholder.
 * @property {"lines" | "password"} [kind]
 * @property {(text: string) => unknown} [parse] Gives the element's value, or throws why not.
 * @property {boolean} [required]
 * @property {boolean} [always] It is sent even if it was not changed.
 * @property {boolean} [more] It is shown under "More".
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

/**
 * @param {string} name
 * @param {SB.Acl | undefined} acl
 * @returns {Field}
 */
export function aclField(name, acl) {
  return {
    name,
    label: name,
    value: acl?.Entry.join(", "),
    placeholder: "administrators only",
    hint: "Principals, parted by commas. node:NAME admits them only at that node.",
    parse: (text) => ({ Entry: words(text) }),
  };
}

/** @type {Field} */
export const NAME = { name: "Name", label: "Name", required: true };

/**
 * @param {{Where?: string, XPath?: string}} [filter]
 * @returns {[Field, Field]}
 */
export function filterFields(filter) {
  return [
    {
      name: "Where",
      label: "Condition",
      value: filter?.Where,
      placeholder: "every event",
      hint: "Such as: text contains 'Failed' or json.score > 7",
    },
    {
      name: "XPath",
      label: "XPath",
      value: filter?.XPath,
      hint: "An event must pass both.",
      more: !filter?.XPath,
    },
  ];
}

/** @param {Field} field */
function controlFor({ name, value, placeholder, options, kind }) {
  if (options)
    return h(
      "select",
      { name },
      options.map((option) =>
        h("option", { value: option, selected: option === value }, option || placeholder),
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
  return {
    ...field,
    control,
    element: h(
      "div",
      { class: "field" },
      h("label", { for: id }, field.label),
      control,
      error,
      h("p", { class: "quiet", id: `${id}-hint` }, field.hint),
    ),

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
      if (reason) control.closest("details")?.setAttribute("open", "");
    },
  };
}
