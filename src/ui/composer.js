// The box in which a question is typed, with the button that sends it or stops its answer.

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";

/** @import { Options } from "./options.js" */

export class Composer {
  /** @type {AbortController | null} */
  #running = null;
  #tasks = 0;
  #lastQuestion = "";
  #input;
  #button = h("button", { type: "button", onclick: (/** @type {MouseEvent} */ event) => this.#press(event) });
  #adviceSlot = h("div");
  #optionsSlot = h("div", "slot");
  #options;
  #ask;
  #action;

  /**
   * @param {object} setup
   * @param {Options} setup.options
   * @param {string} setup.action
   * @param {string} setup.placeholder
   * @param {(question: string, signal: AbortSignal) => Promise<unknown>} setup.ask
   * @param {HTMLElement} [setup.extra]
   */
  constructor({ options, action, placeholder, ask, extra }) {
    this.#options = options;
    this.#action = action;
    this.#ask = ask;
    this.#input = h("textarea", { rows: 1, dir: "auto", "aria-label": "Question", placeholder });
    this.#input.oninput = () => this.#fit();
    this.#input.onkeydown = (event) => this.#type(event);
    const bar = h("div", "bar", this.#optionsSlot, extra, this.#button);
    this.element = h("div", {}, this.#adviceSlot, h("div", "composer", this.#input, bar));
    this.#drawButton();
  }

  /** @param {AbortSignal} signal Fires when the view is left. */
  enter(signal) {
    // The views share one set of options.
    this.#optionsSlot.append(this.#options.element);
    this.#adviceSlot.append(this.#options.advice);
    void this.#options.refresh();
    document.addEventListener("keydown", (event) => this.#shortcut(event), { signal });
    if (matchMedia("(pointer: fine)").matches) this.focus();
  }

  focus() {
    this.#input.focus();
  }

  stop() {
    this.#running?.abort();
  }

  /** @param {string} question */
  async run(question) {
    if (!this.#running) await this.join((signal) => this.#ask(question, signal));
  }

  /**
   * Runs a task beside those under way. Stop ends them all.
   * @param {(signal: AbortSignal) => Promise<unknown>} task
   */
  async join(task) {
    this.#running ??= new AbortController();
    this.#tasks++;
    this.#drawButton();
    await task(this.#running.signal);
    if (--this.#tasks === 0) this.#running = null;
    this.#drawButton();
  }

  /** @param {MouseEvent} event */
  #press({ detail: clicks }) {
    // The first click of a double one has turned Send into Stop.
    if (clicks > 1) return;
    if (this.#running) this.stop();
    else void this.#submit();
  }

  async #submit() {
    const hasProfile = await this.#options.profiles.check();
    const question = this.#input.value.trim();
    if (!hasProfile || this.#running) return;
    this.focus();
    if (!question) return;
    this.#lastQuestion = question;
    this.#input.value = "";
    this.#fit();
    await this.run(question);
  }

  /** @param {KeyboardEvent} event */
  #type(event) {
    if (event.isComposing || event.shiftKey) return;
    if (event.key === "Enter") {
      event.preventDefault();
      void this.#submit();
    } else if (event.key === "ArrowUp" && !this.#input.value) {
      event.preventDefault();
      this.#input.value = this.#lastQuestion;
      this.#fit();
    }
  }

  /** @param {KeyboardEvent} event */
  #shortcut(event) {
    if (document.querySelector("dialog[open]") || event.isComposing || event.ctrlKey || event.metaKey) return;
    if (event.key === "Escape") this.stop();
    if (event.key === "/" && !document.activeElement?.matches("input, textarea, select")) {
      event.preventDefault();
      this.focus();
    }
  }

  #fit() {
    this.#input.style.height = "auto";
    this.#input.style.height = `${this.#input.scrollHeight}px`;
  }

  #drawButton() {
    this.#button.className = this.#running ? "button" : "button primary";
    this.#button.title = this.#running ? "Escape" : "Enter; Shift+Enter starts a new line";
    fill(this.#button, this.#running ? [icon("stop"), "Stop"] : [icon("send"), this.#action]);
  }
}
