// Passages and the documents that they come from.

import { path, request } from "./api.js";
import { openDialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { dotted } from "./format.js";
import { icon } from "./icons.js";
import { badge, button, failure, isWebAddress, loading, meter, webLink } from "./widgets.js";

/** @import { Citation, Passage, Prose, Sentence } from "./types.js" */

/**
 * @param {Prose} prose
 * @param {Citation} citation
 * @param {Sentence[]} sentences Those whose quotes it highlights.
 */
export function citationButton(prose, citation, sentences) {
  const { n, title } = citation;
  const onclick = () => openCitation(prose, citation, sentences);
  return h("button", { type: "button", class: "cite", "aria-label": `Passage ${n}: ${title}`, title, onclick }, n);
}

/**
 * Every passage that was in the prompt, those that the answer used first.
 * @param {Prose} prose
 */
export function sourceList(prose) {
  const { citations, markers, sentences } = prose;
  const isUsed = (/** @type {Citation} */ { n, used }) => {
    return used ?? (markers.some((it) => it.citations.includes(n)) || sentences.some((it) => it.citation === n));
  };
  const items = citations
    .toSorted((a, b) => Number(isUsed(b)) - Number(isUsed(a)))
    .map((citation) => {
      const used = isUsed(citation);
      const onclick = () => openCitation(prose, citation, sentences);
      const title = `${used ? "Used" : "In the prompt, but not used"}: ${citation.document}`;
      const name = h(
        "span",
        "clipped",
        citation.title,
        h("span", "hint clipped", place(citation) || citation.text.slice(0, 80)),
      );
      const parts = [h("span", "cite", citation.n), name, !used && h("span", "unseen", "(not used)")];
      return h(
        "li",
        {},
        h("button", { type: "button", class: used ? "source" : "source unused", title, onclick }, parts),
      );
    });
  return h("ul", { class: "sources", "aria-label": "Sources", "data-key": "sources" }, items);
}

/**
 * Where a passage stands in its document.
 * @param {Pick<Passage, "title" | "headings" | "page">} passage
 */
export function place({ title, headings, page }) {
  return dotted(headings.filter((heading) => heading !== title).join(" › "), page !== null && `page ${page}`);
}

/**
 * @param {Prose} prose
 * @param {Citation} citation
 * @param {Sentence[]} sentences
 */
export function citationCard(prose, citation, sentences = prose.sentences) {
  const quotes = sentences.flatMap(({ quote, verdict }) => (quote && verdict === "supported" ? [quote] : []));
  return passageCard(citation, prose.outside, quotes);
}

/**
 * @param {Passage | Citation} passage
 * @param {string[]} outside The knowledge bases whose documents the proxy does not store.
 * @param {string[]} highlights
 */
export function passageCard(passage, outside, highlights) {
  const { knowledge, document, title, text, score, uri } = passage;
  const isElsewhere = isWebAddress(uri) && new URL(uri).origin !== location.origin;
  const relevance = h("span", "row hint", h("span", "optional", "Relevance"), meter(score));
  const used = "used" in passage && (passage.used ? badge("good", "Used in the answer") : badge("idle", "Not used"));
  const whole = button("Whole document", () => openDocument(knowledge, document), { symbol: "file", kind: "quiet" });
  return h(
    "article",
    "card passage",
    h("header", {}, "n" in passage && h("span", "cite", passage.n), h("h4", {}, title), relevance),
    h("p", "hint", dotted(`${knowledge} / ${document}`, place(passage))),
    h("blockquote", { class: "verbatim", dir: "auto" }, highlighted(text, highlights)),
    h(
      "footer",
      "row",
      used,
      !outside.includes(knowledge) && whole,
      isElsewhere && webLink(uri, icon("link"), new URL(uri).host),
    ),
  );
}

/**
 * @param {string} text
 * @param {string[]} highlights
 */
function highlighted(text, highlights) {
  const literals = highlights
    .toSorted((a, b) => b.length - a.length)
    .map((it) => it.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  if (literals.length === 0) return text;
  return text
    .split(new RegExp(`(${literals.join("|")})`, "i"))
    .map((piece, index) => (index % 2 ? h("mark", {}, piece) : piece));
}

/**
 * Fetched and not linked to, because a link cannot carry the key.
 * @param {string} knowledge
 * @param {string} name
 */
export async function openDocument(knowledge, name) {
  const body = h("div", {}, loading());
  openDialog("sheet", name, h("p", "hint", `The text as ${knowledge} stores it.`), body);
  try {
    const text = await (await request(path`documents/${knowledge}/${name}`)).text();
    fill(body, h("p", { class: "verbatim", dir: "auto" }, text));
  } catch (error) {
    fill(body, failure("The document could not be loaded", error));
  }
}

/**
 * @param {Prose} prose
 * @param {Citation} citation
 * @param {Sentence[]} sentences
 */
function openCitation(prose, citation, sentences) {
  openDialog("sheet", `Passage ${citation.n}`, citationCard(prose, citation, sentences));
}
