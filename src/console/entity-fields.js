// entity-fields.js - turns the node's description of an entity into the fields of its form, and
// into the list of settings on its page.

import { asSentence, descriptions, labelOf, withLabels } from "./descriptions.js";
import { lines, unmasked, words } from "./fields.js";
import { call } from "./platform.js";
import { sites } from "./polling.js";
import { may, session } from "./session.js";
import {
  exactDuration,
  exactSize,
  parseDuration,
  parseNumber,
  parseSize,
  SIZE_OFF,
} from "./units.js";
import { code, quiet } from "./widgets.js";

/** @import {Content} from "./dom.js" */
/** @import {Field} from "./fields.js" */
/** @typedef {SB.FieldDescription} Description */

/** @type {string[]} */
let groupHomes = [];

/** Call this before building a form that has a home. Without the root, it offers no group. */
export async function readGroupHomes() {
  const listed = may("administrator") ? await call("ListGroups").catch(() => undefined) : undefined;
  groupHomes = listed?.Group.map(({ Name }) => `group:${Name}`) ?? [];
}

/** @type {(field: Description, trait: SB.Trait) => boolean} */
const has = (field, trait) => field.traits.includes(trait);

/**
 * The entity's value, as a person would type it. Undefined if the node does not show it.
 * @param {Description} field
 * @param {object} entity
 */
function textOf(field, entity) {
  const value = Reflect.get(entity, field.element);
  if (value === undefined) return undefined;
  switch (field.type) {
    case "boolean":
      return value ? "yes" : "no";
    case "size":
      return has(field, "may-be-off") && value === SIZE_OFF ? "off" : exactSize(value);
    case "duration":
      return exactDuration(value);
    case "list":
      return String(
        (field.item ? value[field.item] : value).join(has(field, "verbatim") ? "\n" : ", "),
      );
    default:
      return String(value);
  }
}

/**
 * @param {Description} field
 * @param {string | undefined} value
 * @returns {Partial<Field>}
 */
function choiceControl(field, value) {
  const choices = field.type === "boolean" ? ["no", "yes"] : field.choices;
  const chosen = value ?? field.default;
  const hasEmpty = has(field, "optional") || !choices.includes(chosen);
  return {
    value: chosen,
    options: hasEmpty ? ["", ...choices] : choices,
    parse: field.type === "boolean" ? (text) => text === "yes" : undefined,
  };
}

/**
 * @param {Description} field
 * @param {string | undefined} value
 * @returns {Partial<Field>}
 */
function nodeControl(field, value) {
  const optional = has(field, "optional");
  const chosen = value ?? (optional ? "" : session.node);
  const others = may("administrator") ? [...sites.keys()] : [];
  if (has(field, "home")) others.push(...groupHomes);
  return { value: chosen, options: [...new Set([optional ? "" : chosen, ...others, chosen])] };
}

/**
 * @param {Description} field
 * @param {boolean} exists
 * @returns {Partial<Field>}
 */
function textControl(field, exists) {
  if (has(field, "secret") && has(field, "verbatim"))
    return { kind: "password", placeholder: exists ? "unchanged" : undefined };
  return {
    kind: has(field, "file") && !has(field, "url") ? "lines" : undefined,
    parse: has(field, "secret") ? unmasked : undefined,
  };
}

/**
 * Items that may hold commas and spaces go one on a line.
 * @param {Description} field
 * @returns {Partial<Field>}
 */
function listControl(field) {
  const split = has(field, "verbatim") ? lines : words;
  return {
    kind: has(field, "verbatim") ? "lines" : undefined,
    parse: (text) => (field.item ? { [field.item]: split(text) } : split(text)),
  };
}

/**
 * An amount that is emptied goes back to its default.
 * @param {Description} field
 * @param {string} typed
 */
function parseAmount(field, typed) {
  const text = typed || field.default;
  if (has(field, "may-be-off") && text === "off") return BigInt(SIZE_OFF).toString();
  if (field.type === "size") return parseSize(text);
  return field.type === "duration" ? parseDuration(text) : parseNumber(text);
}

/**
 * @param {Description} field
 * @param {string | undefined} value
 * @param {boolean} exists
 * @returns {Partial<Field>}
 */
function controlOf(field, value, exists) {
  switch (field.type) {
    case "choice":
    case "boolean":
      return choiceControl(field, value);
    case "number":
    case "size":
    case "duration":
      return { parse: (text) => parseAmount(field, text) };
    case "list":
      return listControl(field);
    default:
      return has(field, "node") ? nodeControl(field, value) : textControl(field, exists);
  }
}

/**
 * @param {SB.Kind} kind
 * @param {Description} field
 */
function hintOf(kind, field) {
  return [
    asSentence(withLabels(field.help, kind)),
    has(field, "acl") &&
      "Principals, separated by commas; node:NAME or group:NAME admits them only at those nodes.",
    field.type === "list" && has(field, "verbatim") && "Write one on each line.",
    field.example && `Example: ${field.example}`,
  ]
    .filter(Boolean)
    .join(" ");
}

