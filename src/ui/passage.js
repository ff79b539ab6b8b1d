// Passages and the documents that they come from.

import { path, request } from "./api.js";
import { openDialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { dotted } from "./format.js";
import { icon } from "./icons.js";
import { badge, button, failure, isWebAddress, loading, meter, notice, webLink } from "./widgets.js";

/** @import { Prose } from "./prose.js" */
/** @import { Citation, Passage } from "./types.js" */

const WORD = /([\p{L}\p{N}]+(?:[.,]\p{N}+)*)/u;
const NAME_OR_NUMBER = /^(\p{Lu}.{3}|.*\p{N})/u;

/**
 * @param {Prose} prose
 * @param {number} n
 * @param {string} title
 */
export function citationButton(prose, n, title) {
  const onclick = () => openCitation(prose, n, title);
  return h("button", { type: "button", class: "cite", "aria-label": `Passage ${n}: ${title}`, title, onclick }, n);
}

/**
 * Every passage that was in the prompt, those that the answer used first.
 * @param {Prose} prose
 */
export function sourceList(prose) {
  const items = prose.citations.toSorted((a, b) => Number(b.used) - Number(a.used)).map(({ n, title, used }) => {
    const props = {
      type: "button",
      class: used ? "source" : "source unused",
      title: used ? "The answer used this passage" : "This passage was in the prompt, but the answer did not use it",
      onclick: () => openCitation(prose, n, title),
    };
    const parts = [h("span", "cite", n), h("span", "clipped", title), !used && h("span", "unseen", "(not used)")];
    return h("li", {}, h("button", props, parts));
  });
  return h("ul", { class: "sources", "aria-label": "Sources" }, items);
}

/**
 * @param {Passage | Citation} passage
 * @param {{text: string, outside: string[]}} context The names and numbers of its `text` are highlighted.
 * @param {(word: string) => boolean} standsOut
 */
export function passageCard(passage, context, standsOut = (word) => NAME_OR_NUMBER.test(word)) {
  const { knowledge, document, title, headings, page, text, score, uri } = passage;
  const words = context.text.replace(/\[\d+\]/g, "").split(WORD).filter((word, index) => index % 2 && standsOut(word));
  const wanted = new Set(words.map((word) => word.toLowerCase()));
  const pieces = text.split(WORD).map((piece) => (wanted.has(piece.toLowerCase()) ? h("mark", {}, piece) : piece));
  const isStored = !context.outside.includes(knowledge);
  const isElsewhere = isWebAddress(uri) && new URL(uri).origin !== location.origin;
  const relevance = h("span", "row hint", h("span", "optional", "Relevance"), meter(score));
  const element = h(
    "article",
    "card passage",
    h("header", {}, "n" in passage && h("span", "cite", passage.n), h("h4", {}, title), relevance),
    h("p", "hint", dotted(`${knowledge} / ${document}`, headings.join(" › "), page !== null && `page ${page}`)),
    h("blockquote", { class: "verbatim", dir: "auto" }, pieces),
    h(
      "footer",
      "row",
      "used" in passage && (passage.used ? badge("good", "Used in the answer") : badge("idle", "Not used")),
      isStored && button("Whole document", () => openDocument(knowledge, document), { symbol: "file", kind: "quiet" }),
      isElsewhere && webLink(uri, icon("link"), new URL(uri).host),
    ),
  );
  element.normalize();
  return element;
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
 * @param {number} n
 * @param {string} title
 */
function openCitation(prose, n, title) {
  const citation = prose.citations.find((known) => known.n === n);
  const missing = notice("idle", "A passage's text comes with the end of its answer, which this one has not reached.");
  openDialog("sheet", `Passage ${n}`, citation ? passageCard(citation, prose) : [h("h3", {}, title), missing]);
}
