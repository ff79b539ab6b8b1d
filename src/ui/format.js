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

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1024) return count(bytes, "byte");
  const [divisor, unit] = bytes < 2 ** 20 ? [1024, "KiB"] : [2 ** 20, "MiB"];
  return `${Number((bytes / divisor).toFixed(1))} ${unit}`;
}

/** @param {number} seconds */
export function ago(seconds) {
  if (seconds < 120) return `${seconds} s ago`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min ago` : `${Math.floor(seconds / 3600)} h ago`;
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
