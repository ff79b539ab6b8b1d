// The form in which the options are set. A value that cannot be used says so, and keeps the form open.

import { actingFor } from "./api.js";
import { field, openDialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { TRIGGERS, triggerBadge } from "./splice.js";
import { button, failure, loading } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Overrides } from "./types.js" */

/**
 * @typedef {object} Setup
 * @property {Overrides} chosen
 * @property {Promise<string[]>} bases
 * @property {boolean} mayName Whether the key may name a user.
 * @property {(changes: Overrides) => void} change
 * @property {() => void} reset
 */

const GROUNDING = {
  off: "off: no check",
  cite: "cite: check and cite",
  repair: "repair: also mend what is wrong",
  strict: "strict: send only what is supported",
};
const FILTER_EXAMPLE = '{"type": "eq", "key": "team", "value": "hr"}';

/** @param {Setup} setup */
export function openOptions(setup) {
  const { chosen, bases, change, reset } = setup;
  const knowledge = h("div", {}, loading());
  const system = h("textarea", { rows: 3, placeholder: "None" }, chosen.system);
  system.oninput = () => change({ system: system.value.trim() || undefined });
  const triggers = [...TRIGGERS.keys()].filter((name) => !["upfront", "unsupported", "critique"].includes(name));
  const isValid = () =>
    [...dialog.querySelectorAll("input, textarea")].every((it) => !isField(it) || it.reportValidity());
  const dialog = openDialog(
    "sheet",
    "Options",
    h("p", "hint", "They override the profile, for the requests of this page only."),
    knowledge,
    field("Grounding", choice(setup, "grounding", GROUNDING)),
    filterField(setup),
    identityFields(setup),
    field(
      "Search before the first word",
      choice(setup, "upfront", { always: "always", keyword: "keyword", never: "never" }),
    ),
    subset(setup, "triggers", "Triggers", triggers, (name) => [triggerBadge(name), TRIGGERS.get(name)]),
    field("System message", system),
    h(
      "div",
      "pair",
      numberField(setup, "temperature", "Temperature", { min: 0, max: 2, step: "any" }),
      numberField(setup, "max_tokens", "Token limit", { min: 1, step: 1 }),
    ),
    h(
      "div",
      "row end",
      button("Reset", () => [reset(), dialog.close()]),
      button("Done", () => isValid() && dialog.close(), { kind: "primary" }),
    ),
  );
  bases.then(
    (names) => {
      const all = [...new Set([...names, ...(chosen.knowledge ?? [])])];
      fill(
        knowledge,
        subset(setup, "knowledge", "Knowledge bases", all, (name) => name),
      );
    },
    (error) => fill(knowledge, failure("The knowledge bases could not be listed", error)),
  );
}

/** @param {Element} element */
function isField(element) {
  return element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
}

/**
 * @param {Setup} setup
 * @param {"grounding" | "upfront"} name
 * @param {Record<string, string>} labels
 */
function choice({ chosen, change }, name, labels) {
  const options = Object.entries({ "": "As the profile says", ...labels }).map(([value, label]) => {
    return h("option", { value, selected: value === chosen[name] }, label);
  });
  const select = h("select", {}, options);
  select.onchange = () => change({ [name]: select.value || undefined });
  return select;
}

/**
 * @param {Setup} setup
 * @param {"knowledge" | "triggers"} name
 * @param {string} title
 * @param {string[]} values
 * @param {(value: string) => Child} describe
 */
function subset({ chosen, change }, name, title, values, describe) {
  const inherit = h("input", { type: "checkbox", checked: !chosen[name] });
  const boxes = values.map((value) => h("input", { type: "checkbox", value, checked: chosen[name]?.includes(value) }));
  const onchange = (/** @type {Event} */ { target }) => {
    if (target !== inherit) inherit.checked = false;
    if (inherit.checked) for (const box of boxes) box.checked = false;
    change({ [name]: inherit.checked ? undefined : boxes.filter((box) => box.checked).map((box) => box.value) });
  };
  const choices = boxes.map((box) => h("label", "check", box, describe(box.value)));
  const first = h("label", "check", inherit, "As the profile says");
  return h("fieldset", { onchange }, h("legend", {}, title), first, choices);
}

/**
 * @param {string} label
 * @param {HTMLInputElement | HTMLTextAreaElement} control
 * @param {() => void} take Leaves the control invalid if its value is not used.
 */
function checkedField(label, control, take) {
  const problem = h("p", { class: "hint cause", role: "alert" });
  control.oninput = () => {
    take();
    problem.textContent = control.validity.valid ? "" : `Not used. ${control.validationMessage}`;
  };
  return h("div", "field", field(label, control), problem);
}

/**
 * @param {Setup} setup
 * @param {"temperature" | "max_tokens"} name
 * @param {string} label
 * @param {Record<string, string | number>} range
 */
function numberField({ chosen, change }, name, label, range) {
  const input = h("input", { type: "number", placeholder: "The model's", value: chosen[name], ...range });
  return checkedField(label, input, () => {
    change({ [name]: input.value && input.validity.valid ? input.valueAsNumber : undefined });
  });
}

/** @param {Setup} setup */
function filterField({ chosen, change }) {
  const props = { rows: 2, class: "code", placeholder: FILTER_EXAMPLE, spellcheck: "false" };
  const text = h("textarea", props, chosen.filters && JSON.stringify(chosen.filters));
  return checkedField("Filter on attributes", text, () => {
    const filters = text.value.trim() ? parseObject(text.value) : undefined;
    text.setCustomValidity(filters || !text.value.trim() ? "" : `Write a JSON object, such as ${FILTER_EXAMPLE}.`);
    change({ filters });
  });
}

/**
 * @param {string} text
 * @returns {object | undefined}
 */
function parseObject(text) {
  try {
    return text.trim().startsWith("{") ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

/** @param {Setup} setup */
function identityFields({ mayName, change }) {
  if (!mayName)
    return h("p", "hint", "To act as a user, enter a key that has ", h("code", {}, 'identity = "header"'), ".");
  const input = (/** @type {"user" | "groups"} */ name, /** @type {string} */ placeholder) => {
    const element = h("input", { value: actingFor[name], placeholder, autocomplete: "off" });
    element.oninput = () => {
      actingFor[name] = element.value.trim();
      change({});
    };
    return element;
  };
  return h(
    "div",
    "pair",
    field("Act as user", input("user", "Nobody")),
    field("Their groups", input("groups", "hr, staff")),
  );
}
