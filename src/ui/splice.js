// The mark of a search in an answer, and what it opens.

import { openDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { count, dotted, duration } from "./format.js";
import { icon } from "./icons.js";
import { citationCard } from "./passage.js";
import { section } from "./widgets.js";

/** @import { Prose, Splice } from "./types.js" */

/** Why each trigger searches. */
export const TRIGGERS = new Map([
  ["upfront", "The question was searched before the first word."],
  ["tag", "The model asked for a search."],
  ["tool", "The model called the search function."],
  ["confidence", "The model was unsure of a word."],
  ["ungrounded", "The model wrote a name or number that is nowhere in the prompt."],
  ["keyword", "The model wrote a cue, or admitted that it does not know."],
  ["unsupported", "The check found no support for a sentence."],
  ["critique", "The judge missed something in a draft."],
]);

/** @param {string} trigger */
export function triggerBadge(trigger) {
  return h("span", { class: "trigger", "data-trigger": trigger, title: TRIGGERS.get(trigger) }, trigger);
}

/** @param {Splice} splice */
export function outcome({ passages }) {
  return passages.length > 0 ? `added ${count(passages.length, "passage")}` : "added nothing";
}

/**
 * A search that changed nothing gets a mark that hardly interrupts the text.
 * @param {Prose} prose
 * @param {Splice} splice
 */
export function spliceMark(prose, splice, showsDraft = true) {
  const { trigger, query, withheld, spliced, passages } = splice;
  const label = `Search on ${trigger}: ${query}; ${outcome(splice)}`;
  const words = (spliced || trigger === "upfront" || trigger === "tag") && [
    // Beside the sentence that follows, this trigger's name would read as its verdict.
    h("b", {}, trigger === "unsupported" ? "search" : trigger),
    h("span", "query", query),
    h("span", "gain", passages.length > 0 ? `+${passages.length}` : "nothing new"),
  ];
  const props = { type: "button", "aria-label": label, title: label, onclick: () => openSearch(prose, splice) };
  return h(
    "span",
    { class: spliced ? "splice" : "splice fruitless", "data-trigger": trigger },
    showsDraft && withheld && h("del", { title: "Withheld: a client never sees this draft" }, withheld),
    h("button", props, icon("search"), words),
  );
}

/**
 * @param {Prose} prose
 * @param {Splice} splice
 */
function openSearch(prose, splice) {
  const { trigger, query, withheld, knowledge = [], passages, ms } = splice;
  const cards = prose.citations.filter(({ n }) => passages.includes(n)).map((it) => citationCard(prose, it));
  const facts = dotted(knowledge.length > 0 && `In ${knowledge.join(", ")}`, duration(ms), outcome(splice));
  openDialog(
    "sheet",
    "Why it searched",
    h("p", "row", triggerBadge(trigger), TRIGGERS.get(trigger)),
    withheld && section("Withheld draft", h("p", "verbatim", h("del", {}, withheld))),
    section("Query", h("p", "verbatim", query), h("p", "hint", facts)),
    cards.length > 0 && section("Added to the prompt", cards),
  );
}
