// replay.js - a subscription's replay: the form that begins one, and its progress at each node.

import { h } from "./dom.js";
import { openForm } from "./form.js";
import { live } from "./live.js";
import { call } from "./platform.js";
import { may } from "./session.js";
import { count, moment } from "./units.js";
import { badge, button, card, done, facts, quiet, table } from "./widgets.js";

/** @param {string} state */
function replayBadge(state) {
  if (state === "complete") return badge("good", state);
  if (state === "incomplete") return badge("bad", state);
  return badge(state === "waiting" ? "warn" : "idle", state);
}

/** @param {string} name */
function beginReplay(name) {
  openForm(`Replay to ${name}`, {
    verb: "Replay",
    intro: "The stored events that match are sent again, from every node, behind live events.",
    fields: [
      {
        name: "Since",
        label: "Since",
        required: true,
        hint: "Such as 2h for two hours ago, or 2026-01-31T08:00Z.",
      },
      { name: "Until", label: "Until", placeholder: "now" },
    ],
    submit: async (values) =>
      done(`Replaying to ${name}`, await call("Replay", { Name: name, ...values })),
  });
}

/** @param {SB.Answers["GetReplay"]} replay */
function drawProgress({ State, Reason, Since, Until, Started, Left, Part }) {
  if (!Since || !Started) return h("p", {}, quiet("It has not been replayed."));
  return [
    facts({
      State: [replayBadge(State), Reason && h("p", { class: "quiet" }, Reason)],
      Since: moment(Since),
      Until: moment(Until ?? Started),
      "Left to read at the home": count(Left),
    }),
    table(
      Part,
      ({ Node }) => Node,
      {
        Node: ({ Node }) => Node,
        Progress: (part) => [
          replayBadge(part.State),
          part.Reason && h("p", { class: "quiet" }, part.Reason),
        ],
        Fetched: ({ Fetched }) => count(Fetched),
        Reached: ({ Reached }) => Reached && moment(Reached),
      },
      "",
    ),
  ];
}

/**
 * The card on a subscription's page.
 * @param {AbortSignal} signal
 * @param {string} name
 */
export function replayCard(signal, name) {
  const cancel = async () =>
    done(`Cancelled the replay to ${name}`, await call("CancelReplay", { Name: name }));

  /** @param {SB.Answers["GetReplay"]} replay */
  const draw = (replay) =>
    card(
      "Replay",
      drawProgress(replay),
      may("operator", replay.Owner) && [
        button("Replay", () => beginReplay(name)),
        ["running", "waiting", "incomplete"].includes(replay.State) &&
          button("Cancel replay", cancel),
      ],
    );
  return live(signal, () => call("GetReplay", { Name: name }), draw).element;
}
