// An answer's text, with its searches and withheld drafts where they happened, its citations and its verdicts.

import { h } from "./dom.js";
import { renderMarkdown } from "./markdown.js";
import { citationButton, sourceList } from "./passage.js";
import { spliceMark } from "./splice.js";
import { tally, verdictButton, withheldMark } from "./verdict.js";

/** @import { Mark } from "./inlay.js" */
/** @import { Prose, Sentence, Splice } from "./types.js" */

const THOUGHT = /^\s*<(think|thinking|thought)>(?<thought>[^]*?)(<\/\1>|$)/;
const OPENED_BY_TEMPLATE = /^(?<thought>[^]*?)<\/think>/;

/** @param {Prose} prose */
export function renderProse(prose) {
  const { text, splices, withheld, sentences, markers, citations } = prose;
  const indexOf = indexer(text);
  const { thought, length: skipped } = leadingThought(prose, indexOf);
  const body = text.slice(skipped);
  const at = (/** @type {number} */ offset) => Math.max(0, indexOf(offset) - skipped);
  /** @type {(offset: number, node: Node, trails?: boolean) => Mark} */
  const point = (offset, node, trails) => ({ start: at(offset), end: at(offset), node, trails });
  /** A draft stands where the sentence that replaced it starts, which may be in the next paragraph. */
  const draftAt = (/** @type {number} */ offset, /** @type {Node} */ node) => {
    const start = at(offset) + (/^\s*\n\s*/.exec(body.slice(at(offset)))?.[0].length ?? 0);
    return { start, end: start, node };
  };
  const claims = sentences.filter(({ claim, start }) => claim && indexOf(start) < text.length);
  const cited = markers.flatMap(({ start, end, citations: numbers }) => {
    const within = sentences.filter((sentence) => sentence.start <= start && start < sentence.end);
    const passages = numbers.flatMap((n) => citations.find((citation) => citation.n === n) ?? []);
    if (passages.length < numbers.length || at(end) - at(start) < end - start) return [];
    const node = h(
      "span",
      "marker",
      passages.map((passage) => citationButton(prose, passage, within)),
    );
    return [{ start: at(start), end: at(end), node }];
  });
  /** Whether the check's own mark has the draft, with the words against it. */
  const isTold = (/** @type {Splice} */ splice) =>
    withheld.some((it) => it.offset === splice.offset && it.text === splice.withheld);
  const drafts = withheld.length + splices.filter((splice) => splice.withheld && !isTold(splice)).length;
  const upfront = splices.filter(({ trigger }) => trigger === "upfront");
  const searches = splices
    .filter((splice) => !upfront.includes(splice))
    .map((splice) => {
      const node = spliceMark(prose, splice, !isTold(splice));
      return splice.withheld ? draftAt(splice.offset, node) : point(splice.offset, node);
    });
  const marks = [
    ...claims.map((sentence) => point(sentence.end, verdictButton(prose, sentence), true)),
    ...withheld.map((draft) => draftAt(draft.offset, withheldMark(prose, draft))),
    ...searches,
    ...cited,
  ];
  const stretches = claims.map(({ start, end, verdict }) => ({
    start: at(start),
    end: at(end),
    kind: `claim ${verdict}`,
  }));
  return [
    thought && h("div", { "data-key": "thought" }, reasoning(thought)),
    upfront.length > 0 &&
      h(
        "div",
        { class: "upfront", "data-key": "upfront" },
        upfront.map((it) => spliceMark(prose, it)),
      ),
    h("div", { class: "prose", dir: "auto", "data-key": "text" }, renderMarkdown(body, marks, stretches)),
    claims.length + drafts > 0 && h("p", { class: "tally", "data-key": "tally" }, tally(claims, drafts)),
    citations.length > 0 && sourceList(prose),
  ];
}

/** @param {string} thought */
export function reasoning(thought) {
  return h("details", "reasoning", h("summary", {}, "Reasoning"), h("p", "verbatim", thought.trim()));
}

/**
 * The proxy counts code points, and JavaScript counts UTF-16 units.
 * @param {string} text
 * @returns {(offset: number) => number}
 */
function indexer(text) {
  const pairs = [...text.matchAll(/[\u{10000}-\u{10ffff}]/gu)].map(({ index }, before) => index - before);
  return (offset) => Math.min(text.length, offset + pairs.findLastIndex((place) => place < offset) + 1);
}

/**
 * A closing tag alone ends a thought only if the proxy took it so, and checked nothing before it.
 * @param {{text: string, sentences: Sentence[]}} prose
 * @param {(offset: number) => number} indexOf
 */
function leadingThought({ text, sentences: [first] }, indexOf) {
  const match = THOUGHT.exec(text) ?? (first && OPENED_BY_TEMPLATE.exec(text.slice(0, indexOf(first.start))));
  return { thought: match?.groups?.thought?.trim() ?? "", length: match?.[0].length ?? 0 };
}
