// output-fields.js - the fields of a subscription's form that depend on its output.
//
// An output is a transport, which the URL selects, and a format. Once the URL has selected one, the
// form shows only the options of that output, with its own help and defaults.

import { asSentence, descriptions, withLabels } from "./descriptions.js";
import { unmasked } from "./fields.js";

/** @import {Field, TextOf} from "./fields.js" */

/** @param {TextOf} textOf */
export function transportOf(textOf) {
  const url = textOf("Url").toLowerCase();
  return descriptions.transports.find(({ schemes }) => schemes.some((one) => url.startsWith(one)));
}

/**
 * The format that the node chooses if the form does not.
 * @param {TextOf} textOf
 */
export function defaultFormat(textOf) {
  const { formats } = descriptions;
  return (
    formats.find(({ name }) => name === transportOf(textOf)?.ownFormat) ??
    formats.find(({ mainOption }) => mainOption && textOf(`Option/${mainOption}`)) ??
    formats[0]
  );
}

/** @param {TextOf} textOf */
export function formatOf(textOf) {
  return (
    descriptions.formats.find(({ name }) => name === textOf("Format")) ?? defaultFormat(textOf)
  );
}

/**
 * @param {SB.OptionDescription} option
 * @param {TextOf} textOf
 */
function adaptOption({ name, help }, textOf) {
  const transport = transportOf(textOf);
  const own = transport && (transport.options[name] ?? formatOf(textOf)?.options[name]);
  if (own) return { hint: asSentence(withLabels(own.help)), placeholder: own.default };

  const choosesFormat =
    !textOf("Format") &&
    !transport?.ownFormat &&
    descriptions.formats.some(({ mainOption }) => mainOption === name);
  return { hint: asSentence(withLabels(help)), unused: !transport || !choosesFormat };
}

/**
 * @param {SB.Subscription} [old]
 * @param {string} [template] As it was written.
 * @returns {Field[]}
 */
export function optionFields(old, template) {
  return descriptions.options.map((option) => {
    const value =
      (option.template && template) || old?.Option.find(({ Name }) => Name === option.name)?.Value;
    return {
      name: `Option/${option.name}`,
      label: option.name,
      value,
      options: option.choices.length
        ? [...new Set(["", ...option.choices, value ?? ""])]
        : undefined,
      kind: option.file ? "lines" : undefined,
      parse: option.file && !option.template ? unmasked : undefined,
      more: "Options of this destination",
      adapt: (textOf) => adaptOption(option, textOf),
    };
  });
}
