// descriptions.js - what the node says of its entities' fields, its outputs and its settings.
//
// The forms are drawn from this, so that the console names no particular field, output or option
// unless it needs a control of its own.

/** Empty until it is loaded, before the first page is drawn. */
export const descriptions = /** @type {SB.Descriptions} */ ({});

export async function loadDescriptions() {
  const response = await fetch("console/descriptions.json");
  if (!response.ok)
    throw new Error(`the node answered ${response.status} when asked to describe its fields`);
  Object.assign(descriptions, await response.json());
}

/**
 * The node's help is a phrase, as the command line shows it.
 * @param {string} phrase
 */
export const capitalised = (phrase) => phrase.charAt(0).toUpperCase() + phrase.slice(1);

/** @param {string} phrase */
export const asSentence = (phrase) => `${capitalised(phrase)}.`;

/** @param {SB.FieldDescription} field */
export const labelOf = ({ label, name }) => label ?? capitalised(name.replaceAll("-", " "));

/**
 * The node's advice names the client's flags. This names the fields of the console's forms instead.
 * Other flags, such as those that start a node, stay.
 * @param {string} text
 * @param {string} about The kind of entity, or an operation on one. By default, a subscription.
 */
export function withLabels(text, about = "") {
  const kind = /source|service/.exec(about.toLowerCase())?.[0] ?? "subscription";
  /** @param {string} flag */
  const labelFor = (flag) => {
    const fields = descriptions.entities[/** @type {SB.Kind} */ (kind)];
    const field = fields.find(({ name }) => name === flag || name === `${flag}s`);
    return field ? labelOf(field) : descriptions.options.find(({ name }) => name === flag)?.name;
  };
  return text
    .replace(" (or --header-file)", "")
    .replace("remove with ''", "empty")
    .replace(/; --node names another$/, "")
    .replace(/(?<![\w"-])--([a-z-]+?)(?:-file)?(?![\w-])( '')?/g, (whole, flag, empty) => {
      const label = labelFor(flag);
      return label ? `${empty ? "an empty " : ""}“${label}”` : whole;
    });
}
