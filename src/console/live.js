// live.js - keeps a part of the page current by asking again. Nothing is asked while it is hidden.

import { h, patch } from "./dom.js";
import { reasonOf } from "./platform.js";

/** @import {Content} from "./dom.js" */

/**
 * What a page is given. `signal` aborts when it is left, and `names` are the rest of its address.
 * @typedef {{signal: AbortSignal, names: string[]}} PageContext
 */

const PAUSE_MAX_MS = 10_000;

const changes = new EventTarget();

/** Has everything asked again now. */
export function refresh() {
  changes.dispatchEvent(new Event("change"));
}

document.addEventListener("visibilitychange", refresh);

/**
 * Runs `step`, one at a time, with a pause between. refresh() cuts that short, and so does the
 * function that is returned.
 * @param {() => Promise<void>} step
 * @param {() => number} pauseMs
 * @param {AbortSignal} [signal]
 */
export function repeat(step, pauseMs, signal) {
  let endPause = () => {};
  const skipPause = () => endPause();

  const run = async () => {
    while (!signal?.aborted) {
      const skipped = new Promise((resolve) => {
        endPause = () => resolve(undefined);
      });
      if (!document.hidden) await step();
      await Promise.race([skipped, new Promise((resolve) => setTimeout(resolve, pauseMs()))]);
    }
  };
  changes.addEventListener("change", skipPause, { signal });
  run();
  return skipPause;
}

/**
 * An element that shows what `load` gives. When that fails it says so, and dims what it last had.
 * @template Data
 * @param {AbortSignal} signal
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => Content} draw
 */
export function live(signal, load, draw, pauseMs = 2000) {
  const errorLine = h("p", { class: "alert", role: "alert", hidden: true });
  const body = h("div", { class: "stack" }, h("p", { class: "quiet" }, "Loading…"));
  /** @type {Data | undefined} */
  let last;
  let tookMs = 0;

  const redraw = () => patch(body, last === undefined ? null : draw(last));
  const step = async () => {
    const start = performance.now();
    try {
      last = await load();
      tookMs = performance.now() - start;
      errorLine.hidden = true;
    } catch (error) {
      patch(errorLine, reasonOf(error));
      errorLine.hidden = false;
    }
    body.classList.toggle("outdated", !errorLine.hidden);
    redraw();
  };
  // What is costly to get is asked for less often.
  const reload = repeat(step, () => Math.max(pauseMs, Math.min(10 * tookMs, PAUSE_MAX_MS)), signal);
  return { element: h("div", { class: "stack" }, errorLine, body), redraw, reload };
}
