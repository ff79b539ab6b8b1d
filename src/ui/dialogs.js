// Modal dialogs. The browser traps the focus, closes them on Escape, and gives the focus back.

import { fill, h } from "./dom.js";
import { button, failure, iconButton } from "./widgets.js";

/** @import { Child } from "./dom.js" */

/**
 * @param {"box" | "sheet"} kind In the middle, or along the side.
 * @param {string} title
 * @param {Child[]} content
 */
export function openDialog(kind, title, ...content) {
  const head = h(
    "header",
    {},
    h("h2", {}, title),
    iconButton("close", "Close", () => dialog.close()),
  );
  const props = { class: kind, "aria-label": title, onclose: () => dialog.remove() };
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", props, head, h("div", "content stack", ...content));
  // On the press, not the click, which a text selection that ends outside the dialog also causes.
  dialog.onmousedown = (event) => {
    if (event.target !== dialog) return;
    event.preventDefault();
    dialog.close();
  };
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector("mark")?.scrollIntoView({ block: "nearest" });
  return dialog;
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/**
 * A dialog that stays open, with the cause, if `submit` fails.
 * @param {object} form
 * @param {string} form.title
 * @param {Child} form.fields
 * @param {string} form.action The label of its main button.
 * @param {boolean} [form.dangerous] Starts with the focus on Cancel.
 * @param {string} form.failed
 * @param {() => Promise<void>} form.submit
 */
export function openForm({ title, fields, action, dangerous = false, failed, submit }) {
  const trouble = h("div");
  const cancel = button("Cancel", () => dialog.close());
  cancel.autofocus = dangerous;
  const confirm = h("button", `button ${dangerous ? "danger" : "primary"}`, action);
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true";
    try {
      await submit();
      dialog.close();
    } catch (error) {
      fill(trouble, failure(failed, error));
    }
    confirm.ariaDisabled = null;
  };
  const form = h("form", { class: "stack", onsubmit }, fields, trouble, h("div", "row end", cancel, confirm));
  const dialog = openDialog("box", title, form);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  return h("div", "field", h("label", {}, h("span", {}, label), control), hint && h("p", "hint", hint));
}
