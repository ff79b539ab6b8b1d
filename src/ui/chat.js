// A conversation with one profile.

import { Answer } from "./answer.js";
import { fetchStores } from "./api.js";
import { Composer } from "./composer.js";
import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { button, empty } from "./widgets.js";

/** @import { Options } from "./options.js" */
/** @import { Message, Status, View } from "./types.js" */

const NEAR_END_PX = 48;
const LEFT_OUT = "This exchange is not sent to the model with later questions.";

/**
 * @param {Status} status
 * @param {Options} options
 * @returns {View}
 */
export function chatView(status, options) {
  /** @type {{question: string, answer: Answer}[]} */
  let exchanges = [];
  const stock = h("p", "hint");
  const pitch =
    "Each sentence shows its verdict and opens its quote. Searches and withheld drafts are marked in place.";
  const welcome = empty("chat", "See why each sentence can be trusted", h("p", {}, pitch), stock);
  const log = h("div", "log", welcome);
  const scroller = h("div", "scroller", log);
  const restart = button("New chat", clear, { symbol: "plus", kind: "quiet restart" });
  restart.hidden = true;
  const placeholder = "Ask about your documents";
  const composer = new Composer({ options, action: "Send", placeholder, ask, extra: restart });

  // Follows the answer, until the reader scrolls up.
  let following = true;
  let lastTop = 0;
  scroller.onscroll = () => {
    if (!scroller.isConnected) return;
    const { scrollTop, scrollHeight, clientHeight } = scroller;
    following = scrollHeight - scrollTop - clientHeight < NEAR_END_PX || (following && scrollTop >= lastTop);
    lastTop = scrollTop;
  };
  new ResizeObserver(() => following && scroller.scrollTo(0, scroller.scrollHeight)).observe(log);

  /**
   * @param {string} question
   * @param {AbortSignal} signal
   */
  async function ask(question, signal) {
    const messages = [...exchanges.flatMap(history), message("user", question)];
    const previous = exchanges.at(-1)?.answer;
    if (previous) previous.retry = undefined;
    previous?.draw();

    const answer = new Answer(status);
    const element = h("article", "exchange", h("h2", { class: "question", dir: "auto" }, question), answer.element);
    answer.retry = () => {
      exchanges.pop();
      element.remove();
      composer.focus();
      void composer.run(question);
    };
    const exchange = { question, answer };
    exchanges.push(exchange);
    welcome.remove();
    log.append(element);
    restart.hidden = false;
    following = true;
    await answer.stream(options.request(messages), signal);
    if (history(exchange).length === 0) element.append(h("p", "hint left-out", LEFT_OUT));
    if (answer.state === "failed") void options.refresh();
  }

  function clear() {
    composer.stop();
    exchanges = [];
    fill(log, welcome);
    restart.hidden = true;
    composer.focus();
  }

  /** @param {AbortSignal} signal */
  async function showStock(signal) {
    const total = (await fetchStores(signal)).reduce((sum, store) => sum + store.ragsplice.documents, 0);
    const link = h("a", { href: "#/knowledge" }, total ? count(total, "document") : "Add some");
    if (total) fill(stock, "The proxy has ", link, ".");
    else fill(stock, status.sources.length === 0 && ["There are no documents yet. ", link, "."]);
  }

  return {
    element: h("div", "chat", h("h1", "unseen", "Chat"), scroller, h("div", "dock", composer.element)),
    enter(_, signal) {
      // The browser forgets the position of an element that has left the page.
      scroller.scrollTo(0, following ? scroller.scrollHeight : lastTop);
      composer.enter(signal);
      showStock(signal).catch(() => fill(stock));
    },
  };
}

/**
 * An exchange that failed, or has no answer, is left out, since many upstreams refuse two user messages in a row.
 * @param {{question: string, answer: Answer}} exchange
 */
function history({ question, answer }) {
  return answer.text && answer.state !== "failed" ? [message("user", question), message("assistant", answer.text)] : [];
}

/**
 * @param {Message["role"]} role
 * @param {string} content
 * @returns {Message}
 */
function message(role, content) {
  return { role, content };
}
