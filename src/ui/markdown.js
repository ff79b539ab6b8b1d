// Renders CommonMark with GitHub's tables, task lists and bare links, as DOM nodes. HTML stays text.

import { h } from "./dom.js";
import { Inlay, masked } from "./inlay.js";
import { formulas, mayHaveFormulas } from "./maths.js";
import * as micromark from "./vendor/micromark.js";
import { isWebAddress, webLink } from "./widgets.js";

/** @import { Mark, Stretch } from "./inlay.js" */
/** @import { MarkdownNode } from "./vendor/micromark.js" */

const SYNTAX = {
  extensions: [
    // A definition such as "[1]: Leave policy" would vanish.
    { disable: { null: ["htmlFlow", "htmlText", "definition"] } },
    micromark.gfmTable(),
    micromark.gfmStrikethrough({ singleTilde: false }),
    micromark.gfmTaskListItem(),
    micromark.gfmAutolinkLiteral(),
  ],
  mdastExtensions: [
    micromark.gfmTableFromMarkdown(),
    micromark.gfmStrikethroughFromMarkdown(),
    micromark.gfmTaskListItemFromMarkdown(),
    // Its second pass makes nodes that have no position.
    { ...micromark.gfmAutolinkLiteralFromMarkdown(), transforms: [] },
  ],
};
/** A longer answer is shown as it was written, because it is parsed again for each frame. */
const MAX_PARSED_CHARACTERS = 100_000;
const MAX_DEPTH = 64;
const TEXTS = new Set(["text", "code", "inlineCode", "image"]);
/** @type {Record<string, keyof HTMLElementTagNameMap>} */
const TAGS = { paragraph: "p", blockquote: "blockquote", delete: "s", break: "br", thematicBreak: "hr" };

/**
 * Renders any prefix of an answer, so it serves while the answer streams.
 * @param {string} original
 * @param {Mark[]} marks
 * @param {Stretch[]} stretches
 */
export function renderMarkdown(original, marks, stretches) {
  const inOrder = (/** @type {Mark[]} */ all) => all.toSorted((a, b) => a.start - b.start || a.end - b.end);
  let all = inOrder(marks);
  if (mayHaveFormulas(original)) {
    const withoutMarkers = masked(original, all);
    const code = texts(parse(withoutMarkers)).filter(({ type }) => type !== "text");
    const hidden = code.map((node) => ({ ...span(node), node: new Text() }));
    all = inOrder([...all, ...formulas(masked(withoutMarkers, hidden), original)]);
  }
  const source = masked(original, all);
  const tree = parse(source);
  const inlay = new Inlay(
    source,
    all,
    stretches,
    texts(tree).map((node) => span(node).start),
  );
  const blocks = new Renderer(source, inlay).children(tree, 0);
  const rest = inlay.rest();
  return rest.length > 0 ? [...blocks, h("p", {}, rest)] : blocks;
}

/**
 * @param {string} source
 * @returns {MarkdownNode}
 */
function parse(source) {
  const position = { start: { offset: 0 }, end: { offset: source.length } };
  const asWritten = { type: "paragraph", position, children: [{ type: "text", position, value: source }] };
  if (source.length > MAX_PARSED_CHARACTERS) return { type: "root", position, children: [asWritten] };
  return micromark.fromMarkdown(source, SYNTAX);
}

/** @param {MarkdownNode} node */
function span({ position }) {
  return { start: position.start.offset, end: position.end.offset };
}

/**
 * @param {MarkdownNode} node
 * @returns {MarkdownNode[]}
 */
function texts(node, depth = 0) {
  if (TEXTS.has(node.type) || depth > MAX_DEPTH) return [node];
  return (node.children ?? []).flatMap((child) => texts(child, depth + 1));
}

class Renderer {
  #source;
  #inlay;

  /**
   * @param {string} source
   * @param {Inlay} inlay
   */
  constructor(source, inlay) {
    this.#source = source;
    this.#inlay = inlay;
  }

