// sign-on.js - single sign-on: sends the tab to the provider, and gets a token when it comes back.
//
// The root does the checking. The tab only keeps the sealed flow, so that an answer which another
// tab or another person asked for is of no use here.

import { signOnStep } from "./platform.js";

const KEY = "signalbox-sign-on";

export async function isSignOnOffered() {
  try {
    return Boolean((await signOnStep("offer")).offered);
  } catch {
    return false; // The root is away, or is of a release without single sign-on.
  }
}

export async function beginSignOn() {
  const { url, flow } = await signOnStep("begin", {
    redirect: location.origin + location.pathname,
  });
  sessionStorage.setItem(KEY, JSON.stringify({ flow, page: location.hash }));
  location.assign(String(url));
}

/** Gives the session's token; or null, unless the provider has just sent this tab back. */
export async function finishSignOn() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("state")) return null;
  const { flow, page = "" } = JSON.parse(sessionStorage.getItem(KEY) ?? "{}");
  sessionStorage.removeItem(KEY);
  history.replaceState(null, "", location.pathname + page);
  if (!flow) throw new Error("this tab did not begin that sign-on; sign on again");
  if (!answer.has("code"))
    throw new Error(`the provider said: ${answer.get("error_description") ?? answer.get("error")}`);
  const request = { flow, state: answer.get("state"), code: answer.get("code") };
  return String((await signOnStep("finish", request)).token);
}
