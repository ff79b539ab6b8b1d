// A turn's searches: what set each off, what it replaced, and how its candidates scored.

import { h } from "./dom.js";
import { dotted, duration } from "./format.js";
import { place } from "./passage.js";
import { TRIGGERS, outcome, triggerBadge } from "./splice.js";
import { badge, meter, table } from "./widgets.js";

/** @import { Candidate, RecordedSearch, Turn } from "./types.js" */
/** @import { Column } from "./widgets.js" */

const MAX_REPLACEMENT_CHARACTERS = 600;

/** @type {Record<NonNullable<Candidate["left_out"]>, string>} */
const REASONS = {
  gate: "Its relevance is below the gate.",
  known: "The prompt had it already.",
  no_better: "A passage in the prompt matches better.",
  replaced: "Its document has a newer edition.",
  low_rank: "It ranks too far below the first.",
  copy: "It repeats a better passage.",
  whole: "A document or section was read whole instead.",
  no_room: "Better matches had filled the budget.",
};

/**
 * @param {Turn} turn
 * @param {RecordedSearch} search
 * @returns {Column<Candidate>[]}
 */
function columns(turn, search) {
  const describe = (/** @type {Candidate} */ candidate) => [
    h("span", "row", h("strong", {}, candidate.title), candidate.n !== null && badge("good", `Passage ${candidate.n}`)),
    h("span", "hint", dotted(`${candidate.knowledge} / ${candidate.document}`, place(candidate))),
    h("span", { class: "hint excerpt", dir: "auto" }, candidate.excerpt),
    h("span", "fate", fate(candidate, search, turn)),
  ];
  return [
    { title: "Candidate", kind: "main", cell: describe },
    score("keyword", "Keyword", "BM25"),
    score("vector", "Vector", "Cosine similarity"),
    score("fused", "Fused", "Keyword and vector scores, combined"),
    score("rerank", "Rerank", "The reranker's score"),
    { title: "Relevance", hint: "What the gate judges, from 0 to 1", cell: ({ relevance }) => meter(relevance) },
  ];
}

/**
 * @param {Candidate} candidate
 * @param {RecordedSearch} search
 * @param {Turn} turn
 */
function fate({ left_out: reason, n }, { spliced, trigger }, { report }) {
  if (reason) return `Left out. ${REASONS[reason]}`;
  if (n === null) {
    const wasOnTrial = !spliced && !["upfront", "tool", "critique"].includes(trigger);
    if (wasOnTrial) return "Left out. It neither supported the sentence nor was worth a new leg.";
    return "Left out. The prompt was full.";
  }
  const used = report?.citations.find((citation) => citation.n === n)?.used;
  if (used === undefined) return "In the prompt.";
  return used ? "In the prompt, and used by the answer." : "In the prompt, but not used by the answer.";
}

/** @param {Turn} turn */
export function renderSearches(turn) {
  const { searches, answer } = turn;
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
        ? table(label, candidates, columns(turn, search), ({ n }) => ({ class: n !== null && "chosen" }))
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
  const rest = [...answer]
    .slice(offset, offset + MAX_REPLACEMENT_CHARACTERS)
    .join("")
    .trimStart();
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
  return { title, hint, kind: "number optional", cell: (candidate) => candidate[name]?.toFixed(digits) ?? "–" };
}
