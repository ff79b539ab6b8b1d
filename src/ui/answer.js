// One answer, drawn as it streams.

import { path } from "./api.js";
import { announce, h, patch } from "./dom.js";
import { count, dotted, duration } from "./format.js";
import { icon } from "./icons.js";
import { reasoning, renderProse } from "./prose.js";
import { streamChat } from "./stream.js";
import { latest } from "./verdict.js";
import { badge, button, failure, loading, notice } from "./widgets.js";

/** @import { Chunk, Citation, Marker, Progress, Report, Reviewed } from "./types.js" */
/** @import { Sentence, Splice, Status, Usage, Withheld } from "./types.js" */

const CUT_SHORT = new Map([
  ["length", "Reached the token limit"],
  ["content_filter", "Ended by the upstream's filter"],
]);

export class Answer {
  text = "";
  /** @type {Splice[]} */
  splices = [];
  /** @type {Withheld[]} */
  withheld = [];
  /** @type {Sentence[]} */
  sentences = [];
  /** @type {Marker[]} */
  markers = [];
  /** @type {Citation[]} */
  citations = [];
  /** @type {"streaming" | "finished" | "stopped" | "failed"} */
  state = "streaming";
  /**
   * Offered if the answer fails.
   * @type {(() => void) | undefined}
   */
  retry;

  #body = h("div", "stack");
  element = h("div", "answer", this.#body);

  #thought = "";
  /** The length of `text` as the proxy counts it. */
  #characters = 0;
  #turn = "";
  #inspectable;
  /** @type {Reviewed[]} */
  #reviews = [];
  /** @type {{report?: Report, usage?: Usage, finish?: string, error?: unknown, firstMs?: number, ms?: number}} */
  #outcome = {};
  #started = performance.now();
  #frame = 0;

  /** @param {Status} status */
  constructor(status) {
    this.outside = status.sources;
    this.#inspectable = status.recording && status.rights.inspect;
  }

  /**
   * @param {object} request
   * @param {AbortSignal} signal
   */
  async stream(request, signal) {
    this.draw();
    try {
      for await (const chunk of streamChat(request, signal, (turn) => (this.#turn = turn))) {
        this.#take(chunk);
        this.#frame ||= requestAnimationFrame(() => this.draw());
      }
      this.state = "finished";
    } catch (error) {
      this.state = signal.aborted ? "stopped" : "failed";
      this.#outcome.error = error;
    }
    this.#outcome.ms = performance.now() - this.#started;
    this.draw();
    announce(`The answer has ${this.state}. ${this.text}`);
  }

  draw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    const streaming = this.state === "streaming";
    this.element.dataset.state = this.state;
    this.element.ariaBusy = String(streaming);
    patch(
      this.#body,
      this.#reviews.map(({ draft, score, critique }) => {
        return notice("idle", h("strong", {}, `Draft ${draft} scored ${score} of 5`), h("p", {}, critique));
      }),
      this.#thought && h("div", { "data-key": "reasoning" }, reasoning(this.#thought)),
      renderProse(this),
      this.state === "finished" && !this.text && h("p", "hint", "The model wrote no text."),
      this.state === "failed" && failure("The answer failed", this.#outcome.error, this.retry),
      streaming ? loading(this.#activity()) : this.#footer(),
    );
  }

  /** @param {Chunk} chunk */
  #take({ choices, ragsplice, usage }) {
    const { delta = {}, finish_reason: finish } = choices?.[0] ?? {};
    const text = textOf(delta.content) + textOf(delta.refusal);
    this.#thought += textOf(delta.reasoning_content ?? delta.reasoning);
    this.text += text;
    this.#characters += Array.from(text).length;
    if (text) this.#outcome.firstMs ??= performance.now() - this.#started;
    if (finish) this.#outcome.finish = finish;
    if (usage) this.#outcome.usage = usage;
    if (!ragsplice) return;
    if ("progress" in ragsplice) return this.#follow(ragsplice.progress);
    this.#outcome.report = ragsplice;
    ({ citations: this.citations, sentences: this.sentences, markers: this.markers } = ragsplice);
  }

  /** @param {Progress} progress */
  #follow(progress) {
    const offset = this.#characters;
    if (progress.type === "searched") {
      const numbers = progress.passages.map(([n]) => n);
      this.splices.push({ ...progress, passages: numbers, offset });
      this.citations.push(...progress.sources.map((source, index) => ({ ...source, n: numbers[index] ?? 0 })));
    } else if (progress.type === "checked") {
      this.sentences = latest([...this.sentences, ...progress.sentences]);
      this.markers.push(...progress.markers);
    } else if (progress.type === "withheld") {
      this.withheld.push({ ...progress, offset });
    } else if (progress.type === "reviewed") {
      this.#reviews.push(progress);
    }
  }

  #activity() {
    const last = this.splices.at(-1);
    if (last?.spliced && last.offset === this.#characters) return "Reading the new passages…";
    if (this.text) return "Writing…";
    return this.#thought ? "Reasoning…" : "Waiting for the model…";
  }

  #footer() {
    const { report, usage, finish = "", firstMs, ms = 0 } = this.#outcome;
    const about = report?.usage_estimated ? "~" : "";
    const facts = [
      report && count(report.legs, "leg"),
      firstMs !== undefined && `first word ${duration(firstMs)}`,
      report && report.pause_ms > 0 && `paused ${duration(report.pause_ms)}`,
      `total ${duration(ms)}`,
      usage && `${about}${count(usage.prompt_tokens + usage.completion_tokens, "token")}`,
    ].map((fact) => fact && fact.replaceAll(" ", "\u00a0"));
    const cutShort = this.state === "stopped" ? "Stopped" : CUT_SHORT.get(finish);
    const inspect = this.#turn && this.#inspectable && { class: "button quiet", href: path`#/turns/${this.#turn}` };
    return h(
      "footer",
      {},
      cutShort && badge("idle", cutShort),
      report?.degraded.map((part) => badge("warn", `Degraded: ${part}`)),
      h("span", "facts", dotted(...facts)),
      h("span", "actions", this.#copyButton(), inspect && h("a", inspect, icon("pulse"), "Inspect")),
    );
  }

  /** Browsers have a clipboard on secure origins only. */
  #copyButton() {
    if (!this.text || !navigator.clipboard) return null;
    const copy = async () => {
      const said = await navigator.clipboard.writeText(this.text).then(
        () => "Copied",
        () => "Not copied",
      );
      this.element.querySelector(".copy")?.lastChild?.replaceWith(said);
      announce(said);
      setTimeout(() => this.draw(), 1500);
    };
    return button("Copy", copy, { symbol: "copy", kind: "quiet copy" });
  }
}

/**
 * Some upstreams send content as a list of parts.
 * @param {unknown} content
 * @returns {string}
 */
function textOf(content) {
  if (Array.isArray(content)) return content.map((part) => textOf(part?.text)).join("");
  return typeof content === "string" ? content : "";
}
