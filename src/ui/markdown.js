// The Markdown blocks that models write. HTML is not among them, and stays text.

import { h } from "./dom.js";
import { Inline } from "./inline.js";

/** @import { Cite, Mark } from "./inline.js" */

/**
 * @typedef {{text: string, at: number}} Line
 * @typedef {(first: Line, rest: Lines, inline: Inline) => HTMLElement} Block
 */

const FENCE = /^\s*(```|~~~)/;
const HEADING = /^#{1,6} +/;
const RULE = /^(-{3,}|\*{3,})\s*$/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)]) +/;
const QUOTE = /^> ?/;
const ROW = /^ *\|/;
const DIVIDER = /^[ |:]*-[ |:-]*$/;

/** @type {[RegExp, Block][]} */
const BLOCKS = [
  [FENCE, codeBlock],
  [HEADING, (first, _, inline) => h("h4", {}, after(HEADING, first, inline))],
  [RULE, () => h("hr")],
  [ITEM, list],
  [QUOTE, quote],
  [ROW, grid],
];

/**
 * Renders any prefix of an answer, so it serves while the answer streams.
 * @param {string} source
 * @param {Mark[]} marks
 * @param {Cite} cite
 */
export function renderMarkdown(source, marks, cite) {
  const inline = new Inline(marks, cite);
  const lines = new Lines(source);
  const blocks = [];
  for (let line = lines.take(); line; line = lines.take()) {
    if (line.text.trim()) blocks.push((blockOf(line.text) ?? paragraph)(line, lines, inline));
  }
  const lastMarks = inline.plain("", source.length);
  return lastMarks.length ? [...blocks, h("p", {}, lastMarks)] : blocks;
}

class Lines {
  /** @type {Line[]} */
  #stack;

  /** @param {string} source */
  constructor(source) {
    this.#stack = [...source.matchAll(/^.*$/gm)].map((match) => ({ text: match[0], at: match.index })).toReversed();
  }

  take() {
    return this.#stack.pop();
  }

  /** @param {(text: string) => unknown} belongs */
  takeIf(belongs) {
    const next = this.#stack.at(-1);
    return next && belongs(next.text) ? this.take() : undefined;
  }

  /** @param {(text: string) => unknown} belongs */
  takeWhile(belongs) {
    const end = this.#stack.findLastIndex((line) => !belongs(line.text));
    return this.#stack.splice(end + 1).toReversed();
  }
}

/** @param {string} text */
function blockOf(text) {
  return BLOCKS.find(([pattern]) => pattern.test(text))?.[1];
}

/**
 * @param {RegExp} prefix
 * @param {Line} line
 * @param {Inline} inline
 */
function after(prefix, { text, at }, inline) {
  const length = prefix.exec(text)?.[0].length ?? 0;
  return inline.rich(text.slice(length), at + length);
}

/**
 * @param {Line[]} lines
 * @param {(line: Line) => (Node | string)[]} render
 */
function joined(lines, render) {
  return lines.flatMap((line, index) => [index > 0 && "\n", ...render(line)]);
}

/** @type {Block} */
function paragraph(first, rest, inline) {
  const lines = [first, ...rest.takeWhile((text) => text.trim() && !blockOf(text))];
  return h("p", {}, joined(lines, (line) => after(/^\s*/, line, inline)));
}

/** @type {Block} */
function codeBlock(first, rest, inline) {
  const fence = FENCE.exec(first.text)?.[1];
  const lines = rest.takeWhile((text) => FENCE.exec(text)?.[1] !== fence);
  rest.take();
  return h("pre", {}, h("code", {}, joined(lines, ({ text, at }) => inline.plain(text, at))));
}

/** @type {Block} */
function quote(first, rest, inline) {
  const lines = [first, ...rest.takeWhile((text) => QUOTE.test(text))];
  return h("blockquote", {}, joined(lines, (line) => after(QUOTE, line, inline)));
}

/** @type {Block} */
function list(first, rest, inline) {
  const [, indent = "", number] = ITEM.exec(first.text) ?? [];
  const element = number ? h("ol", { start: number }) : h("ul");
  const isSibling = (/** @type {string} */ text) => {
    const match = ITEM.exec(text);
    return match?.[1] === indent && !match[2] === !number;
  };
  const isChild = (/** @type {string} */ text) => (ITEM.exec(text)?.[1]?.length ?? 0) > indent.length;
  for (let line = /** @type {Line | undefined} */ (first); line; line = rest.takeIf(isSibling)) {
    const item = element.appendChild(h("li", {}, after(ITEM, line, inline)));
    for (let child = rest.takeIf(isChild); child; child = rest.takeIf(isChild)) item.append(list(child, rest, inline));
  }
  return element;
}

/** @type {Block} */
function grid(first, rest, inline) {
  rest.takeIf((text) => DIVIDER.test(text));
  const lines = [first, ...rest.takeWhile((text) => ROW.test(text))];
  const rows = lines.map(({ text, at }, index) => {
    const cells = [...text.trimEnd().matchAll(/(?<=\|)(?!$)[^|]*/g)];
    return h("tr", {}, cells.map((cell) => h(index ? "td" : "th", {}, inline.rich(cell[0], at + cell.index))));
  });
  return h("div", "table", h("table", {}, h("tbody", {}, rows)));
}
