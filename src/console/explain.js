// explain.js - says what would become of an event, without publishing it.

import { h, patch } from "./dom.js";
import { makeForm } from "./form.js";
import { call } from "./platform.js";
import { sites } from "./polling.js";
import { drawSample, SAMPLE_FIELDS, sampleRequest } from "./rule-preview.js";
import { session } from "./session.js";
import { badge, card, code, facts, heading, link, table } from "./widgets.js";

/** @import {Values} from "./form.js" */
/** @import {PageContext} from "./live.js" */

/** @param {string} answer yes, no or maybe. */
const drawAnswer = (answer) =>
  badge(answer === "yes" ? "good" : answer === "no" ? "idle" : "warn", answer);

/** @param {SB.Answers["Explain"]} result */
function drawRoute({ Rule, Link, Subscription }) {
  const rules = table(
    Rule,
    (rule) => `${rule.Topic}/${rule.Name}`,
    {
      Rule: (rule) => (rule.Topic ? `${rule.Topic}/${rule.Name}` : rule.Name),
      Matches: (rule) => drawAnswer(rule.Matches),
      Effect: (rule) => rule.Effect,
      Condition: (rule) => code(rule.Condition),
    },
    "The topic has none.",
  );
  const links = table(
    Link,
    (one) => `${one.From} ${one.To}`,
    {
      From: (one) => link("nodes", one.From),
      To: (one) => link("nodes", one.To),
      Crosses: (one) => drawAnswer(one.Crosses),
      For: (one) => one.Subscription.join(", "),
    },
    "It crosses none.",
  );
  const subscriptions = table(
    Subscription,
    (one) => one.Name,
    {
      Subscription: (one) => link("subscriptions", one.Name),
      "Gets it": (one) => drawAnswer(one.Gets),
      Home: (one) => one.Home,
      Tier: (one) => one.Tier,
      Why: (one) => one.Reason,
    },
    "None covers the topic.",
  );
  return [card("Rules", rules), card("Links", links), card("Subscriptions", subscriptions)];
}

/** @param {SB.Answers["Explain"]} result */
function drawExplanation(result) {
  const verdict = facts({
    Outcome: result.Refusal ? badge("bad", "refused") : badge("good", "accepted"),
    Why: result.Refusal ?? result.AclReason,
    "Routed to": result.RoutedTo,
    "Dropped by": result.DroppedBy,
    Priority: result.Priority,
    Tier: result.Tier && `${result.Tier}: ${result.TierReason}`,
    "Copies kept": result.Copy.join(", "),
  });
  return [
    card("Verdict", [verdict, ...result.Hint.map((hint) => h("p", { class: "quiet" }, hint))]),
    !result.Refusal && drawRoute(result),
    result.Sample.length > 0 && card("Samples", result.Sample.map(drawSample)),
  ];
}

/** @param {PageContext} context */
export function explainPage({ names: [topic] }) {
  const intro =
    "See which rules, links and subscriptions an event would meet. Nothing is published.";
  const output = h("div", { class: "stack" }, card("Verdict", h("p", { class: "empty" }, intro)));
  const form = makeForm({
    verb: "Explain",
    fields: [
      { name: "Path", label: "Path", value: topic, required: true, always: true },
      { name: "Principal", label: "Published by", placeholder: session.name },
      { name: "EntersAt", label: "Enters at", options: [...sites.keys()] },
      { name: "Priority", label: "Priority", options: ["", "low", "normal", "high"] },
      ...SAMPLE_FIELDS,
    ],
    submit: async ({ Body, Type, ...values }) => {
      const samples = Body ? sampleRequest(String(Body), String(Type ?? "")) : {};
      patch(output, ...drawExplanation(await call("Explain", { ...values, ...samples })));
    },
  });
  return [heading("Explain"), h("div", { class: "beside" }, card("Event", form), output)];
}
