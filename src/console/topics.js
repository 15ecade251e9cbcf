// topics.js - the list of topics, and the page of each.

import { openResult } from "./dialog.js";
import { h } from "./dom.js";
import { entityFacts } from "./entity-fields.js";
import { historyCard } from "./history.js";
import { listing } from "./listing.js";
import { live } from "./live.js";
import { call } from "./platform.js";
import { sites } from "./polling.js";
import { drawRuleCounts } from "./rule-preview.js";
import { isLocal, may, session } from "./session.js";
import { drawFlow, record } from "./topic-flow.js";
import { createTopic, deleteRule, deleteTopic, editRule, editTopic } from "./topic-forms.js";
import { drawStorage } from "./topic-storage.js";
import { count, SIZE_OFF, size } from "./units.js";
import {
  aclOf,
  actions,
  address,
  button,
  card,
  chooser,
  code,
  countersNote,
  facts,
  heading,
  link,
  quiet,
  table,
} from "./widgets.js";

/** @import {PageContext} from "./live.js" */
/** @import {Sample} from "./topic-flow.js" */

/** @param {SB.Topic} topic */
function topicActions(topic) {
  return (
    may("administrator") &&
    actions(
      button("Edit", () => editTopic(topic.Name)),
      button("Delete", () => deleteTopic(topic), "danger"),
    )
  );
}

/** @param {SB.Rule} rule */
function drawEffects(rule) {
  const effects = [
    rule.Parse && `parse ${rule.Parse}`,
    ...(rule.Mask?.Entry ?? []).map((mask) => `${rule.Hash ? "hash" : "mask"} ${mask}`),
    ...(rule.Set?.Entry ?? []).map((assignment) => `set ${assignment}`),
    rule.Route && `route to ${rule.Route}`,
    rule.Throttle && `throttle ${rule.Throttle}${rule.By ? ` by ${rule.By}` : ""}`,
    rule.MarkRepeats && "mark repeats",
    rule.Drop && "drop",
    rule.Priority && `priority ${rule.Priority}`,
    ...rule.Keep.Tier.map((tier) => `keep ${tier}`),
  ];
  return effects.map((effect) => effect && h("div", {}, code(effect)));
}

/**
 * A rule runs where an event enters, so its counters add up over the nodes.
 * @param {SB.Topic} topic
 */
async function drawTreeCounts({ Name, Rule }) {
  const totals = Rule.map((rule) => ({
    Topic: Name,
    Name: rule.Name,
    Matches: 0,
    Failures: 0,
    BytesSaved: 0,
  }));
  const silent = [];
  for (const site of sites.values()) {
    const at = { At: site.parent && site.name };
    const status = site.status && (await call("GetStatus", at).catch(() => undefined));
    if (!status) silent.push(site.name);
    for (const rule of status?.Topic.find((topic) => topic.Name === Name)?.Rule ?? []) {
      const total = totals.find((one) => one.Name === rule.Name);
      if (!total) continue;
      total.Matches += rule.Matches;
      total.Failures += rule.Failures;
      total.BytesSaved += rule.BytesSaved;
    }
  }
  return [
    drawRuleCounts(totals, Name),
    silent.length > 0 && h("p", {}, `No answer from ${silent.join(", ")}.`),
  ];
}

