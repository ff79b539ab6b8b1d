// The choice of a profile, and what it lets this key search.

import { json, path } from "./api.js";
import { h } from "./dom.js";

/** @import { Reach } from "./types.js" */

const NO_LIST = "No model is listed, perhaps because the upstream is down. Type a model's name, or send again later.";

export class Profiles {
  /** @type {HTMLInputElement | HTMLSelectElement} */
  control = h("select", { "aria-label": "Profile" }, h("option", { value: "" }, "Loading…"));
  /** @type {string[]} */
  #names = [];
  #changed;
  #listing;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
    this.#listing = this.#list();
  }

  get name() {
    return this.control.value.trim();
  }

  /** Asks again if none was listed and none has been typed. */
  async load() {
    await this.#listing;
    if (!this.name) await (this.#listing = this.#list());
  }

  /** Resolves to whether one is chosen, and tells the reader if not. */
  async check() {
    await this.load();
    this.control.setCustomValidity(this.name ? "" : NO_LIST);
    return this.control.reportValidity();
  }

  /** @returns {Promise<Reach | undefined>} Nothing if the proxy does not say. */
  async reach(name = this.name) {
    return name
      ? json(path`ragsplice/profiles/${name}`).then(
          (/** @type {Reach} */ reach) => reach,
          () => undefined,
        )
      : undefined;
  }

  /**
   * Chooses a profile that may search a knowledge base, the present one first. False if there is none.
   * @param {string} base
   */
  async chooseFor(base) {
    await this.load();
    for (const name of new Set([this.name, ...this.#names])) {
      const reach = await this.reach(name);
      if (reach && !allows(reach, base)) continue;
      this.control.value = name;
      return true;
    }
    return false;
  }

  /** A proxy that passes every name through may list none, and then the name is typed. */
  async #list() {
    /** @type {{data: {id: string}[]}} */
    const { data } = await json("v1/models").catch(() => ({ data: [] }));
    if (this.control instanceof HTMLInputElement && (data.length === 0 || this.name)) return;
    this.#names = data.map(({ id }) => id);
    const control = data.length
      ? h(
          "select",
          { "aria-label": "Profile" },
          this.#names.map((id) => h("option", { value: id }, id)),
        )
      : h("input", { "aria-label": "Model", placeholder: "Model name", spellcheck: "false" });
    control.onchange = this.#changed;
    this.control.replaceWith(control);
    this.control = control;
    this.#changed();
  }
}

/**
 * @param {Reach} reach
 * @param {string} base
 */
export function allows({ knowledge, optional_knowledge: optional }, base) {
  return [...knowledge, ...optional].some((name) => name === base || name === "*");
}
