// Finds the formulas in an answer, and draws them as MathML.

import { h } from "./dom.js";
import temml from "./vendor/temml.js";

/** @import { Mark } from "./inlay.js" */

// Single dollars follow Pandoc's rule, by which "$5 and $10" are prices. Each span is bounded, since most never close.
const FORMULA = new RegExp(
  [
    /\$\$(?<dollars>[^$]{1,4000})\$\$/,
    /\\\[(?<brackets>[^]{1,4000}?)\\\]/,
    /\\\((?<parentheses>[^\n]{1,1000}?)\\\)/,
    /(?<![\\\w$])\$(?![\s$])(?<dollar>[^$\n]{1,1000})(?<![\s\\])\$(?![\w$])/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);
/** In ems and points, for what a formula can make as large as it likes. */
const MAX_SIZE = [10, 100];

/** @param {string} source */
export function mayHaveFormulas(source) {
  return source.search(FORMULA) >= 0;
}

/**
 * @param {string} source With its code and markers masked.
 * @param {string} original
 * @returns {Mark[]}
 */
export function formulas(source, original) {
  return [...source.matchAll(FORMULA)].flatMap(({ 0: whole, index: start, groups = {} }) => {
    const end = start + whole.length;
    const tex = groups.dollars ?? groups.brackets ?? groups.parentheses ?? groups.dollar ?? "";
    const isPlainText = /^[\p{L}\p{N} ,.'-]*$/u.test(tex);
    // Markdown escapes its own brackets that way too, and prose may stand between two prices.
    const isProse = groups.brackets ? isPlainText : groups.dollar && /^\d[^\\^_=]*\p{L}{3}/u.test(tex);
    if (isProse || whole !== original.slice(start, end)) return [];
    return [{ start, end, node: draw(tex, whole, Boolean(groups.dollars ?? groups.brackets)) }];
  });
}

/**
 * What cannot be drawn is shown as it was written.
 * @param {string} tex
 * @param {string} written
 * @param {boolean} displayMode
 */
function draw(tex, written, displayMode) {
  const element = h("span", { class: displayMode ? "formula display" : "formula", title: written });
  try {
    // A model that writes "50%" means no comment, which would hide the rest.
    temml.render(tex.replace(/(?<!\\)%/g, "\\%"), element, { displayMode, throwOnError: true, maxSize: MAX_SIZE });
    return element;
  } catch {
    return h("code", {}, written);
  }
}