  /**
   * @param {MarkdownNode} parent
   * @param {number} depth
   * @returns {(Node | string)[]}
   */
  children(parent, depth) {
    return (parent.children ?? []).flatMap((node) => this.#render(node, depth + 1));
  }

  /**
   * @param {MarkdownNode} node
   * @param {number} depth
   * @returns {(Node | string)[]}
   */
  #render(node, depth) {
    const { start, end } = span(node);
    const text = (value = node.value ?? "", from = start) => this.#inlay.text(value, from, end);
    const asWritten = () => text(this.#source.slice(start, end));
    const tag = TAGS[node.type];
    if (depth > MAX_DEPTH) return asWritten();
    if (tag) return [h(tag, {}, this.children(node, depth))];
    switch (node.type) {
      case "text":
        return text();
      case "inlineCode":
        return [h("code", {}, text())];
      case "code":
        return [h("pre", {}, h("code", {}, text()))];
      case "heading":
        return [
          h("h4", { class: `level-${node.depth}`, "aria-level": 2 + (node.depth ?? 1) }, this.children(node, depth)),
        ];
      case "emphasis":
      case "strong":
        return this.#emphasis(node, depth);
      case "link":
        return isWebAddress(node.url ?? "") ? link(node.url ?? "", this.children(node, depth)) : asWritten();
      // Loading it would tell its host what the model wrote.
      case "image":
        return isWebAddress(node.url ?? "") ? link(node.url ?? "", text(node.alt || node.url)) : asWritten();
      case "list":
        return [this.#list(node, depth)];
      case "table":
        return [this.#table(node, depth)];
      default:
        return asWritten();
    }
  }

  /**
   * By the standard, `2**3 + 4**2` and `__init__` lose their signs. A model means them.
   * @param {MarkdownNode} node
   * @param {number} depth
   */
  #emphasis(node, depth) {
    const { start, end } = span(node);
    const sign = this.#source.slice(start, start + (node.type === "strong" ? 2 : 1));
    const isOperator = /[A-Za-z0-9)\]]/.test(this.#source.charAt(start - 1));
    const isName = /^__\w+__$/.test(this.#source.slice(start, end));
    const inner = this.children(node, depth);
    return isOperator || isName ? [sign, ...inner, sign] : [h(node.type === "strong" ? "strong" : "em", {}, inner)];
  }

  /**
   * Items keep the numbers that were written, unless all have the same.
   * @param {MarkdownNode} node
   * @param {number} depth
   */
  #list({ ordered, children = [] }, depth) {
    const numbers = children.map((item) => parseInt(this.#source.slice(span(item).start, span(item).start + 12)));
    const areCounted = ordered && new Set(numbers).size > 1;
    const items = children.map((item, index) => {
      const box =
        typeof item.checked === "boolean" && h("input", { type: "checkbox", disabled: true, checked: item.checked });
      return h("li", { value: areCounted && numbers[index], class: box && "task" }, box, this.children(item, depth));
    });
    return ordered ? h("ol", { start: numbers[0] }, items) : h("ul", {}, items);
  }

  /**
   * @param {MarkdownNode} node
   * @param {number} depth
   */
  #table({ align = [], children = [] }, depth) {
    const rows = children.map((row, index) => {
      const cells = (row.children ?? []).map((cell, column) => {
        return h(index ? "td" : "th", { class: align[column] && `to-${align[column]}` }, this.children(cell, depth));
      });
      return h("tr", {}, cells);
    });
    return h("div", "table", h("table", {}, h("tbody", {}, rows)));
  }
}

/**
 * A button cannot stand in a link, so it follows.
 * @param {string} address
 * @param {(Node | string)[]} label
 */
function link(address, label) {
  const element = webLink(address, label);
  const marks = [...element.querySelectorAll(".splice, .withheld-draft, .verdict, .marker")];
  for (const mark of marks) mark.remove();
  return [element, ...marks];
}
