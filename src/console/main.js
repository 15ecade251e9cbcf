// main.js - signs in, and then shows the console.

import { loadContract } from "./contract.js";
import { loadDescriptions } from "./descriptions.js";
import { h } from "./dom.js";
import { makeForm } from "./form.js";
import { Fault, reasonOf } from "./platform.js";
import { startPolling } from "./polling.js";
import { may, signIn, storedToken, takeSignOutReason } from "./session.js";
import { brand, showShell } from "./shell.js";
import { beginSignOn, finishSignOn, isSignOnOffered } from "./sign-on.js";
import { applyTheme } from "./theme.js";
import { button } from "./widgets.js";

const app = document.getElementById("app") ?? document.body;

/** @param {string} token */
async function startSession(token) {
  await Promise.all([loadContract(), loadDescriptions()]);
  await signIn(token);
  if (may("viewer")) await startPolling();
  showShell(app);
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
  app.replaceChildren(
    h(
      "main",
      { class: "card sign-in" },
      h("h1", {}, brand()),
      alert && h("p", { class: "alert" }, alert),
      form,
    ),
  );
  form.querySelector("input")?.focus();
  if (await isSignOnOffered())
    form.before(h("p", {}, button("Sign in with single sign-on", beginSignOn, "primary")));
}

async function start() {
  const token = (await finishSignOn()) ?? storedToken();
  if (token) return startSession(token);
  const reason = takeSignOutReason();
  return askForToken(reason ? `Signed out: ${reason}` : "");
}

applyTheme();
start().catch((error) =>
  askForToken(`${storedToken() ? "Signed out" : "Not signed in"}: ${reasonOf(error)}`),
);
