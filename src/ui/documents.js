// A knowledge base's documents, under the files that are on their way in or have failed.

import { ApiError, insist, path, request } from "./api.js";
import { openForm } from "./dialogs.js";
import { announce, h, patch } from "./dom.js";
import { count, dotted } from "./format.js";
import { openDocument } from "./passage.js";
import { badge, iconButton, loading, table } from "./widgets.js";

/** @import { Attachment, Contents } from "./types.js" */
/** @import { Uploads } from "./uploads.js" */
/** @import { Column, Tone } from "./widgets.js" */

/**
 * @typedef {object} Row
 * @property {string} key
 * @property {string} name
 * @property {keyof typeof STAGES} stage
 * @property {string} [note] The title, or what went wrong.
 * @property {number} [passages] Only a stored document has them.
 * @property {HTMLElement | false} [action]
 */

/** @satisfies {Record<string, [Tone, string]>} */
const STAGES = {
  waiting: ["idle", "Waiting"],
  uploading: ["warn", "Uploading"],
  attached: ["warn", "Indexing"],
  cancelled: ["idle", "Cancelled"],
  failed: ["bad", "Failed"],
  ready: ["good", "Ready"],
};
const FILTER_FROM = 8;

/**
 * @param {object} setup
 * @param {string} setup.name
 * @param {boolean} setup.mayWrite
 * @param {Uploads} setup.uploads
 * @param {() => void} setup.changed
 */
export function documentList({ name: base, mayWrite, uploads, changed }) {
  /** @type {{contents: Contents, attachments: Attachment[]} | undefined} */
  let known;
  const filterProps = { type: "search", placeholder: "Filter", "aria-label": "Filter documents", hidden: true };
  const filter = h("input", { ...filterProps, oninput: draw });
  const body = h("div", { class: "stack documents", tabindex: -1 }, loading());

  /** @type {Column<Row>[]} */
  const columns = [
    { title: "Name", kind: "main", cell: describe },
    { title: "Status", cell: ({ stage }) => badge(STAGES[stage][0], STAGES[stage][1]) },
    { title: "Passages", kind: "number optional", cell: ({ passages }) => passages?.toLocaleString("en") ?? "–" },
    { title: "Remove", kind: "action", cell: ({ action }) => action },
  ];

  /** @param {Row} row */
  function describe({ name, note, stage, passages }) {
    const open = { type: "button", class: "link", onclick: () => openDocument(base, name) };
    const label = passages === undefined ? name : h("button", open, name);
    return [label, note && h("span", stage === "failed" ? "hint cause" : "hint", note)];
  }

  /**
   * @param {string} id
   * @param {string} name
   */
  function deleteButton(id, name) {
    const siblings = known?.contents.documents.filter(({ file_id }) => file_id === id).length ?? 0;
    const scope = siblings > 1 ? "Every document of its file is" : "It is";
    const confirm = () => {
      confirmDeletion({
        title: `Delete ${name}?`,
        consequence: `${scope} removed from the knowledge base “${base}”. This cannot be undone.`,
        files: [id],
        remove: () => request(path`v1/vector_stores/${base}/files/${id}`, { method: "DELETE" }),
        done() {
          changed();
          setTimeout(() => body.focus());
        },
      });
    };
    return mayWrite && iconButton("trash", `Delete ${name}`, confirm);
  }

  /** @returns {Row[]} */
  function localRows() {
    const listed = new Set(known?.attachments.map(({ id }) => id));
    return uploads.of(base).filter(({ id = "" }) => !listed.has(id)).map((upload, index) => {
      const dismiss = () => {
        uploads.forget([upload]);
        draw();
        body.focus();
      };
      const action = upload.stage === "failed" && iconButton("close", `Dismiss ${upload.name}`, dismiss);
      return { key: `upload ${index}`, name: upload.name, stage: upload.stage, note: upload.cause, action };
    });
  }

  /**
   * @param {Contents} contents
   * @param {Attachment[]} attachments
   * @returns {Row[]}
   */
  function storedRows({ documents, problems }, attachments) {
    const unfinished = attachments.filter(({ status }) => status !== "completed");
    const unfinishedIds = new Set(unfinished.map(({ id }) => id));
    const folder = () => h("span", { class: "hint", title: "Delete its file, or use `ragsplice remove`" }, "On disk");
    return [
      ...unfinished.map(/** @returns {Row} */ ({ id, status, last_error }) => {
        const stage = status === "failed" || status === "cancelled" ? status : "attached";
        const name = uploads.nameOf(id);
        return { key: `file ${id}`, name, stage, note: last_error?.message, action: deleteButton(id, name) };
      }),
      ...problems.map(/** @returns {Row} */ ({ file, cause }) => {
        return { key: `problem ${file}`, name: file, stage: "failed", note: cause, action: folder() };
      }),
      ...documents.filter(({ file_id }) => !unfinishedIds.has(file_id ?? "")).map(/** @returns {Row} */ (stored) => {
        const { document: name, title: note, passages, file_id } = stored;
        const action = file_id ? deleteButton(file_id, name) : folder();
        return { key: `document ${name}`, name, stage: "ready", note, passages, action };
      }),
    ];
  }

  function draw() {
    if (!known) return;
    const { contents, attachments } = known;
    const rows = [...localRows(), ...storedRows(contents, attachments)];
    const wanted = filter.value.trim().toLowerCase();
    const matches = rows.filter(({ name, note, stage }) => dotted(name, note, stage).toLowerCase().includes(wanted));
    const unlisted = contents.total - contents.documents.length;
    filter.hidden = rows.length < FILTER_FROM && !wanted;
    patch(
      body,
      matches.length
        ? table("Documents", matches, columns, ({ key }) => ({ "data-key": key }))
        : h("p", "card hint", rows.length ? "No document matches." : "No documents yet."),
      unlisted > 0 && h("p", "hint", `Not listed: ${count(unlisted, "more document")}. Searches cover them all.`),
    );
  }

  return {
    element: h("div", "stack", filter, body),
    draw,
    /**
     * @param {Contents} contents
     * @param {Attachment[]} attachments
     */
    show(contents, attachments) {
      known = { contents, attachments };
      draw();
    },
  };
}

/**
 * An upload outlives its knowledge base and may be in others, so deleting it is a choice of its own.
 * @param {object} deletion
 * @param {string} deletion.title
 * @param {string} deletion.consequence
 * @param {string[]} deletion.files
 * @param {() => Promise<unknown>} deletion.remove
 * @param {() => void} deletion.done
 */
export function confirmDeletion({ title, consequence, files, remove, done }) {
  const purge = h("input", { type: "checkbox", checked: true });
  const uploaded = files.length === 1 ? "the uploaded file" : `the ${files.length} uploaded files`;
  const choice = h("label", "check", purge, `Also delete ${uploaded}, from every other knowledge base too`);
  // A second try, after a failure, repeats nothing that has succeeded.
  let removed = false;
  const leftOver = [...files];
  openForm({
    title,
    fields: [h("p", {}, consequence), files.length > 0 && choice],
    action: "Delete",
    dangerous: true,
    failed: "It could not be deleted",
    async submit() {
      if (!removed) await remove();
      removed = true;
      for (; purge.checked && leftOver[0]; leftOver.shift()) {
        await insist(path`v1/files/${leftOver[0]}`, { method: "DELETE" }).catch((error) => {
          // Another key's upload is out of a scoped key's sight once it has left the knowledge base.
          if (!(error instanceof ApiError && error.status === 404)) throw error;
        });
      }
      announce("Deleted.");
      done();
    },
  });
}
