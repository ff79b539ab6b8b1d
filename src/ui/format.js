// Numbers and times in words.

/**
 * @param {number} n
 * @param {string} one
 * @param {string} many
 */
export function count(n, one, many = `${one}s`) {
  return `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 10) return `${Number(ms.toFixed(1))} ms`;
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  return `${Number((ms / 1000).toFixed(ms < 10_000 ? 2 : 1))} s`;
}

/** @param {number} share From 0 to 1. */
export function percent(share) {
  return `${Math.round(share * 100)}%`;
}

/** @param {number} seconds Since 1970. */
export function moment(seconds) {
  const date = new Date(seconds * 1000);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString();
}

/** @param {unknown} error */
export function reason(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {(string | false | null | undefined)[]} facts */
export function dotted(...facts) {
  return facts.filter(Boolean).join(" · ");
}
