// One question, answered in three ways side by side.

import { Answer } from "./answer.js";
import { Composer } from "./composer.js";
import { fill, h } from "./dom.js";

/** @import { Options } from "./options.js" */
/** @import { Status, View } from "./types.js" */

const MODES = [
  { title: "Plain model", about: "No search", forced: { enabled: false } },
  {
    title: "One-shot RAG",
    about: "One search, before the first word",
    forced: { enabled: true, upfront: "always", triggers: [] },
  },
  { title: "Mid-stream", about: "Searches while it writes, as the profile says", forced: { enabled: true } },
];

/**
 * @param {Status} status
 * @param {Options} options
 * @returns {View}
 */
export function compareView(status, options) {
  const columns = MODES.map((mode) => ({ ...mode, body: h("div", {}, h("p", "hint", "Its answer appears here.")) }));
  const asked = h("p", { class: "asked", dir: "auto", hidden: true });

  /**
   * @param {string} question
   * @param {AbortSignal} signal
   */
  function ask(question, signal) {
    asked.textContent = question;
    asked.hidden = false;
    const answers = columns.map(({ body, forced }) => {
      const answer = new Answer(status);
      answer.retry = () => void composer.run(question);
      fill(body, answer.element);
      return answer.stream(options.request([{ role: "user", content: question }], forced), signal);
    });
    return Promise.all(answers);
  }

  const placeholder = "Try a two-hop question";
  const composer = new Composer({ options, action: "Compare", placeholder, ask });
  const cards = columns.map(({ title, about, body }) => {
    const head = h("header", {}, h("h2", {}, title), h("p", "hint", about));
    return h("section", { class: "card column", "aria-label": title }, head, body);
  });
  const head = h("header", {}, h("h1", {}, "Compare"), h("p", "hint", "One question and one model, in three ways."));
  return {
    element: h("div", "scroller", h("div", "page wide", head, composer.element, asked, h("div", "columns", cards))),
    enter: (_, signal) => composer.enter(signal),
  };
}
