// events.js - a live tail, and a form to publish a test event.

import { h, patch } from "./dom.js";
import { entityFields } from "./entity-fields.js";
import { makeForm } from "./form.js";
import { drawEvent } from "./payload.js";
import { call, publish, reasonOf } from "./platform.js";
import { isLocal } from "./session.js";
import { count, counted } from "./units.js";
import { badge, button, card, heading, notify, quiet } from "./widgets.js";

/** @import {Values} from "./form.js" */
/** @import {PageContext} from "./live.js" */

const EVENTS_SHOWN = 200;
const READ_PAUSE_MS = 200; // Between reads, so that a flood leaves the page usable.

/** @type {Record<string, string>} */
const TYPES = {
  "text, an event a line": "text/plain",
  JSON: "application/json",
  "JSON, an event a line": "application/x-ndjson",
  XML: "application/xml",
};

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
   * @param {string} id
   * @param {AbortController} own
   */
  const follow = async (id, own) => {
    const signal = AbortSignal.any([own.signal, pageSignal]);
    let [seen, dropped, failure] = [0, 0, ""];
    try {
      while (!signal.aborted) {
        patch(
          state,
          badge("good", "listening"),
          quiet(
            `${counted(seen, "event")}${dropped ? `, and ${count(dropped)} came too fast` : ""}`,
          ),
          button("Stop", () => own.abort()),
        );
        const read = await call("ReadTail", { Tail: id }, signal);
        show(read.Event);
        seen += read.Event.length;
        dropped = read.Dropped;
        await new Promise((resolve) => setTimeout(resolve, READ_PAUSE_MS));
      }
    } catch (error) {
      if (!signal.aborted) failure = reasonOf(error);
    }
    if (own === current) patch(state, badge(failure ? "bad" : "idle", "stopped"), quiet(failure));
    await call("CloseTail", { Tail: id }).catch(() => {}); // Unread, it ends by itself.
  };

  /** @param {Values} values */
  const submit = async (values) => {
    const { Tail: id, Hint: hints } = await call("OpenTail", values);
    if (hints.length) notify("warn", "Listening", hints);
    current.abort();
    current = new AbortController();
    patch(list);
    follow(id, current);
  };
  const fields = [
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
  return {
    form: makeForm({ verb: "Listen", fields, submit }),
    output: card("Events", list, state),
  };
}

/** @param {string} [topic] */
function publishForm(topic) {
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
        hint: "It is a real event: subscribers get it.",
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
    submit: async ({ Path, Type, Priority, Payload }) => {
      const accepted = await publish(String(Path), String(Type), String(Priority), String(Payload));
      notify(
        "good",
        `Accepted ${counted(accepted.count, "event")}${accepted.tier ? `, as ${accepted.tier}` : ""}`,
      );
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
