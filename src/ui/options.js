// What goes into a request beside its messages: the profile, and what overrides it.

import { fetchStores, json } from "./api.js";
import { field, openDialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { dotted } from "./format.js";
import { icon } from "./icons.js";
import { TRIGGERS, triggerBadge } from "./splice.js";
import { button, failure, loading } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Message, Status } from "./types.js" */

/**
 * What is left out is the profile's or the model's to decide.
 * @typedef {object} Overrides
 * @property {string[]} [knowledge]
 * @property {string} [upfront]
 * @property {string[]} [triggers]
 * @property {string} [system]
 * @property {number} [temperature]
 * @property {number} [max_tokens]
 */

export class Options {
  /** @type {Overrides} */
  #overrides = {};
  #sources;
  /** @type {HTMLInputElement | HTMLSelectElement} */
  #profile = h("select", { "aria-label": "Profile" }, h("option", { value: "" }, "Loading…"));
  #summary = h("span", "clipped");
  element = h(
    "div",
    "options",
    this.#profile,
    h("button", { type: "button", class: "button quiet", onclick: () => this.#open() }, icon("options"), this.#summary),
  );
  #listed = this.#listProfiles();

  /** @param {Status} status */
  constructor(status) {
    this.#sources = status.sources;
    this.override({});
  }

  /** @param {Overrides} changes */
  override(changes) {
    const { knowledge, upfront, triggers, system, temperature, max_tokens } = Object.assign(this.#overrides, changes);
    this.#summary.textContent = dotted(
      "Options",
      knowledge && (knowledge.join(", ") || "no knowledge"),
      upfront && `up front: ${upfront}`,
      triggers && (triggers.join(", ") || "no triggers"),
      system && "system message",
      temperature !== undefined && `temperature ${temperature}`,
      max_tokens !== undefined && `${max_tokens} tokens`,
    );
  }

  /** Resolves to whether a profile is chosen, and tells the reader if not. */
  async check() {
    await this.#listed;
    return this.#profile.reportValidity();
  }

  /**
   * @param {Message[]} messages
   * @param {object} forced Fields of the `ragsplice` key that beat the reader's.
   */
  request(messages, forced = {}) {
    const { system, temperature, max_tokens, ...retrieval } = this.#overrides;
    return {
      model: this.#profile.value.trim(),
      messages: system ? [{ role: "system", content: system }, ...messages] : messages,
      temperature,
      max_tokens,
      ragsplice: { ...retrieval, ...forced, progress: true },
    };
  }

  /** A proxy that passes every name through may list none, and then the name is typed. */
  async #listProfiles() {
    /** @type {{data: {id: string}[]}} */
    const { data } = await json("v1/models").catch(() => ({ data: [] }));
    const control = data.length
      ? h("select", { "aria-label": "Profile" }, data.map(({ id }) => h("option", { value: id }, id)))
      : h("input", { "aria-label": "Model", placeholder: "Model name", required: true, spellcheck: "false" });
    this.#profile.replaceWith(control);
    this.#profile = control;
  }

  #open() {
    const { upfront, system } = this.#overrides;
    const knowledge = h("div", {}, loading());
    const when = ["", "always", "keyword", "never"].map((value) => {
      return h("option", { value, selected: value === upfront }, value || "As the profile says");
    });
    const upfrontChoice = h("select", {}, when);
    upfrontChoice.onchange = () => this.override({ upfront: upfrontChoice.value || undefined });
    const systemText = h("textarea", { rows: 3, placeholder: "None" }, system);
    systemText.oninput = () => this.override({ system: systemText.value.trim() || undefined });
    const triggers = [...TRIGGERS.keys()].filter((name) => name !== "upfront");
    const reset = () => {
      this.#overrides = {};
      this.override({});
      dialog.close();
    };
    const dialog = openDialog(
      "sheet",
      "Options",
      h("p", "hint", "They override the profile, for the requests of this page only."),
      knowledge,
      field("Search before the first word", upfrontChoice),
      this.#subset("triggers", "Triggers", triggers, (name) => [triggerBadge(name), TRIGGERS.get(name)]),
      field("System message", systemText),
      h(
        "div",
        "pair",
        field("Temperature", this.#number("temperature", { min: 0, max: 2, step: "any" })),
        field("Token limit", this.#number("max_tokens", { min: 1, step: 1 })),
      ),
      h("div", "row end", button("Reset", reset), button("Done", () => dialog.close(), { kind: "primary" })),
    );
    fetchStores().then(
      (stores) => {
        const names = new Set([...stores.map(({ id }) => id), ...this.#sources, ...(this.#overrides.knowledge ?? [])]);
        fill(knowledge, this.#subset("knowledge", "Knowledge bases", [...names], (name) => name));
      },
      (error) => fill(knowledge, failure("The knowledge bases could not be listed", error)),
    );
  }

  /**
   * @param {"knowledge" | "triggers"} name
   * @param {string} title
   * @param {string[]} values
   * @param {(value: string) => Child} describe
   */
  #subset(name, title, values, describe) {
    const chosen = this.#overrides[name];
    const inherit = h("input", { type: "checkbox", checked: !chosen });
    const boxes = values.map((value) => h("input", { type: "checkbox", value, checked: chosen?.includes(value) }));
    const onchange = (/** @type {Event} */ { target }) => {
      if (target !== inherit) inherit.checked = false;
      if (inherit.checked) for (const box of boxes) box.checked = false;
      const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
      this.override({ [name]: inherit.checked ? undefined : ticked });
    };
    const choices = boxes.map((box) => h("label", "check", box, describe(box.value)));
    const first = h("label", "check", inherit, "As the profile says");
    return h("fieldset", { onchange }, h("legend", {}, title), first, choices);
  }

  /**
   * @param {"temperature" | "max_tokens"} name
   * @param {Record<string, string | number>} range
   */
  #number(name, range) {
    const input = h("input", { type: "number", placeholder: "The model's", value: this.#overrides[name], ...range });
    input.oninput = () => {
      this.override({ [name]: input.value && input.validity.valid ? input.valueAsNumber : undefined });
    };
    return input;
  }
}
