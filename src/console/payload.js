// payload.js - shows an event, whose bytes may be anything.

import { h } from "./dom.js";
import { moment, size, timeOfDay } from "./units.js";
import { badge, facts, quiet } from "./widgets.js";

const SHOWN_BYTES = 6000; // A multiple of three, so that the base64 can be cut there.

/** Controls and the marks that reorder text, which could make an event look like another. */
const INVISIBLE = /(?![\t\n])[\p{Cc}\p{Bidi_Control}]/gu;

/** @param {string} text */
export function makeVisible(text) {
  return text
    .replaceAll("\r\n", "\n")
    .replace(INVISIBLE, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** @param {string} base64 */
export const bytesOf = (base64) => Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));

/** @param {Uint8Array} bytes */
export const base64Of = (bytes) =>
  btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));

/** @param {string} base64 */
function drawPayload(base64) {
  const start = base64.slice(0, (SHOWN_BYTES / 3) * 4);
  return h(
    "pre",
    {},
    makeVisible(new TextDecoder().decode(bytesOf(start))),
    start !== base64 && quiet(` … ${size((base64.length / 4) * 3)} in all`),
  );
}

/** @param {string} base64 A CloudEvent. */
function drawAttributes(base64) {
  const members = Object.entries(JSON.parse(new TextDecoder().decode(bytesOf(base64))));
  return facts(
    Object.fromEntries(
      members
        .filter(([name]) => !["specversion", "data", "data_base64", "fields"].includes(name))
        .map(([name, value]) => [name, makeVisible(String(value))]),
    ),
  );
}

/**
 * The fields' JSON is shown as it is, since parsing it would round large numbers.
 * @param {SB.Event} event
 */
function drawFields({ Fields, CloudEvent }) {
  return h(
    "details",
    {},
    h("summary", {}, "Fields"),
    Fields && h("pre", {}, makeVisible(Fields)),
    CloudEvent && drawAttributes(CloudEvent),
  );
}

/**
 * @param {SB.Event} event
 * @param {boolean} [withDate]
 */
export function drawEvent(event, withDate = false) {
  const { Id, Time, Path, Priority, Publisher, Payload, Occurred } = event;
  return h(
    "div",
    { class: "event" },
    h(
      "p",
      {},
      h(
        "time",
        { datetime: Time, title: `${Time}, id ${Id}` },
        withDate ? moment(Time) : timeOfDay(Time),
      ),
      h("strong", {}, Path),
      Priority !== "normal" && badge(Priority === "high" ? "warn" : "idle", Priority),
      quiet(`by ${Publisher}`),
      Occurred && quiet(`occurred ${moment(Occurred)}`),
    ),
    Payload && drawPayload(Payload),
    (event.Fields || event.CloudEvent) && drawFields(event),
  );
}