/** @param {SB.Topic} topic */
function drawRules(topic) {
  /** @param {SB.Rule} rule */
  const countsOf = (rule) => topic.Status?.Rule.find((one) => one.Name === rule.Name);
  const rules = table(
    topic.Rule,
    (rule) => rule.Name,
    {
      Rule: (rule) => rule.Name,
      Condition: (rule) =>
        rule.Where || rule.XPath
          ? [rule.Where, rule.XPath].map((part) => part && h("div", {}, code(part)))
          : quiet("every event"),
      Effect: drawEffects,
      Matched: (rule) => count(countsOf(rule)?.Matches ?? 0),
      Failed: (rule) => count(countsOf(rule)?.Failures ?? 0),
      Saved: (rule) => size(countsOf(rule)?.BytesSaved ?? 0),
      Actions: ({ Name }) =>
        may("administrator") &&
        actions(
          button("Edit", () => editRule(topic.Name, Name)),
          button("Delete", () => deleteRule(topic, Name), "danger"),
        ),
    },
    "None. A rule picks events by their content, to parse, mask, route, thin or prioritise them.",
  );
  return card(
    "Rules",
    [rules, topic.Rule.length > 0 && countersNote()],
    topic.Rule.length > 0 &&
      sites.size > 1 &&
      button("Count at all nodes", () =>
        openResult(`Rules of ${topic.Name} at all nodes`, () => drawTreeCounts(topic)),
      ),
    may("administrator") && button("New rule", () => editRule(topic.Name)),
  );
}

/** @param {SB.Topic} topic */
function drawSettings(topic) {
  const status = topic.Status;
  const all = facts({
    ...entityFacts("topic", topic),
    "Named by":
      topic.Subscription.length > 0 &&
      topic.Subscription.map((name) => [link("subscriptions", name), " "]),
    Quota:
      topic.QuotaBytes === SIZE_OFF
        ? `off; ${size(status?.UsedBytes ?? 0)} used`
        : `${size(status?.UsedBytes ?? 0)} of ${size(topic.QuotaBytes)}`,
    Schema: topic.SchemaBytes > 0 && `XML Schema, ${size(topic.SchemaBytes)}`,
    Accepted: status && count(status.Accepted),
    Unmatched: status && count(status.Unmatched),
    Refused: status && count(status.Refused),
    Dropped: status?.Dropped && count(status.Dropped),
    Throttled: status?.Throttled && count(status.Throttled),
    Routed: status?.Routed && count(status.Routed),
    Summaries: status?.Summaries && count(status.Summaries),
    Stamp: topic.Stamp.Counter,
  });
  return card("Settings and counts", [all, countersNote()], topicActions(topic));
}

/**
 * @param {AbortSignal} signal
 * @param {string} name
 * @param {string} node
 */
function topicPage(signal, name, node) {
  /** @type {Sample[]} */
  const samples = [];
  const load = async () => {
    const [{ Topic: topic }, status] = await Promise.all([
      call("GetTopic", { Name: name, At: node }),
      call("GetSummary", { At: node }),
    ]);
    record(samples, { topic, meters: status.Meter });
    return topic;
  };
  const nodes = isLocal() ? [node] : [...sites.keys()];
  return [
    heading(
      `Topic ${name}`,
      chooser("At", nodes, node, (other) => location.assign(address("topics", name, other))),
      h("a", { class: "button", href: address("events", name) }, "Tail and publish"),
    ),
    live(
      signal,
      load,
      (topic) => [
        ...drawFlow(samples),
        drawSettings(topic),
        drawRules(topic),
        drawStorage(topic, node),
      ],
      1000,
    ).element,
    historyCard(signal, "The last day", () => ({ At: node, Topic: name })),
  ];
}

/** @param {PageContext} context */
export function topicsPage({ signal, names: [name, node = session.node] }) {
  if (name) return topicPage(signal, name, node);
  return listing(signal, {
    title: "Topics",
    create: may("administrator") && button("New topic", createTopic, "primary"),
    load: async () => (await call("ListTopics")).Topic,
    columns: {
      Name: (topic) => link("topics", topic.Name),
      Tier: (topic) => topic.Tier,
      Publishers: (topic) => aclOf(topic.Publishers),
      Subscribers: (topic) => aclOf(topic.Subscribers),
      Quota: (topic) => (topic.QuotaBytes === SIZE_OFF ? "off" : size(topic.QuotaBytes)),
      Rules: (topic) => topic.Rule.length,
      Actions: topicActions,
    },
    empty: "No topics yet. Events are published to a topic, so begin with one.",
  });
}
