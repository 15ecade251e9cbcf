// senders.js - the page that lists who sends events anywhere in the tree, and who has stopped.

import { h } from "./dom.js";
import { openForm } from "./form.js";
import { live } from "./live.js";
import { call } from "./platform.js";
import { may } from "./session.js";
import { age, count, counted, moment, since } from "./units.js";
import {
  actions,
  badge,
  button,
  done,
  gapAlert,
  heading,
  link,
  quiet,
  searchBox,
  stateBadge,
  table,
} from "./widgets.js";

/** @import {Content} from "./dom.js" */
/** @import {PageContext} from "./live.js" */

const STEP = 100;
const LISTED_MAX = 10000;

/** @param {SB.Sender} sender */
async function forget({ Topic, Name, Node }) {
  const { Count } = await call("ListSenders", { At: Node, Topic, Name, Limit: 1 });
  openForm(`Forget ${Name}`, {
    verb: "Forget",
    intro: `Node ${Node} and those below it stop watching ${counted(Count, "sender")} of this name on ${Topic}, until the next event.`,
    fields: [],
    submit: async () => {
      const result = await call("ForgetSenders", { At: Node, Topic, Name });
      done(`Forgot ${counted(result.Count, "sender")}`, result);
    },
  });
}

/** @param {number} [seconds] */
function skew(seconds) {
  if (seconds === undefined) return quiet("not known");
  return seconds ? `${age(Math.abs(seconds))} ${seconds > 0 ? "ahead" : "behind"}` : "none";
}

/** @type {Record<string, (sender: SB.Sender) => Content>} */
const COLUMNS = {
  Sender: ({ Name, Address }) => [Name, Name !== Address && h("p", { class: "quiet" }, Address)],
  Topic: ({ Topic }) => link("topics", Topic),
  Node: ({ Node }) => Node,
  State: ({ State }) => (State === "unwatched" ? badge("idle", State) : stateBadge(State)),
  "Last heard": ({ LastHeard }) =>
    h("span", { title: moment(LastHeard) }, `${since(LastHeard)} ago`),
  Events: ({ Events }) => count(Events),
  "Per hour": ({ EventsPerHour }) => count(EventsPerHour),
  "Clock skew": ({ SkewSeconds }) => skew(SkewSeconds),
  Actions: (sender) => may("operator") && actions(button("Forget", () => forget(sender))),
};

/** @param {PageContext} context */
export function sendersPage({ signal }) {
  let limit = STEP;
  const reload = () => {
    view.reload();
  };
  const search = searchBox("Filter by name or address", reload);
  const onlySilent = h("input", { type: "checkbox", onchange: reload });
  const showMore = () => {
    limit = Math.min(2 * limit, LISTED_MAX);
    reload();
  };

  const load = () =>
    call("ListSenders", {
      Containing: search.value.trim(),
      OnlySilent: onlySilent.checked,
      Limit: limit,
    });
  /** @type {(result: SB.Answers["ListSenders"]) => Content} */
  const draw = ({ Sender: senders, Count: total, Unanswered: unanswered }) => [
    gapAlert(unanswered.map(({ Node, Reason }) => `Node ${Node} is left out: ${Reason}.`)),
    h(
      "div",
      { class: "card" },
      table(
        senders,
        ({ Node, Topic, Name }) => `${Node} ${Topic} ${Name}`,
        COLUMNS,
        search.value || onlySilent.checked
          ? "No sender is chosen."
          : "No senders yet. One appears with its first event.",
      ),
      total > senders.length &&
        actions(
          quiet(`${count(senders.length)} of ${count(total)}`),
          limit < LISTED_MAX && button("Show more", showMore),
        ),
    ),
  ];
  const view = live(signal, load, draw, 5000);
  return [
    heading("Senders", search, h("label", { class: "inline" }, onlySilent, "Only silent")),
    view.element,
  ];
}
