// Asks for the proxy's API key.

import { accepts, apiKey } from "./api.js";
import { closeDialogs, field, openForm } from "./dialogs.js";
import { h } from "./dom.js";
import { button } from "./widgets.js";

/** @param {() => void} changed */
export function askForKey(changed) {
  const input = h("input", { type: "password", required: true, autofocus: true, autocomplete: "off" });
  const use = (/** @type {string} */ key) => {
    apiKey.set(key);
    closeDialogs();
    changed();
  };
  closeDialogs();
  openForm({
    title: "Enter an API key",
    fields: [
      field("API key", input, "It is kept in this tab until you close it, and sent only to this proxy."),
      apiKey.get() &&
        h(
          "div",
          {},
          button("Forget the current key", () => use("")),
        ),
    ],
    action: "Use this key",
    failed: "The key was not accepted",
    async submit() {
      const key = input.value.trim();
      input.select();
      if (!/^[ -~]+$/.test(key)) throw new Error("A key has only ASCII letters, digits and punctuation.");
      if (!(await accepts(key))) throw new Error("The proxy does not know it.");
      use(key);
    },
  });
}
