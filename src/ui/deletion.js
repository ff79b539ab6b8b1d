// Takes uploads out of a knowledge base, deletes those that nothing else holds, and says what happened to each.

import { ApiError, fetchFiles, insist, path } from "./api.js";
import { openDialog, openForm } from "./dialogs.js";
import { announce, fill, h } from "./dom.js";
import { count, dotted, moment, reason, size } from "./format.js";
import { button, failure, iconButton, loading } from "./widgets.js";

/** @import { StoredFile } from "./types.js" */

const NAMED = 8;

/**
 * @param {object} deletion
 * @param {string} deletion.title
 * @param {string} deletion.consequence
 * @param {string} deletion.base
 * @param {string} [deletion.id] One upload. With none, all of the knowledge base's.
 * @param {() => Promise<unknown>} deletion.remove
 * @param {() => void} deletion.done
 */
export async function confirmDeletion({ title, consequence, base, id, remove, done }) {
  const all = await fetchFiles().catch(
    (error) => void openDialog("box", title, failure("It cannot be deleted now", error)),
  );
  if (!all) return;
  const files = all.filter((file) => file.ragsplice.vector_store_ids.includes(base) && (!id || file.id === id));
  const others = (/** @type {StoredFile} */ file) => file.ragsplice.vector_store_ids.filter((name) => name !== base);
  const shared = files.filter((file) => others(file).length > 0);
  const own = files.filter((file) => others(file).length === 0);
  const purge = h("input", { type: "checkbox", checked: true });
  const uploaded = own.length === 1 ? "the uploaded file" : `the ${own.length} uploaded files`;
  openForm({
    title,
    fields: [
      h("p", {}, consequence),
      shared.length > 0 && fileList(shared.map((file) => [file.filename, `Stays in ${others(file).join(", ")}`])),
      own.length > 0 && h("label", "check", purge, `Also delete ${uploaded}. Otherwise look under Unused uploads.`),
    ],
    action: "Delete",
    dangerous: true,
    failed: "Nothing was deleted",
    async submit() {
      await remove();
      /** @type {[string, string][]} */
      const kept = [];
      for (const file of purge.checked ? own : []) {
        await deleteFile(file).catch((error) => kept.push([file.filename, whyKept(error)]));
      }
      announce(kept.length > 0 ? `Removed from ${base}, but still stored.` : "Deleted.");
      done();
      // After the form has closed, and after any change of view, which closes every dialog.
      if (kept.length > 0) setTimeout(() => reportKept(base, kept));
    },
  });
}

/** Lists the uploads that are in no knowledge base. They count against the quota, and can still be downloaded. */
export function openUnused() {
  const body = h("div", "stack", loading());
  openDialog(
    "sheet",
    "Unused uploads",
    h("p", "hint", "They are stored, but in no knowledge base that this key can see."),
    body,
  );
  const draw = async (/** @type {Node | false} */ problem = false) => {
    const unused = (await fetchFiles()).filter(({ ragsplice }) => ragsplice.vector_store_ids.length === 0);
    const row = (/** @type {StoredFile} */ file) => {
      const remove = () => {
        deleteFile(file)
          .then(
            () => draw(),
            (error) => draw(failure(`${file.filename} was not deleted`, error)),
          )
          .catch(fail);
      };
      const facts = h("p", "hint", dotted(size(file.bytes), moment(file.created_at)));
      return h(
        "li",
        "row",
        h("div", "grow", file.filename, facts),
        iconButton("trash", `Delete ${file.filename}`, remove),
      );
    };
    fill(body, problem, unused.length ? h("ul", "plain", unused.map(row)) : h("p", "card hint", "There are none."));
  };
  const fail = (/** @type {unknown} */ error) => fill(body, failure("The uploads could not be listed", error));
  draw().catch(fail);
}

/** @param {StoredFile} file */
function deleteFile({ id }) {
  return insist(path`v1/files/${id}`, { method: "DELETE" });
}

/** @param {unknown} error */
function whyKept(error) {
  const status = error instanceof ApiError ? error.status : 0;
  if (status === 404) return "This key can no longer see it. If another key uploaded it, only that key can delete it.";
  return status === 403 ? "It is also in a knowledge base that this key cannot reach." : reason(error);
}

/**
 * @param {string} base
 * @param {[name: string, why: string][]} kept
 */
function reportKept(base, kept) {
  const words = h(
    "p",
    {},
    `${count(kept.length, "upload has", "uploads have")} left ${base}, but could not be deleted.`,
  );
  const close = h(
    "div",
    "row end",
    button("OK", () => dialog.close(), { kind: "primary" }),
  );
  const dialog = openDialog("box", "Removed, but still stored", words, fileList(kept), close);
}

/** @param {[name: string, note: string][]} files */
function fileList(files) {
  const items = files.slice(0, NAMED).map(([name, note]) => h("li", {}, name, h("p", "hint", note)));
  return h("ul", "plain", items, files.length > NAMED && h("li", "hint", `And ${files.length - NAMED} more.`));
}
