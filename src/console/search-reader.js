// search-reader.js - reads the answers of a search, for the pages that run one.

import { call } from "./platform.js";

export const TIME_HINT = "2h for two hours ago, or 2026-01-31T08:00Z.";

/**
 * Gives each response of a search that has been started, and ends it if the reader stops early.
 * @param {string} id
 * @param {AbortSignal} signal
 */
export async function* responses(id, signal) {
  let isDone = false;
  try {
    while (!isDone) {
      const read = await call("ReadSearch", { Search: id, CloudEvents: true }, signal);
      isDone = read.Done;
      yield read;
    }
  } finally {
    if (!isDone) call("EndSearch", { Search: id }).catch(() => {}); // Unread, it ends by itself.
  }
}

/** @param {SB.SearchGap} gap */
export function describeGap({ Name, Kind, Reason }) {
  const what = Kind === "not-retained" ? "may have removed matches" : "did not answer in full";
  return `Node ${Name} ${what}: ${Reason}`;
}
