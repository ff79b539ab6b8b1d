// What the check found of each sentence, and the words for or against it.

import { openDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";
import { passageCard } from "./passage.js";
import { section } from "./widgets.js";

/** @import { IconName } from "./icons.js" */
/** @import { Prose, Sentence, Verdict, Withheld } from "./types.js" */
/** @import { Tone } from "./widgets.js" */

/** @type {Record<Verdict, {tone: Tone, symbol: IconName, title: string, meaning: string}>} */
const VERDICTS = {
  supported: { tone: "good", symbol: "check", title: "Supported", meaning: "These words support it." },
  unsupported: {
    tone: "warn",
    symbol: "alert",
    title: "Unsupported",
    meaning: "The check found nothing in the prompt that supports it. It may still be true.",
  },
  contradicted: { tone: "bad", symbol: "close", title: "Contradicted", meaning: "These words say otherwise." },
  unchecked: {
    tone: "idle",
    symbol: "question",
    title: "Unchecked",
    meaning: "The check could neither confirm nor fault it.",
  },
};

/**
 * A tick is enough for the usual case. Any other says its verdict in words.
 * @param {Prose} prose
 * @param {Sentence} sentence
 */
export function verdictButton(prose, sentence) {
  const { verdict, repaired } = sentence;
  const { tone, symbol, title } = VERDICTS[verdict];
  const label = `${repaired ? `Mended, ${verdict}` : title}: ${wordsOf(prose, sentence)}`;
  const onclick = () => openSentence(prose, sentence);
  const props = {
    type: "button",
    class: `verdict ${tone}`,
    "data-verdict": verdict,
    "aria-label": label,
    title,
    onclick,
  };
  return h("button", props, icon(symbol), verdict === "supported" ? repaired && "mended" : verdict);
}

/**
 * @param {Prose} prose
 * @param {Withheld} draft
 */
export function withheldMark(prose, draft) {
  const { text, verdict, quote } = draft;
  const onclick = () => openDialog("sheet", "Withheld", ...withheldParts(prose, draft));
  const props = {
    type: "button",
    class: "against",
    "aria-label": `Withheld as ${verdict}: ${text}`,
    title: quote,
    onclick,
  };
  const why = quote ? ["contradicted by ", h("q", {}, quote)] : verdict;
  return h("span", "withheld-draft", h("del", {}, text), h("button", props, icon("close"), h("span", {}, why)));
}

/**
 * @param {Sentence[]} claims
 * @param {number} withheld
 */
export function tally(claims, withheld) {
  const counts = Object.entries(VERDICTS).map(([verdict, { tone, symbol }]) => {
    const { length } = claims.filter((claim) => claim.verdict === verdict);
    return length > 0 && h("span", tone, icon(symbol), `${length} ${verdict}`);
  });
  return [...counts, withheld > 0 && h("span", "idle", `${count(withheld, "draft")} withheld`)];
}

/**
 * Of several verdicts on one sentence, the last.
 * @param {Sentence[]} sentences
 */
export function latest(sentences) {
  return [...new Map(sentences.map((sentence) => [sentence.start, sentence])).values()];
}

/**
 * @param {Prose} prose
 * @param {Sentence} sentence
 */
function wordsOf({ text }, { start, end }) {
  return Array.from(text.slice(0, 2 * end))
    .slice(start, end)
    .join("");
}

/**
 * @param {Prose} prose
 * @param {Sentence} sentence
 */
function openSentence(prose, sentence) {
  const { verdict, quote, citation, repaired, end } = sentence;
  const { title, meaning } = VERDICTS[verdict];
  const from = prose.sentences.findLast((earlier) => earlier.end < end)?.end ?? 0;
  const isHere = (/** @type {{offset: number}} */ { offset }) => repaired && from <= offset && offset < end;
  const told = prose.withheld.filter(isHere);
  const replaced = prose.splices.filter((splice) => isHere(splice) && splice.withheld);
  const untold = replaced.filter(({ withheld }) => !told.some(({ text }) => text === withheld));
  openDialog(
    "sheet",
    title,
    h("p", { class: "verbatim statement", dir: "auto" }, wordsOf(prose, sentence)),
    h("div", "stack", h("p", "hint", meaning), quote && evidence(prose, quote, citation)),
    ...told.map((draft) => withheldParts(prose, draft)),
    untold.map(({ withheld }) => draftSection(withheld, "A search then found a better passage.")),
  );
}

/**
 * @param {Prose} prose
 * @param {Withheld} draft
 */
function withheldParts(prose, { text, verdict, quote }) {
  return [
    draftSection(text, `It was ${verdict}.`),
    quote && section("What contradicted it", evidence(prose, quote, null)),
  ];
}

/**
 * @param {string} draft
 * @param {string} why
 */
function draftSection(draft, why) {
  const words = h("p", { class: "verbatim", dir: "auto" }, h("del", {}, draft));
  return section("Withheld draft", words, h("p", "hint", `${why} Other clients never see it.`));
}

/**
 * The quote in its passage. One from a message, or from a passage that was not kept, stands alone.
 * @param {Prose} prose
 * @param {string} quote
 * @param {number | null} n
 */
function evidence(prose, quote, n) {
  const passage = prose.citations.find((known) => (n === null ? known.text.includes(quote) : known.n === n));
  if (passage) return passageCard(passage, prose.outside, [quote]);
  const where = h(
    "p",
    "hint",
    "Not from a numbered passage: from a message, or from a search result that was not kept.",
  );
  return h("div", "card stack", h("blockquote", { class: "verbatim", dir: "auto" }, h("mark", {}, quote)), where);
}
