// A turn's legs, searches and silences on one time axis.

import { h } from "./dom.js";
import { duration } from "./format.js";

/** @import { Turn } from "./types.js" */

/**
 * @typedef {{kind: "waiting" | "writing" | "search" | "silence", from: number, to: number}} Bar
 * @typedef {{label: string, trigger?: string, from: number, to: number, bars: Bar[]}} Lane
 */

const KINDS = {
  waiting: "Waiting for the first token",
  writing: "Writing",
  search: "Search",
  silence: "Silence between two legs' tokens",
};

/** @param {Turn} turn */
export function renderTimeline(turn) {
  const all = lanes(turn).toSorted((a, b) => a.from - b.from);
  const end = Math.max(turn.ms, 1, ...all.map(({ to }) => to));
  const step = tickStep(end);
  const ticks = Array.from({ length: Math.floor((end * 0.92) / step) + 1 }, (_, index) => {
    return h("span", { "--from": (index * step) / end }, index ? duration(index * step) : "0");
  });
  const rows = all.map(({ label, trigger, from, to, bars }) => {
    const shapes = bars.map((bar) => {
      const title = `${KINDS[bar.kind]}: ${duration(bar.from)} to ${duration(bar.to)}`;
      return h("span", { class: `span ${bar.kind}`, title, "--from": bar.from / end, "--to": bar.to / end });
    });
    const track = h("span", { class: "lane", role: "img", "aria-label": `from ${duration(from)}` }, shapes);
    const took = h("span", "took", duration(to - from));
    return h("li", {}, h("span", "clipped", label, trigger && h("span", "optional", `: ${trigger}`)), track, took);
  });
  const legend = Object.entries(KINDS).map(([kind, label]) => h("li", {}, h("span", `swatch ${kind}`), label));
  return h(
    "div",
    { class: "card timeline", "--step": step / end },
    h("div", { class: "axis", "aria-hidden": "true" }, h("span", "lane", ticks)),
    h("ol", {}, rows),
    h("ul", { class: "legend", "aria-label": "Legend" }, legend),
  );
}

/**
 * @param {Turn} turn
 * @returns {Lane[]}
 */
function lanes({ legs, searches, ms }) {
  /** @type {Lane[]} */
  const found = searches.map(({ trigger, at_ms: to, ms: took }, index) => {
    const from = Math.max(0, to - took);
    return { label: `Search ${index + 1}`, trigger, from, to, bars: [{ kind: "search", from, to }] };
  });
  /** @type {number | null} */
  let silentSince = null;
  for (const [index, { started_ms: from, first_token_ms: first, last_token_ms: last }] of legs.entries()) {
    const to = last ?? legs[index + 1]?.started_ms ?? ms;
    /** @type {Bar[]} */
    const bars = [{ kind: "waiting", from, to: first ?? to }];
    if (first !== null) bars.push({ kind: "writing", from: first, to });
    if (first !== null && silentSince !== null) {
      const silence = { from: silentSince, to: first };
      found.push({ label: "Silence", ...silence, bars: [{ kind: "silence", ...silence }] });
    }
    found.push({ label: `Leg ${index + 1}`, from, to, bars });
    silentSince = last ?? silentSince;
  }
  return found;
}

/**
 * The round number that cuts `end` into at most five parts.
 * @param {number} end
 */
function tickStep(end) {
  const power = 10 ** Math.floor(Math.log10(end / 5));
  return power * ([1, 2, 5].find((factor) => power * factor * 5 >= end) ?? 10);
}
