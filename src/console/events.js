// events.js - a live tail, and a form to publish a test event.

import { h, patch } from "./dom.js";
import { selectionFields } from "./entity-fields.js";
import { makeForm } from "./form.js";
import { drawEvent } from "./payload.js";
import { call, Fault, NoAnswer, publish, reasonOf } from "./platform.js";
import { isLocal } from "./session.js";
import { count, counted } from "./units.js";
import { badge, button, card, heading, notify, quiet } from "./widgets.js";

/** @import {Values} from "./form.js" */
/** @import {PageContext} from "./live.js" */

const EVENTS_SHOWN = 200;
const READ_PAUSE_MS = 200; // Between reads, so that a flood leaves the page usable.
const RECONNECT_PAUSE_MS = 1000;

/** @type {Record<string, string>} */
const TYPES = {
  "text, an event a line": "text/plain",
  JSON: "application/json",
  "JSON, an event a line": "application/x-ndjson",
  XML: "application/xml",
};

/** @param {number} ms */
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Whether the node is away or stopping, or has forgotten a tail that was open.
 * @param {unknown} error
 * @param {boolean} wasOpen
 */
const isInterruption = (error, wasOpen) =>
  error instanceof NoAnswer ||
  (error instanceof Fault && (error.status === 503 || (error.status === 404 && wasOpen)));

/**
 * @param {AbortSignal} pageSignal
 * @param {string} expression
 */
function tail(pageSignal, expression) {
  const state = h("div", { class: "actions" }, badge("idle", "stopped"));
  const list = h("ol", { class: "events", "aria-label": "Events, the newest first" });
  let current = new AbortController();

  /** @param {SB.Event[]} events */
  const show = (events) => {
    list.prepend(
      ...events
        .slice(-EVENTS_SHOWN)
        .reverse()
        .map((event) => h("li", {}, drawEvent(event))),
    );
    while (list.children.length > EVENTS_SHOWN) list.lastElementChild?.remove();
  };

  /**
   * @param {Values} request That opened it.
   * @param {string} firstId
   * @param {AbortController} own
   */
  const follow = async (request, firstId, own) => {
    const signal = AbortSignal.any([own.signal, pageSignal]);
    let [id, seen, dropped, failure, hasGap] = [firstId, 0, 0, "", false];

    /** @type {(level: import("./widgets.js").Level, word: string, detail: string) => void} */
    const showState = (level, word, detail) =>
      patch(
        state,
        badge(level, word),
        quiet(detail),
        button("Stop", () => own.abort()),
      );
    const read = async () => {
      id ||= (await call("OpenTail", request, signal)).Tail;
      const counts = [
        counted(seen, "event"),
        dropped && `${count(dropped)} came too fast`,
        hasGap && "some may have been missed while it reconnected",
      ];
      showState("good", "listening", counts.filter(Boolean).join(", and "));
      const { Event: events, Dropped } = await call("ReadTail", { Tail: id }, signal);
      show(events);
      [seen, dropped] = [seen + events.length, Dropped];
    };

    while (!signal.aborted && !failure) {
      try {
        await read();
        await pause(READ_PAUSE_MS);
      } catch (error) {
        if (signal.aborted) break;
        if (isInterruption(error, Boolean(id))) {
          [id, hasGap] = ["", true];
          showState("warn", "reconnecting", reasonOf(error));
          await pause(RECONNECT_PAUSE_MS);
        } else failure = reasonOf(error);
      }
    }
    if (own === current) patch(state, badge(failure ? "bad" : "idle", "stopped"), quiet(failure));
    if (id) await call("CloseTail", { Tail: id }).catch(() => {}); // Unread, it ends by itself.
  };

  /** @param {Values} values */
  const submit = async (values) => {
    const { Tail: id, Hint: hints } = await call("OpenTail", values);
    if (hints.length) notify("warn", "Listening", hints);
    current.abort();
    current = new AbortController();
    patch(list);
    follow(values, id, current);
  };
  const fields = selectionFields(expression);
  return {
    form: makeForm({ verb: "Listen", fields, submit }),
    output: card("Events", list, state),
  };
}

/** @param {string} [topic] */
function publishForm(topic) {
  // A key is used until the node is known to have accepted its events, so it is safe to try again.
  /** By what was sent. @type {Map<string, string>} */
  const keys = new Map();
  return makeForm({
    verb: "Publish",
    fields: [
      {
        name: "Path",
        label: "Path",
        value: topic && `${topic}/test`,
        placeholder: "auth/ssh",
        required: true,
        always: true,
      },
      {
        name: "Payload",
        label: "Event",
        kind: "lines",
        required: true,
        hint: "It is a real event: subscribers get it. If no answer comes, publish it again: it is stored only once.",
      },
      {
        name: "Type",
        label: "Type",
        options: Object.keys(TYPES),
        always: true,
        parse: (choice) => TYPES[choice],
      },
      {
        name: "Priority",
        label: "Priority",
        value: "normal",
        options: ["low", "normal", "high"],
        always: true,
      },
    ],
    submit: async (values) => {
      const { Path, Type, Priority, Payload } = values;
      const sent = JSON.stringify(values);
      const key = keys.get(sent) ?? crypto.getRandomValues(new BigUint64Array(2)).join("-");
      keys.set(sent, key);
      const accepted = await publish(
        String(Path),
        String(Type),
        String(Priority),
        String(Payload),
        key,
      );
      keys.delete(sent);
      const tiers = new Intl.ListFormat("en").format(accepted.tiers);
      notify("good", `Accepted ${counted(accepted.count, "event")}${tiers && `, as ${tiers}`}`);
    },
  });
}

/** @param {PageContext} context */
export function eventsPage({ signal, names: [topic] }) {
  const { form, output } = tail(signal, `${topic ?? "*"}//.`);
  return [
    heading("Tail and publish"),
    h(
      "div",
      { class: "beside" },
      h(
        "div",
        { class: "stack" },
        card("Live tail", form),
        !isLocal() && card("Test publish", publishForm(topic)),
      ),
      output,
    ),
  ];
}
