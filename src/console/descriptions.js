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
