// shell.js - the frame around the pages: the menu, routing by address, and keyboard shortcuts.

import { deadLettersPage } from "./dead-letters.js";
import { diagnose } from "./diagnosis.js";
import { closeIdleDialogs } from "./dialog.js";
import { h, patch } from "./dom.js";
import { eventsPage } from "./events.js";
import { groupsPage } from "./groups.js";
import { joinTokensPage } from "./join-tokens.js";
import { matrixPage } from "./matrix.js";
import { nodesPage } from "./nodes.js";
import { overviewPage } from "./overview.js";
import { onUpdate, sites } from "./polling.js";
import { principalsPage } from "./principals.js";
import { searchPage } from "./search.js";
import { sendersPage } from "./senders.js";
import { servicesPage } from "./services.js";
import { endSession, may, session } from "./session.js";
import { sourcesPage } from "./sources.js";
import { subscriptionsPage } from "./subscriptions.js";
import { themeChooser } from "./theme.js";
import { topicsPage } from "./topics.js";
import { address, badge, button, heading, quiet } from "./widgets.js";

/** @import {PageContext} from "./live.js" */
/** @import {Role} from "./session.js" */

/** @type {{path: string, label: string, role: Role, draw: (pageLifetime: PageContext) => HTMLElement[]}[]} */
const PAGES = [
  { path: "overview", label: "Overview", role: "viewer", draw: overviewPage },
  { path: "matrix", label: "Matrix", role: "viewer", draw: matrixPage },
  { path: "topics", label: "Topics", role: "viewer", draw: topicsPage },
  { path: "subscriptions", label: "Subscriptions", role: "plain", draw: subscriptionsPage },
  { path: "search", label: "Search", role: "plain", draw: searchPage },
  { path: "events", label: "Tail and publish", role: "plain", draw: eventsPage },
  { path: "dead-letters", label: "Dead letters", role: "plain", draw: deadLettersPage },
  { path: "nodes", label: "Nodes", role: "viewer", draw: nodesPage },
  { path: "groups", label: "Groups", role: "viewer", draw: groupsPage },
  { path: "jointokens", label: "Join tokens", role: "viewer", draw: joinTokensPage },
  { path: "principals", label: "Principals", role: "viewer", draw: principalsPage },
  { path: "services", label: "Services", role: "viewer", draw: servicesPage },
  { path: "sources", label: "Sources", role: "viewer", draw: sourcesPage },
  { path: "senders", label: "Senders", role: "viewer", draw: sendersPage },
];

export function brand() {
  return h(
    "div",
    { class: "brand" },
    h("img", { src: "console/icon.svg", alt: "", width: 28, height: 28 }),
    "Signalbox",
  );
}

function wantedParts() {
  try {
    return location.hash.slice(2).split("/").map(decodeURIComponent);
  } catch {
    return [location.hash];
  }
}

/** @param {KeyboardEvent} event */
function focusFilter(event) {
  const typing =
    event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  const filter = document.querySelector("input[type=search]");
  if (event.key !== "/" || typing || !(filter instanceof HTMLElement)) return;
  event.preventDefault();
  filter.focus();
}

/** @param {HTMLElement} app */
export function showShell(app) {
  const pages = PAGES.filter((page) => may(page.role));
  const [menu, main] = [h("nav", { "aria-label": "Pages" }), h("main")];
  let [pageLifetime, shown] = [new AbortController(), ""];

  const drawMenu = () => {
    const problems = diagnose(sites.values());
    const [worst] = problems;
    const entry = (/** @type {(typeof PAGES)[number]} */ { path, label }) =>
      h(
        "a",
        { href: address(path), "aria-current": path === shown && "page" },
        label,
        path === "overview" && worst && badge(worst.level, String(problems.length)),
      );
    patch(menu, pages.map(entry));
    document.title = `${worst ? `(${problems.length}) ` : ""}${main.querySelector("h1")?.textContent} · ${session.node} · Signalbox`;
  };
  const focusPage = () => main.querySelector("h1")?.focus();
  const showPage = () => {
    const [path, ...names] = wantedParts();
    const page = path ? pages.find((one) => one.path === path) : pages[0];
    pageLifetime.abort();
    [pageLifetime, shown] = [new AbortController(), page?.path ?? ""];
    closeIdleDialogs();
    main.replaceChildren(
      ...(page?.draw({ signal: pageLifetime.signal, names }) ?? [
        heading("There is no such page for your role"),
      ]),
    );
    drawMenu();
  };

  const user = h(
    "p",
    {},
    h("strong", {}, session.person || session.name),
    quiet(` at ${session.node}`),
    h("br"),
    quiet(session.role),
  );
  app.replaceChildren(
    button("Skip to the page", focusPage, "skip"),
    h(
      "aside",
      {},
      brand(),
      menu,
      h("footer", {}, user, themeChooser(), button("Sign out", endSession)),
    ),
    main,
  );
  app.className = "shell";
  window.addEventListener("hashchange", () => {
    showPage();
    focusPage();
  });
  document.addEventListener("keydown", focusFilter);
  showPage();
  onUpdate(drawMenu);
}
