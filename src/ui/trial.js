// A search to try on one knowledge base.

import { json, path } from "./api.js";
import { announce, fill, h } from "./dom.js";
import { count, duration } from "./format.js";
import { icon } from "./icons.js";
import { passageCard } from "./passage.js";
import { badge, failure, loading } from "./widgets.js";

/** @import { Hit } from "./types.js" */

const ABOUT = "It ranks as a chat's search does, with the relevance gate open.";

/**
 * @param {string} knowledge
 * @param {AbortSignal} left Fires when the view is left.
 */
export function trialSearch(knowledge, left) {
  const input = h("input", { type: "search", class: "grow", required: true, "aria-label": "Query" });
  input.placeholder = "A question, or a few words";
  const results = h("div", "stack", h("p", "hint", ABOUT));
  let running = new AbortController();

  /** @param {string} query */
  async function search(query) {
    running.abort();
    running = new AbortController();
    const signal = AbortSignal.any([left, running.signal]);
    const started = performance.now();
    fill(results, loading("Searching…"));
    try {
      /** @type {{data: Hit[], ragsplice: {degraded: string[]}}} */
      const { data, ragsplice } = await json(path`v1/vector_stores/${knowledge}/search`, { body: { query }, signal });
      const found = data.length ? count(data.length, "passage") : "Nothing";
      const summary = `${found} found in ${duration(performance.now() - started)}`;
      const cards = data.map(({ score, content, ragsplice: place }) => {
        const passage = { ...place, knowledge, score, text: content.map(({ text }) => text).join("\n") };
        return passageCard(passage, [], keywords(query));
      });
      const degraded = ragsplice.degraded.map((part) => badge("warn", `Degraded: ${part}`));
      fill(results, h("p", "row hint", summary, degraded), cards);
      announce(summary);
    } catch (error) {
      if (!signal.aborted)
        fill(
          results,
          failure("The search failed", error, () => search(query)),
        );
    }
  }

  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    if (input.value.trim()) void search(input.value.trim());
  };
  const submit = h("button", "button", icon("search"), "Search");
  const element = h("div", "stack", h("form", { class: "row", role: "search", onsubmit }, input, submit), results);
  const clear = () => {
    running.abort();
    fill(results, h("p", "hint", ABOUT));
  };
  return { element, clear };
}

/**
 * Without the short words of alphabets, which are mostly grammar.
 * @param {string} query
 */
function keywords(query) {
  const segments = [...new Intl.Segmenter(undefined, { granularity: "word" }).segment(query)];
  const words = segments.filter(({ isWordLike }) => isWordLike).map(({ segment }) => segment);
  return words.filter((word) => word.length > 3 || /\d|\p{Ideographic}.|\p{Script=Hangul}./u.test(word));
}
