// Small parts that several views share.

import { h } from "./dom.js";
import { reason } from "./format.js";
import { icon } from "./icons.js";

/** @import { Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */

/** @typedef {"good" | "warn" | "bad" | "idle"} Tone */

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {{symbol?: IconName, kind?: string}} look
 */
export function button(label, onclick, { symbol, kind = "" } = {}) {
  return h("button", { type: "button", class: `button ${kind}`, onclick }, symbol && icon(symbol), label);
}

/**
 * @param {IconName} symbol
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function iconButton(symbol, label, onclick) {
  const props = { type: "button", class: "button quiet square", "aria-label": label, title: label, onclick };
  return h("button", props, icon(symbol));
}

/**
 * A link only if `address` is a web address, and otherwise just the label.
 * @param {string} address
 * @param {Child[]} label
 */
export function webLink(address, ...label) {
  if (!isWebAddress(address)) return h("span", {}, ...label);
  return h("a", { href: address, title: address, target: "_blank", rel: "noopener noreferrer" }, ...label);
}

/** @param {string} address */
export function isWebAddress(address) {
  return /^https?:\/\//i.test(address) && URL.canParse(address);
}

/**
 * @param {Tone} tone
 * @param {string} label
 */
export function badge(tone, label) {
  return h("span", `badge ${tone}`, label);
}

/**
 * @param {number} share From 0 to 1.
 * @param {string} label
 */
export function meter(share, label = share.toFixed(2)) {
  return h("span", "meter", h("span", { class: "track", "--share": share }), label);
}

export function loading(label = "Loading…") {
  return h("p", { class: "loading", role: "status" }, h("span", "spinner"), label);
}

/**
 * @param {IconName} symbol
 * @param {string} title
 * @param {Child[]} explanation
 */
export function empty(symbol, title, ...explanation) {
  return h("div", "empty", h("span", "emblem", icon(symbol)), h("h2", {}, title), ...explanation);
}

/**
 * @param {Tone} tone
 * @param {Child[]} message
 */
export function notice(tone, ...message) {
  const props = { class: `notice ${tone}`, role: tone === "bad" && "alert" };
  return h("div", props, tone !== "idle" && icon("alert"), h("div", {}, ...message));
}

/**
 * @param {string} title
 * @param {unknown} error
 * @param {() => unknown} [retry]
 */
export function failure(title, error, retry) {
  const element = notice("bad", h("strong", {}, title), h("p", {}, reason(error)));
  if (retry) element.append(button("Try again", retry));
  return element;
}

/**
 * @param {string} title
 * @param {Child[]} content
 */
export function section(title, ...content) {
  return h("section", { class: "section", "aria-label": title }, h("h3", {}, title), ...content);
}

/** @param {[label: string, value: Child][]} facts */
export function tiles(facts) {
  return h(
    "dl",
    "tiles",
    facts.map(([label, value]) => h("div", "card", h("dt", {}, label), h("dd", {}, value))),
  );
}

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {string} [hint]
 * @property {string} [kind] A class for its cells, such as `number`.
 */

/**
 * Scrolls by itself where it does not fit.
 * @template Row
 * @param {string} label
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {(row: Row) => Record<string, string | false>} rowProps
 */
export function table(label, rows, columns, rowProps = () => ({})) {
  const head = columns.map(({ title, hint, kind }) => h("th", { scope: "col", class: kind, title: hint }, title));
  const cells = (/** @type {Row} */ row) => columns.map(({ cell, kind }) => h("td", { class: kind }, cell(row)));
  const body = h(
    "tbody",
    {},
    rows.map((row) => h("tr", rowProps(row), cells(row))),
  );
  return h("div", "table", h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, head)), body));
}
