// What goes into a request beside its messages: the profile, and what overrides it.

import { actingFor, fetchStores } from "./api.js";
import { fill, h } from "./dom.js";
import { dotted } from "./format.js";
import { icon } from "./icons.js";
import { openOptions } from "./options-sheet.js";
import { Profiles, allows } from "./profiles.js";
import { button, notice } from "./widgets.js";

/** @import { Message, Overrides, Reach, Status } from "./types.js" */

export class Options {
  /** @type {Overrides} */
  #overrides = {};
  #status;
  #summary = h("span", "clipped");
  #advised = 0;
  profiles = new Profiles(() => void this.#advise());
  /** Says when the chosen options cannot search anything. */
  advice = h("div", "advice");
  element = h(
    "div",
    "options",
    this.profiles.control,
    h("button", { type: "button", class: "button quiet", onclick: () => this.#open() }, icon("options"), this.#summary),
  );

  /** @param {Status} status */
  constructor(status) {
    this.#status = status;
    this.override({});
  }

  /** @param {Overrides} changes */
  override(changes) {
    const { knowledge, upfront, triggers, grounding, filters, system, temperature, max_tokens } = Object.assign(
      this.#overrides,
      changes,
    );
    const { user, groups } = actingFor;
    this.#summary.textContent = dotted(
      "Options",
      (user || groups) && `as ${user || groups}`,
      knowledge && (knowledge.join(", ") || "no knowledge"),
      grounding && `grounding: ${grounding}`,
      filters && "filtered",
      upfront && `up front: ${upfront}`,
      triggers && (triggers.join(", ") || "no triggers"),
      system && "system message",
      temperature !== undefined && `temperature ${temperature}`,
      max_tokens !== undefined && `${max_tokens} tokens`,
    );
    if ("knowledge" in changes) void this.#advise();
  }

  /** Lists the models again if there were none, and forgets the knowledge bases that are gone. */
  async refresh() {
    await this.profiles.load();
    const names = this.#overrides.knowledge?.length ? await this.#baseNames().catch(() => undefined) : undefined;
    const { knowledge = [] } = this.#overrides;
    const left = knowledge.filter((name) => names?.includes(name) ?? true);
    if (left.length < knowledge.length) this.override({ knowledge: left.length ? left : undefined });
  }

  /**
   * @param {Message[]} messages
   * @param {object} forced Fields of the `ragsplice` key that beat the reader's.
   */
  request(messages, forced = {}) {
    const { system, temperature, max_tokens, ...retrieval } = this.#overrides;
    return {
      model: this.profiles.name,
      messages: system ? [{ role: "system", content: system }, ...messages] : messages,
      temperature,
      max_tokens,
      ragsplice: { ...retrieval, ...forced, progress: true },
    };
  }

  async #baseNames() {
    return [...(await fetchStores()).map(({ id }) => id), ...this.#status.sources];
  }

  #open() {
    const reset = () => {
      this.#overrides = {};
      Object.assign(actingFor, { user: "", groups: "" });
      this.override({ knowledge: undefined });
    };
    const change = (/** @type {Overrides} */ changes) => this.override(changes);
    openOptions({ chosen: this.#overrides, bases: this.#baseNames(), mayName: this.#status.identity, change, reset });
  }

  async #advise() {
    const turn = ++this.#advised;
    const reach = await this.profiles.reach();
    if (turn === this.#advised) fill(this.advice, reach && this.#obstacle(reach));
  }

  /** @param {Reach} reach */
  #obstacle(reach) {
    const { knowledge = reach.knowledge } = this.#overrides;
    const refused = knowledge.filter((name) => !allows(reach, name));
    const choose = button("Choose knowledge", () => this.#open());
    if (refused.length > 0) {
      const fix = ["Add it to the profile's ", h("code", {}, "optional_knowledge"), ", or choose another."];
      return notice("warn", h("p", {}, `This profile may not search ${refused.join(", ")}. `, fix), choose);
    }
    if (!reach.enabled) return notice("warn", "This profile does not search, so the plain model answers.");
    const why = "No knowledge base is chosen that this key may read, so the plain model answers.";
    return knowledge.length === 0 && notice("warn", h("p", {}, why), choose);
  }
}