/**
 * @param {SB.Kind} kind
 * @param {Description} field
 * @param {object | undefined} entity
 * @returns {Field}
 */
function formField(kind, field, entity) {
  const value = entity && textOf(field, entity);
  return {
    name: field.element,
    label: labelOf(field),
    value,
    placeholder: field.default || undefined,
    hint: hintOf(kind, field),
    required: has(field, "required") && (!entity || value !== undefined),
    more: has(field, "advanced") && !(field.type === "text" && value),
    ...controlOf(field, value, Boolean(entity)),
  };
}

/**
 * The headers of a subscription or a service.
 * @param {Field} field
 * @param {{HeaderName: string[]}} [old]
 * @returns {Field}
 */
export function headerField(field, old) {
  const keeping = old?.HeaderName.length ? " A header with *** keeps its value." : "";
  return {
    ...field,
    value: old?.HeaderName.map((name) => `${name}: ***`).join("\n"),
    kind: "lines",
    parse: (text) => ({ Header: lines(text) }),
    hint: `${field.hint} Write Name: value, one per line.${keeping}`,
  };
}

/**
 * Some settings are only for a source that has a producer, and only for some kinds.
 * @param {Description} field
 * @param {string} url
 */
function suitsUrl(field, url = "") {
  return !field.schemes || field.schemes.split(" ").includes(url.replace(/:.*/s, "").toLowerCase());
}

/**
 * The fields of the form that creates an entity, or that changes the one given.
 * @param {SB.Kind} kind
 * @param {object} [entity]
 * @param {Record<string, (field: Field) => Field | Field[]>} special Adjusts or replaces fields, by name.
 * @returns {Field[]}
 */
export function entityFields(kind, entity, special = {}) {
  const applies = (/** @type {Description} */ field) =>
    !entity || (!has(field, "only-for-creation") && suitsUrl(field, Reflect.get(entity, "Url")));
  return descriptions.entities[kind]
    .filter((field) => has(field, "given") && applies(field))
    .flatMap((field) => {
      const standard = formField(kind, field, entity);
      if (field.schemes) standard.adapt = (typed) => ({ unused: !suitsUrl(field, typed("Url")) });
      return special[field.name]?.(standard) ?? standard;
    });
}

/**
 * An entity's settings by their labels, for facts(). Long texts and what is off are left out.
 * @param {SB.Kind} kind
 * @param {object} entity
 * @returns {Record<string, Content>}
 */
export function entityFacts(kind, entity) {
  /** @type {(field: Description) => Content} */
  const draw = (field) => {
    const text = textOf(field, entity);
    if (has(field, "acl")) return text || quiet(field.default);
    if (field.type === "boolean") return text === "yes" && text;
    return text && (has(field, "code") || has(field, "url")) ? code(text) : text;
  };
  return Object.fromEntries(
    descriptions.entities[kind]
      .filter((field) => suitsUrl(field, Reflect.get(entity, "Url")))
      .filter((field) => has(field, "shown") && (has(field, "url") || !has(field, "file")))
      .map((field) => [labelOf(field), draw(field)]),
  );
}

/**
 * @param {unknown} value Of any element.
 * @returns {string}
 */
function plainText(value) {
  if (Array.isArray(value)) return value.map(plainText).join(", ");
  if (!(value instanceof Object)) return String(value);
  return Object.values(value).map(plainText).filter(Boolean).join(" ");
}

/**
 * All that an entity holds, as texts by their labels, so that two versions can be compared.
 * @param {string} kind
 * @param {object} entity
 * @returns {Record<string, string | undefined>}
 */
export function entityTexts(kind, entity) {
  const fields = descriptions.entities[/** @type {SB.Kind} */ (kind.toLowerCase())] ?? [];
  const settings = Object.entries(entity).filter(
    ([key]) => !["Id", "Stamp", "Status"].includes(key),
  );
  return Object.fromEntries(
    settings.flatMap(([element, value]) => {
      const field = fields.find((one) => one.element === element);
      if (element === "Tokens") return [[element, plainText(value.TokenInfo)]];
      if (Array.isArray(value) && value.every((item) => item.Name))
        return value.map(({ Name, ...rest }) => [`${element} ${Name}`, plainText(rest)]);
      return [field ? [labelOf(field), textOf(field, entity)] : [element, plainText(value)]];
    }),
  );
}

/**
 * The fields that choose events, for a tail or a search.
 * @param {string} expression
 * @returns {ReturnType<typeof entityFields>}
 */
export function selectionFields(expression) {
  return [
    {
      name: "Expression",
      label: "Expression",
      value: expression,
      required: true,
      always: true,
      hint: "*//. is every topic.",
    },
    ...entityFields("subscription").filter(({ name }) => ["Where", "XPath"].includes(name)),
  ];
}
