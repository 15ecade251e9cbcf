// shell.js - the frame around the pages: the menu, routing by address, and keyboard shortcuts.

import { auditPage } from "./audit.js";
import { configurationPage } from "./configuration.js";
import { deadLettersPage } from "./dead-letters.js";
import { diagnose } from "./diagnosis.js";
import { closeIdleDialogs } from "./dialog.js";
import { h, patch } from "./dom.js";
import { eventsPage } from "./events.js";
import { explainPage } from "./explain.js";
import { groupsPage } from "./groups.js";
import { joinTokensPage } from "./join-tokens.js";
import { listenersPage } from "./listeners.js";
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

/** @typedef {{path: string, label: string, role: Role, draw: (pageLifetime: PageContext) => HTMLElement[]}} Page */

/** By the menu's sections. @type {Record<string, Page[]>} */
const PAGES = {
  Health: [
    { path: "overview", label: "Overview", role: "viewer", draw: overviewPage },
    { path: "senders", label: "Senders", role: "viewer", draw: sendersPage },
    { path: "dead-letters", label: "Dead letters", role: "plain", draw: deadLettersPage },
  ],
  Routing: [
    { path: "topics", label: "Topics", role: "viewer", draw: topicsPage },
    { path: "subscriptions", label: "Subscriptions", role: "plain", draw: subscriptionsPage },
    { path: "sources", label: "Sources", role: "viewer", draw: sourcesPage },
    { path: "listeners", label: "Listeners", role: "viewer", draw: listenersPage },
    { path: "services", label: "Services", role: "viewer", draw: servicesPage },
  ],
  Events: [
    { path: "search", label: "Search", role: "plain", draw: searchPage },
    { path: "events", label: "Tail and publish", role: "plain", draw: eventsPage },
    { path: "explain", label: "Explain", role: "viewer", draw: explainPage },
  ],
  Tree: [
    { path: "nodes", label: "Nodes", role: "viewer", draw: nodesPage },
    { path: "groups", label: "Groups", role: "viewer", draw: groupsPage },
    { path: "jointokens", label: "Join tokens", role: "viewer", draw: joinTokensPage },
    { path: "matrix", label: "Matrix", role: "viewer", draw: matrixPage },
  ],
  Administration: [
    { path: "principals", label: "Principals", role: "viewer", draw: principalsPage },
    { path: "audit", label: "Audit trail", role: "administrator", draw: auditPage },
    {
      path: "configuration",
      label: "Configuration",
      role: "administrator",
      draw: configurationPage,
    },
  ],
};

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
  const pages = Object.values(PAGES)
    .flat()
    .filter((page) => may(page.role));
  const home = may("viewer") ? "overview" : "subscriptions";
  // On a narrow screen, the menu is folded behind a button.
  /** @param {boolean} isOpen */
  const unfold = (isOpen) => opener.setAttribute("aria-expanded", String(isOpen));
  const opener = button("Menu", () => unfold(opener.ariaExpanded !== "true"), "menu repeats");
  const menu = h("nav", { "aria-label": "Pages", onclick: () => unfold(false) });
  const main = h("main");
  let [pageLifetime, shown] = [new AbortController(), ""];

  const drawMenu = () => {
    const problems = diagnose(sites.values());
    const [worst] = problems;
    const entry = (/** @type {Page} */ { path, label }) =>
      h(
        "a",
        { href: address(path), "aria-current": path === shown && "page" },
        label,
        path === "overview" && worst && badge(worst.level, String(problems.length)),
      );
    const sections = Object.entries(PAGES).map(([title, members]) => {
      const entries = members.filter((page) => pages.includes(page)).map(entry);
      return (
        entries.length > 0 &&
        h("div", { role: "group", "aria-label": title }, h("p", {}, title), entries)
      );
    });
    patch(menu, sections);
    document.title = `${worst ? `(${problems.length}) ` : ""}${main.querySelector("h1")?.textContent} · ${session.node} · Signalbox`;
  };
  const focusPage = () => main.querySelector("h1")?.focus();
  const showPage = () => {
    const [path, ...names] = wantedParts();
    const page = pages.find((one) => one.path === (path || home));
    pageLifetime.abort();
    [pageLifetime, shown] = [new AbortController(), page?.path ?? ""];
    closeIdleDialogs();
    unfold(false);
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
      opener,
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
