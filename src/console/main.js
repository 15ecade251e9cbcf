// main.js - signs in, and then shows the console.

import { loadContract } from "./contract.js";
import { loadDescriptions } from "./descriptions.js";
import { h } from "./dom.js";
import { makeForm } from "./form.js";
import { Fault, reasonOf } from "./platform.js";
import { startPolling } from "./polling.js";
import {
  endSession,
  may,
  signIn,
  signOut,
  storedToken,
  takeSignOutReason,
  watchSession,
} from "./session.js";
import { brand, showShell } from "./shell.js";
import { beginSignOn, finishSignOn, isSignOnOffered } from "./sign-on.js";
import { applyTheme } from "./theme.js";
import { actions, button } from "./widgets.js";

const RETRY_PAUSE_MS = 2000;

const app = document.getElementById("app") ?? document.body;

/** @param {string} token */
async function startSession(token) {
  await Promise.all([loadContract(), loadDescriptions()]);
  await signIn(token);
  if (may("viewer")) await startPolling();
  showShell(app);
  watchSession();
}

/** @param {import("./dom.js").Content[]} content */
function showCard(...content) {
  app.replaceChildren(h("main", { class: "card sign-in" }, h("h1", {}, brand()), ...content));
}

/** @param {string} alert Why it must be asked for again; or empty. */
async function askForToken(alert) {
  const hint =
    "The administrator's is in the file admin.token, in the node's data folder. You stay signed in until this tab is closed.";
  const form = makeForm({
    verb: "Sign in",
    fields: [{ name: "Token", label: "Token", kind: "password", required: true, hint }],
    submit: ({ Token }) =>
      startSession(String(Token)).catch((error) =>
        Promise.reject(new Fault(reasonOf(error), "Token")),
      ),
  });
  showCard(alert && h("p", { class: "alert" }, alert), form);
  form.querySelector("input")?.focus();
  if (await isSignOnOffered())
    form.before(h("p", {}, button("Sign in with single sign-on", beginSignOn, "primary")));
}

/**
 * Goes on with the token that the tab has kept. Only the node's refusal of it signs out.
 * @param {string} token
 */
async function resumeSession(token) {
  const alert = h("p", { class: "alert", role: "alert" });
  for (;;) {
    try {
      return await startSession(token);
    } catch (error) {
      if (error instanceof Fault && error.status === 401) return signOut(error.message);
      alert.textContent = `Still signed in, and trying again: ${reasonOf(error)}`;
    }
    if (!alert.isConnected) showCard(alert, actions(button("Sign out", endSession)));
    await new Promise((resolve) => setTimeout(resolve, RETRY_PAUSE_MS));
  }
}

async function start() {
  const [given, kept] = [await finishSignOn(), storedToken()];
  if (given) return startSession(given);
  if (kept) return resumeSession(kept);
  const reason = takeSignOutReason();
  return askForToken(reason ? `Signed out: ${reason}` : "");
}

applyTheme();
start().catch((error) => askForToken(`Not signed in: ${reasonOf(error)}`));
