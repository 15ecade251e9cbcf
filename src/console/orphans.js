// orphans.js - the entities that a node holds and the root does not know, and dropping them.

import { h } from "./dom.js";
import { openForm } from "./form.js";
import { call } from "./platform.js";
import { may } from "./session.js";
import { counted } from "./units.js";
import { button, card, done } from "./widgets.js";

/** @param {string} node */
async function dropOrphans(node) {
  const { Orphan: orphans } = await call("GetSummary", { At: node });
  openForm(`Drop the orphans of ${node}?`, {
    verb: "Drop",
    danger: true,
    intro: `This deletes ${counted(orphans.length, "orphan")} there and at the nodes below: ${orphans.join(", ")}. Their events go too, unless a new topic or subscription of the same name has taken them over.`,
    submit: async (values) => {
      const result = await call("DropOrphans", { At: node, ...values });
      done(`Dropped ${counted(result.Count, "orphan")}`, result);
    },
  });
}

/**
 * @param {string} node
 * @param {string[]} orphans Each is a kind and a name.
 */
export function drawOrphans(node, orphans) {
  const advice = "To keep their events, first create topics and subscriptions with the same names.";
  return (
    orphans.length > 0 &&
    card(
      "Orphans",
      [h("p", {}, orphans.join(", ")), h("p", { class: "quiet" }, advice)],
      may("administrator") && button("Drop orphans", () => dropOrphans(node), "danger"),
    )
  );
}
