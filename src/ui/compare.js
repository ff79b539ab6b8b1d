// One question, answered in three ways side by side.

import { Answer } from "./answer.js";
import { Composer } from "./composer.js";
import { fill, h } from "./dom.js";

/** @import { Options } from "./options.js" */
/** @import { Status, View } from "./types.js" */

const MODES = [
  { title: "Plain model", about: "No search", forced: { enabled: false } },
  {
    title: "Plain RAG",
    about: "One search before the first word. Checked, but not mended",
    forced: { enabled: true, upfront: "always", triggers: [], grounding: "cite", max_splices: 0 },
  },
  { title: "ragsplice", about: "Searches and mends while it writes, as the profile says", forced: { enabled: true } },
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
  async function ask(question, signal) {
    asked.textContent = question;
    asked.hidden = false;
    await Promise.all(columns.map((column) => answerIn(column, question, signal)));
  }

  /**
   * @param {(typeof columns)[number]} column
   * @param {string} question
   * @param {AbortSignal} signal
   */
  function answerIn(column, question, signal) {
    const answer = new Answer(status);
    answer.retry = () => void composer.join((again) => answerIn(column, question, again));
    fill(column.body, answer.element);
    return answer.stream(options.request([{ role: "user", content: question }], column.forced), signal);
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
