// One answer, drawn as it streams.

import { path } from "./api.js";
import { announce, h, patch } from "./dom.js";
import { count, dotted, duration } from "./format.js";
import { icon } from "./icons.js";
import { renderProse } from "./prose.js";
import { streamChat } from "./stream.js";
import { badge, button, failure, loading, notice } from "./widgets.js";

/** @import { Chunk, Citation, Report, Reviewed, Splice, Status, Usage } from "./types.js" */

const CUT_SHORT = new Map([
  ["length", "Reached the token limit"],
  ["content_filter", "Ended by the upstream's filter"],
]);

export class Answer {
  text = "";
  /** @type {Splice[]} */
  splices = [];
  /** @type {Citation[]} */
  citations = [];
  /** @type {"streaming" | "finished" | "stopped" | "failed"} */
  state = "streaming";
  /**
   * Offered if the answer fails.
   * @type {(() => void) | undefined}
   */
  retry;

  #thoughts = h("p", "verbatim");
  #reasoning = h("details", { class: "reasoning", hidden: true }, h("summary", {}, "Reasoning"), this.#thoughts);
  #body = h("div", "stack");
  element = h("div", "answer", this.#reasoning, this.#body);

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
      for await (const chunk of streamChat(request, signal)) {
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
      renderProse(this),
      this.state === "finished" && !this.text && h("p", "hint", "The model wrote no text."),
      this.state === "failed" && failure("The answer failed", this.#outcome.error, this.retry),
      streaming ? loading(this.#activity()) : this.state !== "failed" && this.#footer(),
    );
  }

  /** @param {Chunk} chunk */
  #take({ choices, ragsplice, usage }) {
    const { delta = {}, finish_reason: finish } = choices?.[0] ?? {};
    const text = textOf(delta.content) + textOf(delta.refusal);
    const thought = textOf(delta.reasoning_content ?? delta.reasoning);
    this.text += text;
    if (text) this.#outcome.firstMs ??= performance.now() - this.#started;
    if (thought) {
      this.#thoughts.append(thought);
      this.#reasoning.hidden = false;
    }
    if (finish) this.#outcome.finish = finish;
    if (usage) this.#outcome.usage = usage;
    if (!ragsplice) return;
    if (!("progress" in ragsplice)) {
      this.#outcome.report = ragsplice;
      this.citations = ragsplice.citations;
    } else if (ragsplice.progress.type === "searched") {
      this.splices.push({ ...ragsplice.progress, at: this.text.length });
    } else if (ragsplice.progress.type === "reviewed") {
      this.#reviews.push(ragsplice.progress);
    }
  }

  #activity() {
    const last = this.splices.at(-1);
    if (last?.spliced && last.at === this.text.length) return "Reading the new passages…";
    if (this.text) return "Writing…";
    return this.#reasoning.hidden ? "Waiting for the model…" : "Reasoning…";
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
    const inspect = report && this.#inspectable && { class: "button quiet", href: path`#/turns/${report.turn_id}` };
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
      const said = await navigator.clipboard.writeText(this.text).then(() => "Copied", () => "Not copied");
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
