// An answer's text, with its searches where they happened and its citations.

import { h } from "./dom.js";
import { renderMarkdown } from "./markdown.js";
import { citationButton, sourceList } from "./passage.js";
import { spliceMark } from "./splice.js";

/** @import { Citation, Splice } from "./types.js" */

/**
 * @typedef {object} Prose
 * @property {string} text
 * @property {Splice[]} splices
 * @property {Citation[]} citations Empty until the answer has ended.
 * @property {string[]} outside The knowledge bases whose documents the proxy does not store.
 */

/** @param {Prose} prose */
export function renderProse(prose) {
  const { text, splices, citations } = prose;
  const titles = new Map(splices.flatMap(({ passages }) => passages));
  for (const { n, title } of citations) titles.set(n, title);
  const cite = (/** @type {number} */ n) => {
    const title = titles.get(n);
    return title === undefined ? undefined : citationButton(prose, n, title);
  };
  const isUpfront = (/** @type {Splice} */ { trigger }) => trigger === "upfront";
  const upfront = splices.filter(isUpfront).map((splice) => spliceMark(prose, splice));
  const marks = splices.filter((splice) => !isUpfront(splice)).map((splice) => {
    return { at: splice.at, node: spliceMark(prose, splice) };
  });
  // The searches of a refined answer's drafts each count from the start.
  marks.sort((a, b) => a.at - b.at);
  return [
    upfront.length > 0 && h("div", { class: "upfront", "data-key": "upfront" }, upfront),
    h("div", { class: "prose", dir: "auto", "data-key": "text" }, renderMarkdown(text, marks, cite)),
    citations.length > 0 && sourceList(prose),
  ];
}
