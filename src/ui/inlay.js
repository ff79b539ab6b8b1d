// Puts elements into rendered text, at given places of its Markdown source.

import { h } from "./dom.js";

/**
 * @typedef {object} Mark
 * @property {number} start
 * @property {number} end Its node stands in place of the source up to here.
 * @property {Node} node
 * @property {boolean} [trails] Between two texts, it goes at the end of the first.
 *
 * @typedef {{start: number, end: number, kind: string}} Stretch Text to wrap in a span of a class.
 */

/** Punctuation that means nothing in Markdown, as a marker's brackets and a formula's signs are to emphasis. */
const FILLER = "\u2e30";
const ENTITY = /&#?\w{1,32};/y;

/**
 * The source with what the marks replace hidden from the parser, at the same length.
 * @param {string} source
 * @param {Mark[]} marks In order.
 */
export function masked(source, marks) {
  let result = "";
  for (const { start, end } of marks) {
    if (end > start && start >= result.length)
      result += source.slice(result.length, start) + FILLER.repeat(end - start);
  }
  return result + source.slice(result.length);
}

/** Is given the texts of one source in order. */
export class Inlay {
  #source;
  #marks;
  #stretches;
  #starts;
  #replacedUntil = 0;

  /**
   * @param {string} source As it was parsed.
   * @param {Mark[]} marks In order.
   * @param {Stretch[]} stretches In order, and apart.
   * @param {number[]} starts Where each of its texts starts.
   */
  constructor(source, marks, stretches, starts) {
    this.#source = source;
    this.#marks = marks.toReversed();
    this.#stretches = stretches.toReversed();
    this.#starts = starts.toReversed();
  }

  /**
   * @param {string} value What the source from `start` to `end` reads as, without its escapes and indents.
   * @param {number} start
   * @param {number} end
   */
  text(value, start, end) {
    /** @type {(Node | string)[]} */
    const nodes = [];
    let [run, kind] = ["", ""];
    const close = () => {
      if (run) nodes.push(kind ? h("span", kind, run) : run);
      run = "";
    };
    for (const [character, at] of places(value, this.#source.slice(start, end), start)) {
      const due = this.#take((mark) => mark.start <= at);
      const next = this.#kindAt(at);
      if (due.length > 0 || next !== kind) close();
      nodes.push(...due);
      kind = next;
      if (at >= this.#replacedUntil) run += character;
    }
    close();
    while ((this.#starts.at(-1) ?? Infinity) < end) this.#starts.pop();
    const following = this.#starts.at(-1) ?? Infinity;
    const isOurs = (/** @type {Mark} */ mark) => mark.trails || mark.start <= end || following === Infinity;
    return [...nodes, ...this.#take((mark) => mark.start <= following && mark.start === mark.end && isOurs(mark))];
  }

  /** The marks that no text has taken. */
  rest() {
    return this.#take(() => true);
  }

  /** @param {(mark: Mark) => boolean} isDue */
  #take(isDue) {
    const nodes = [];
    for (let mark = this.#marks.at(-1); mark && isDue(mark); mark = this.#marks.at(-1)) {
      nodes.push(mark.node);
      if (mark.end > mark.start) this.#replacedUntil = Math.max(this.#replacedUntil, mark.end);
      this.#marks.pop();
    }
    return nodes;
  }

  /** @param {number} at */
  #kindAt(at) {
    while ((this.#stretches.at(-1)?.end ?? Infinity) <= at) this.#stretches.pop();
    const stretch = this.#stretches.at(-1);
    return stretch && stretch.start <= at ? stretch.kind : "";
  }
}

/**
 * Each character of `value`, with the place of the one that it was written as.
 * @param {string} value
 * @param {string} written
 * @param {number} start
 * @returns {Generator<[string, number]>}
 */
function* places(value, written, start) {
  let [read, at] = [0, 0];
  for (const character of value) {
    ENTITY.lastIndex = at;
    const entity = ENTITY.exec(written)?.[0];
    const isDecoded = entity && !value.startsWith(entity, read);
    const found = isDecoded ? at : written.indexOf(character, at);
    yield [character, start + Math.max(found, at)];
    if (found >= 0) at = found + (isDecoded ? entity : character).length;
    read += character.length;
  }
}
