// contract.js - turns objects into the platform's XML and back, by the WSDL that the node serves.
//
// The schema says which elements are numbers, which repeat, and in what order they go.

const XSD = "http://www.w3.org/2001/XMLSchema";
const PLATFORM = "urn:signalbox:platform:1";

/** @typedef {{type: string, many: boolean}} Member */
/** @typedef {Record<string, unknown>} Fields */

/** @type {Map<string, Map<string, Member>>} */
const types = new Map();

/** The type of each request and response. @type {Map<string, string>} */
const messages = new Map();

// The content security policy lets no other string reach a parser, and this one parses only XML.
const passThrough = { createHTML: (/** @type {string} */ text) => text };
/** @type {typeof passThrough} */
const policy =
  Reflect.get(window, "trustedTypes")?.createPolicy("soap", passThrough) ?? passThrough;

/** @param {string} text */
export function parseXml(text) {
  return new DOMParser().parseFromString(policy.createHTML(text), "text/xml");
}

/**
 * @param {Element} element
 * @param {string} name
 */
function attribute(element, name) {
  return element.getAttribute(name)?.replace(/^\w+:/, "") ?? "";
}

export async function loadContract() {
  const response = await fetch("soap/platform?wsdl");
  if (!response.ok)
    throw new Error(`the node answered ${response.status} when asked for its contract`);
  const schema = [...parseXml(await response.text()).getElementsByTagNameNS(XSD, "schema")];
  const parts = schema.flatMap((one) => [...one.children]);
  const named = new Map(
    parts
      .filter((part) => part.localName === "complexType")
      .map((type) => [attribute(type, "name"), type]),
  );

  /** @type {(type: Element | undefined) => [string, Member][]} */
  const membersOf = (type) =>
    [...(type?.querySelectorAll("extension, element") ?? [])].flatMap((part) =>
      part.localName === "extension"
        ? membersOf(named.get(attribute(part, "base")))
        : [
            [
              attribute(part, "name"),
              { type: attribute(part, "type"), many: part.hasAttribute("maxOccurs") },
            ],
          ],
    );
  for (const [name, type] of named) types.set(name, new Map(membersOf(type)));
  for (const part of parts)
    if (part.localName === "element")
      messages.set(attribute(part, "name"), attribute(part, "type"));
}

/** @param {string} name */
export const hasOperation = (name) => messages.has(name);

/**
 * @param {XMLDocument} xml
 * @param {string} name
 * @param {string} type
 * @param {unknown} value
 */
function write(xml, name, type, value) {
  const element = xml.createElementNS(PLATFORM, name);
  const members = types.get(type);
  if (!members) element.textContent = String(value);
  for (const [key, member] of members ?? []) {
    const given = /** @type {Fields} */ (value)[key];
    for (const item of [given ?? []].flat()) element.append(write(xml, key, member.type, item));
  }
  return element;
}

/**
 * @param {string} operation
 * @param {Fields} request What is undefined is left out.
 */
export function encode(operation, request) {
  const xml = document.implementation.createDocument(null, null);
  return new XMLSerializer().serializeToString(
    write(xml, operation, messages.get(operation) ?? "", request),
  );
}

/**
 * A list is always there, if only empty. What the schema does not know is skipped.
 * @param {Element} element
 * @param {string | undefined} type
 * @returns {unknown}
 */
export function decode(element, type = messages.get(element.localName)) {
  const members = types.get(type ?? "");
  if (type === "long") return Number(element.textContent);
  if (type === "boolean") return element.textContent === "true";
  if (!members) return element.textContent;

  /** @type {Fields} */
  const value = {};
  for (const [name, member] of members) if (member.many) value[name] = [];
  for (let child = element.firstElementChild; child; child = child.nextElementSibling) {
    const member = members.get(child.localName);
    const list = value[child.localName];
    if (Array.isArray(list)) list.push(decode(child, member?.type));
    else if (member) value[child.localName] = decode(child, member.type);
  }
  return value;
}
