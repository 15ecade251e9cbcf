// groups.js - the list of the groups of nodes, and the forms that create and change one.

import { h } from "./dom.js";
import { deleteButton, openEditor, save } from "./editor.js";
import { entityFields } from "./entity-fields.js";
import { NAME } from "./fields.js";
import { openForm } from "./form.js";
import { listing } from "./listing.js";
import { call } from "./platform.js";
import { may } from "./session.js";
import { otherSettingsField, settingFields, withSettings } from "./setting-fields.js";
import { count } from "./units.js";
import { actions, badge, button, code, done, link } from "./widgets.js";

/** @import {PageContext} from "./live.js" */

const INTRO = "Each member gets these values, unless it or an earlier group of its has another.";
const MEMBERS_SHOWN = 10;

/** @param {SB.Group} [group] */
function fieldsOf(group) {
  const settings = group?.Setting ?? [];
  return [
    ...entityFields("group", group, { settings: () => [] }),
    ...settingFields(settings, () => "not set"),
    otherSettingsField(settings),
  ];
}

function createGroup() {
  openForm("New group", {
    verb: "Create",
    intro: INTRO,
    fields: [NAME, ...fieldsOf()],
    submit: async (values) =>
      done(`Created ${values.Name}`, await call("CreateGroup", withSettings(values))),
  });
}

/** @param {SB.Group} shown */
function editGroup(shown) {
  openEditor(`Edit group ${shown.Name}`, "Group", shown, (group) => ({
    verb: "Save",
    intro: INTRO,
    fields: fieldsOf(group),
    submit: (values) => save("SetGroup", group, withSettings(values)),
  }));
}

/** @param {string[]} names */
function drawNodes(names) {
  const links = names.slice(0, MEMBERS_SHOWN).flatMap((name) => [link("nodes", name), " "]);
  return [
    ...links,
    names.length > MEMBERS_SHOWN && `and ${count(names.length - MEMBERS_SHOWN)} more`,
  ];
}

/** @param {PageContext} context */
export function groupsPage({ signal }) {
  return listing(signal, {
    title: "Groups",
    create: may("administrator") && button("New group", createGroup, "primary"),
    load: async () => (await call("ListGroups")).Group,
    columns: {
      Name: (group) => group.Name,
      Members: ({ Member, RolledBackAt }) => [
        drawNodes(Member),
        RolledBackAt.length > 0 &&
          h("p", {}, badge("bad", "rolled back"), " ", drawNodes(RolledBackAt)),
      ],
      Fallback: (group) => group.Fallback,
      Settings: (group) => group.Setting.map((setting) => h("p", {}, code(setting))),
      Actions: (group) =>
        may("administrator") &&
        actions(
          button("Edit", () => editGroup(group)),
          deleteButton("Group", group, "It must have no members, and be nothing's home."),
        ),
    },
    empty: "No groups yet. One gives its settings and its fallback to many nodes.",
  });
}
