// Keeps a view fresh for as long as it is shown.

import { ApiError } from "./api.js";

const INTERVAL_MS = 5000;

/**
 * Runs `refresh` now and then again after each pause, one run at a time, and not while the tab is hidden.
 * @param {AbortSignal} signal Ends the polling.
 * @param {() => Promise<number | void>} refresh May give the next pause in milliseconds.
 * @param {(error: unknown) => void} fail
 * @returns {() => void} Skips the current pause.
 */
export function poll(signal, refresh, fail) {
  let wake = () => {};
  let due = false;
  const hurry = () => {
    due = true;
    wake();
  };
  document.addEventListener("visibilitychange", () => document.hidden || hurry(), { signal });

  void (async () => {
    while (!signal.aborted) {
      due = false;
      const pause = await refresh().catch((error) => {
        if (!signal.aborted) fail(error);
        return Math.max(INTERVAL_MS, error instanceof ApiError ? error.waitMs : 0);
      });
      if (due) continue;
      await new Promise((resolve) => {
        wake = () => resolve(null);
        setTimeout(() => document.hidden || resolve(null), pause ?? INTERVAL_MS);
      });
    }
  })();
  return hurry;
}
