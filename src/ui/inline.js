// Markdown within a line, with marks put in at given places of the source.

import { h } from "./dom.js";
import { isWebAddress, webLink } from "./widgets.js";

/**
 * @typedef {{at: number, node: Node}} Mark
 * @typedef {(n: number) => Node | undefined} Cite Gives nothing for a number that is no passage's.
 */

// Every span is bounded, so that an opener with no closer costs little.
const SYNTAX = new RegExp(
  [
    /`(?<code>[^`\n]{1,500})`/,
    /\*\*(?<strong>[^\s*][^\n]{0,500}?)\*\*/,
    /(?<![\w*])\*(?<em>[^\s*][^*\n]{0,500})(?<!\s)\*/,
    /!?\[(?<label>[^[\]\n]{1,300})\]\((?<address>[^\s()]{1,2000})\)/,
    /\[(?<numbers>\d{1,2}(?:, ?\d{1,2}){0,20})\]/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

/** Is given the pieces of one source in order. */
export class Inline {
  #marks;
  #cite;

  /**
   * @param {Mark[]} marks In the order of their places.
   * @param {Cite} cite
   */
  constructor(marks, cite) {
    this.#marks = [...marks];
    this.#cite = cite;
  }

  /**
   * @param {string} text
   * @param {number} at Where `text` starts in the source.
   * @returns {(Node | string)[]}
   */
  rich(text, at) {
    const nodes = [];
    let done = 0;
    for (const match of text.matchAll(SYNTAX)) {
      nodes.push(...this.plain(text.slice(done, match.index), at + done), ...this.#span(match, at + match.index));
      done = match.index + match[0].length;
    }
    return [...nodes, ...this.plain(text.slice(done), at + done)];
  }

  /**
   * A mark whose place was inside syntax comes out before the next text.
   * @param {string} text
   * @param {number} at
   * @returns {(Node | string)[]}
   */
  plain(text, at) {
    const nodes = [];
    let done = 0;
    for (let mark = this.#marks[0]; mark && mark.at <= at + text.length; mark = this.#marks[0]) {
      const place = Math.max(done, mark.at - at);
      nodes.push(text.slice(done, place), mark.node);
      done = place;
      this.#marks.shift();
    }
    return [...nodes, text.slice(done)].filter(Boolean);
  }

  /**
   * @param {RegExpMatchArray} match
   * @param {number} at
   */
  #span(match, at) {
    const { code, strong, em, label, address, numbers } = match.groups ?? {};
    if (code) return [h("code", {}, this.plain(code, at + 1))];
    if (strong) return [h("strong", {}, this.rich(strong, at + 2))];
    if (em) return [h("em", {}, this.rich(em, at + 1))];
    // An image becomes a link too: loading it would tell its host what the model wrote.
    if (label && address && isWebAddress(address)) return [webLink(address, withoutEntities(label))];
    const citations = numbers?.split(",").map((n) => this.#cite(Number(n)));
    return citations?.every((node) => node !== undefined) ? citations : this.plain(match[0], at);
  }
}

/**
 * The proxy's list of sources escapes punctuation in titles this way.
 * @param {string} label
 */
function withoutEntities(label) {
  return label.replace(/&#(\d{2,3});/g, (_, code) => String.fromCharCode(Number(code)));
}
