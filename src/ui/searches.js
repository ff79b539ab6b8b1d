// A turn's searches: what set each off, what it replaced, and how its candidates scored.

import { h } from "./dom.js";
import { dotted, duration } from "./format.js";
import { icon } from "./icons.js";
import { TRIGGERS, outcome, triggerBadge } from "./splice.js";
import { meter, table } from "./widgets.js";

/** @import { Candidate, RecordedSearch, Turn } from "./types.js" */
/** @import { Column } from "./widgets.js" */

const MAX_REPLACEMENT_CHARACTERS = 600;

/** @type {Column<Candidate>[]} */
const COLUMNS = [
  {
    title: "Candidate",
    kind: "main",
    cell: ({ title, knowledge, document }) => [title, h("span", "hint", `${knowledge} / ${document}`)],
  },
  score("keyword", "Keyword", "BM25"),
  score("vector", "Vector", "Cosine similarity"),
  score("fused", "Fused", "Keyword and vector scores, combined"),
  score("rerank", "Rerank", "The reranker's score"),
  { title: "Relevance", hint: "What the gate judges, from 0 to 1", cell: ({ relevance }) => meter(relevance) },
  { title: "Chosen", cell: ({ chosen }) => chosen && [icon("check"), h("span", "unseen", "yes")] },
];

/** @param {Turn} turn */
export function renderSearches({ searches, answer }) {
  return searches.map((search, index) => {
    const { trigger, query, knowledge = [], ms, candidates } = search;
    const facts = dotted(knowledge.length > 0 && `in ${knowledge.join(", ")}`, duration(ms), outcome(search));
    const label = `Candidates of search ${index + 1}`;
    return h(
      "article",
      "card stack search",
      h("header", "row", h("h4", {}, `Search ${index + 1}`), triggerBadge(trigger), h("span", "hint", facts)),
      h(
        "dl",
        "terms",
        TRIGGERS.has(trigger) && term("Why", TRIGGERS.get(trigger) ?? ""),
        term("Query", h("q", {}, query)),
        search.withheld && term("Withheld", h("del", {}, search.withheld)),
        search.withheld && term("Replaced by", replacement(answer, search)),
      ),
      candidates.length
        ? table(label, candidates, COLUMNS, ({ chosen }) => ({ class: chosen && "chosen" }))
        : h("p", "hint", "It had no candidates."),
    );
  });
}

/**
 * @param {string} name
 * @param {Node | string} value
 */
function term(name, value) {
  return [h("dt", {}, name), h("dd", {}, value)];
}

/**
 * The rest of the sentence that was written after the search.
 * @param {string} answer
 * @param {RecordedSearch} search
 */
function replacement(answer, { offset }) {
  const rest = [...answer].slice(offset, offset + MAX_REPLACEMENT_CHARACTERS).join("").trimStart();
  const [sentence] = new Intl.Segmenter(undefined, { granularity: "sentence" }).segment(rest);
  return sentence ? h("ins", {}, sentence.segment.trimEnd()) : h("span", "hint", "Nothing");
}

/**
 * @param {"keyword" | "vector" | "fused" | "rerank"} name
 * @param {string} title
 * @param {string} hint
 * @returns {Column<Candidate>}
 */
function score(name, title, hint) {
  const digits = name === "keyword" ? 2 : 3;
  return { title, hint, kind: "number", cell: (candidate) => candidate[name]?.toFixed(digits) ?? "–" };
}
