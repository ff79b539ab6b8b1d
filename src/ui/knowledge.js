// The list of knowledge bases, beside the chosen one.

import { fetchStores, path, request } from "./api.js";
import { basePage } from "./base.js";
import { openUnused } from "./deletion.js";
import { field, openForm } from "./dialogs.js";
import { fill, h, patch } from "./dom.js";
import { count } from "./format.js";
import { poll } from "./poll.js";
import { uploads } from "./uploads.js";
import { button, empty, failure, loading, notice } from "./widgets.js";

/** @import { Options } from "./options.js" */
/** @import { Status, Store, View } from "./types.js" */

/** Long, because the routes under /v1 count against the key's rate limit. */
const IDLE_MS = 60_000;

/**
 * @param {Status} status
 * @param {Options} options
 * @returns {View}
 */
export function knowledgeView(status, options) {
  const unsent = h("div");
  const trouble = h("div");
  const list = h("nav", { class: "entries", "aria-label": "Knowledge bases" }, loading());
  const detail = h("div", { class: "scroller", tabindex: -1 });
  const create = status.rights.write && button("New", createBase, { symbol: "plus" });
  if (create) create.ariaLabel = "New knowledge base";
  const outside = status.sources.length > 0 && h("p", "hint", `Managed elsewhere: ${status.sources.join(", ")}`);
  const unused = status.rights.write && button("Unused uploads", openUnused, { symbol: "file", kind: "quiet" });
  const side = h(
    "aside",
    {},
    h("div", "row", h("h1", "grow", "Knowledge"), create),
    trouble,
    unsent,
    list,
    outside,
    unused,
  );
  const element = h("div", "split", side, detail);

  return {
    element,
    enter(asked, signal) {
      let shown = "";
      let listed = false;
      element.classList.toggle("has-item", asked !== "");
      fill(detail, loading());
      const drawUnsent = () => fill(unsent, failuresBeside(shown));
      uploads.addEventListener("change", drawUnsent, { signal });
      /** @returns {Promise<number>} */
      const refresh = async () => {
        const stores = await fetchStores(signal);
        const name = shown || asked || stores[0]?.id;
        listed = true;
        fill(trouble);
        patch(list, stores.length ? stores.map((store) => entry(store, name)) : h("p", "hint", "None yet."));
        if (!name) patch(detail, noBases(status));
        else if (!shown) fill(detail, basePage({ name, status, options, signal, changed: hurry }));
        shown = name ?? "";
        drawUnsent();
        return IDLE_MS;
      };
      const hurry = poll(signal, refresh, (error) => {
        patch(
          trouble,
          failure("The knowledge bases could not be listed", error, () => hurry()),
        );
        if (!listed) for (const part of [list, detail]) fill(part);
      });
    },
  };
}

/**
 * @param {Store} store
 * @param {string | undefined} current
 */
function entry({ id, ragsplice }, current) {
  const props = { href: path`#/knowledge/${id}`, "data-key": id, "aria-current": id === current && "true" };
  return h("a", props, h("span", "title", id), h("span", "hint", count(ragsplice.documents, "document")));
}

/**
 * The failed uploads that the shown knowledge base does not list. This key may not even see theirs.
 * @param {string} shown
 */
function failuresBeside(shown) {
  const failed = uploads.failures().filter(({ base }) => base !== shown);
  const items = failed.map(({ name, base, cause }) => h("li", {}, `${name}, for ${base}`, h("p", "hint", cause)));
  const details = h(
    "details",
    {},
    h("summary", {}, `${count(failed.length, "file")} not uploaded`),
    h("ul", "plain", items),
  );
  return (
    failed.length > 0 &&
    notice(
      "warn",
      details,
      button("Dismiss", () => uploads.forget(failed), { kind: "quiet" }),
    )
  );
}

/** @param {Status} status */
function noBases({ rights }) {
  const what = h("p", {}, "A knowledge base is a named set of documents that a profile can search.");
  const create = rights.write && button("Create one", createBase, { kind: "primary" });
  return empty("file", rights.write ? "No knowledge bases yet" : "This key has no knowledge base", what, create);
}

function createBase() {
  const input = h("input", { required: true, autofocus: true, maxlength: 64, autocomplete: "off" });
  openForm({
    title: "New knowledge base",
    fields: field("Name", input, "Up to 64 letters, digits, spaces, hyphens, underscores or dots."),
    action: "Create",
    failed: "It could not be created",
    async submit() {
      const name = input.value.trim();
      // The API would give back the one that exists.
      if ((await fetchStores()).some(({ id }) => id === name)) throw new Error("There is one of this name already.");
      await request("v1/vector_stores", { body: { name } });
      const hash = path`#/knowledge/${name}`;
      if (location.hash === hash) dispatchEvent(new HashChangeEvent("hashchange"));
      else location.hash = hash;
    },
  });
}
