// payload.js - shows an event, whose bytes may be anything.

import { h } from "./dom.js";
import { moment, size, timeOfDay } from "./units.js";
import { badge, quiet } from "./widgets.js";

const SHOWN_BYTES = 6000; // A multiple of three, so that the base64 can be cut there.

/** Controls and the marks that reorder text, which could make an event look like another. */
const INVISIBLE = /(?![\t\n])[\p{Cc}\p{Bidi_Control}]/gu;

/** @param {string} text */
function makeVisible(text) {
  return text
    .replaceAll("\r\n", "\n")
    .replace(INVISIBLE, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** @param {string} base64 */
function drawPayload(base64) {
  const start = base64.slice(0, (SHOWN_BYTES / 3) * 4);
  const text = new TextDecoder().decode(Uint8Array.from(atob(start), (byte) => byte.charCodeAt(0)));
  return h(
    "pre",
    {},
    makeVisible(text),
    start !== base64 && quiet(` … ${size((base64.length / 4) * 3)} in all`),
  );
}

/**
 * The JSON is shown as it is, since parsing it would round large numbers.
 * @param {string} json
 */
function drawFields(json) {
  return h("details", {}, h("summary", {}, "Fields"), h("pre", {}, makeVisible(json)));
}

/** @param {SB.Event} event */
export function drawEvent({ Id, Time, Path, Priority, Publisher, Payload, Occurred, Fields }) {
  return h(
    "div",
    { class: "event" },
    h(
      "p",
      {},
      h("time", { datetime: Time, title: `${Time}, id ${Id}` }, timeOfDay(Time)),
      h("strong", {}, Path),
      Priority !== "normal" && badge(Priority === "high" ? "warn" : "idle", Priority),
      quiet(`by ${Publisher}`),
      Occurred && quiet(`occurred ${moment(Occurred)}`),
    ),
    Payload && drawPayload(Payload),
    Fields && drawFields(Fields),
  );
}
