// A knowledge base's documents, under the files that are on their way in or have failed.

import { path, request } from "./api.js";
import { confirmDeletion } from "./deletion.js";
import { h, patch } from "./dom.js";
import { count, dotted, moment, size } from "./format.js";
import { openDocument } from "./passage.js";
import { uploads } from "./uploads.js";
import { badge, iconButton, loading, table } from "./widgets.js";

/** @import { Attachment, Contents } from "./types.js" */
/** @import { Column, Tone } from "./widgets.js" */

/**
 * @typedef {object} Row
 * @property {string} key
 * @property {string} name
 * @property {keyof typeof STAGES} stage
 * @property {string} [note] The title, or what went wrong.
 * @property {number} [passages] Only a stored document has them.
 * @property {Attachment} [attachment]
 * @property {HTMLElement | false} [action]
 */

/** @satisfies {Record<string, [Tone, string]>} */
const STAGES = {
  waiting: ["idle", "Waiting"],
  uploading: ["warn", "Uploading"],
  attached: ["warn", "Indexing"],
  cancelled: ["idle", "Cancelled"],
  failed: ["bad", "Failed"],
  "passed over": ["idle", "Passed over"],
  "read in part": ["warn", "Read in part"],
  ready: ["good", "Ready"],
};
const FILTER_FROM = 8;
const MAX_LISTED = 1000;

/**
 * @param {object} setup
 * @param {string} setup.name
 * @param {boolean} setup.mayWrite
 * @param {() => void} setup.changed
 * @param {() => void} setup.filtered Is called when the proxy has to be asked for the documents that match.
 */
export function documentList({ name: base, mayWrite, changed, filtered }) {
  /** @type {{contents: Contents, attachments: Attachment[]} | undefined} */
  let known;
  const filterProps = { type: "search", placeholder: "Filter", "aria-label": "Filter documents", hidden: true };
  const filter = h("input", { ...filterProps, oninput: () => [draw(), isPartial() && filtered()] });
  const body = h("div", { class: "stack documents", tabindex: -1 }, loading());

  /** @type {Column<Row>[]} */
  const columns = [
    { title: "Name", kind: "main", cell: describe },
    { title: "Status", cell: ({ stage }) => badge(STAGES[stage][0], STAGES[stage][1]) },
    { title: "Passages", kind: "number optional", cell: ({ passages }) => passages?.toLocaleString("en") ?? "–" },
    { title: "Size", kind: "number optional", cell: ({ attachment }) => attachment && size(attachment.usage_bytes) },
    { title: "Added", kind: "optional", cell: ({ attachment }) => attachment && moment(attachment.created_at) },
    { title: "Remove", kind: "action", cell: ({ action }) => action },
  ];

  function isPartial() {
    return (known?.contents.total ?? 0) > MAX_LISTED;
  }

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
      void confirmDeletion({
        title: `Delete ${name}?`,
        consequence: `${scope} removed from the knowledge base “${base}”. This cannot be undone.`,
        base,
        id,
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
    return uploads
      .of(base)
      .filter(({ id = "" }) => !listed.has(id))
      .map((upload, index) => {
        const dismiss = () => {
          uploads.forget([upload]);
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
  function storedRows({ documents, problems, passed_over }, attachments) {
    const unfinished = attachments.filter(({ status }) => status !== "completed");
    const unfinishedIds = new Set(unfinished.map(({ id }) => id));
    const byId = new Map(attachments.map((attachment) => [attachment.id, attachment]));
    const folder = () => h("span", { class: "hint", title: "Delete its file, or use `ragsplice remove`" }, "On disk");
    return [
      ...unfinished.map(
        /** @returns {Row} */ (attachment) => {
          const {
            id,
            status,
            last_error,
            ragsplice: { filename: name },
          } = attachment;
          const stage = status === "failed" || status === "cancelled" ? status : "attached";
          return {
            key: `file ${id}`,
            name,
            stage,
            note: last_error?.message,
            attachment,
            action: deleteButton(id, name),
          };
        },
      ),
      ...problems.map(
        /** @returns {Row} */ ({ file, cause }) => {
          return { key: `problem ${file}`, name: file, stage: "failed", note: cause, action: folder() };
        },
      ),
      ...documents
        .filter(({ file_id }) => !unfinishedIds.has(file_id ?? ""))
        .map(
          /** @returns {Row} */ (stored) => {
            const { document: name, title, passages, file_id, warnings } = stored;
            const note = dotted(title, ...warnings);
            const action = file_id ? deleteButton(file_id, name) : folder();
            const stage = warnings.length ? "read in part" : "ready";
            return {
              key: `document ${name}`,
              name,
              stage,
              note,
              passages,
              attachment: byId.get(file_id ?? ""),
              action,
            };
          },
        ),
      ...passed_over.map(
        /** @returns {Row} */ ({ file, cause }) => {
          return { key: `passed over ${file}`, name: file, stage: "passed over", note: cause, action: folder() };
        },
      ),
    ];
  }

  function draw() {
    if (!known) return;
    const { contents, attachments } = known;
    const rows = [...localRows(), ...storedRows(contents, attachments)];
    const wanted = filter.value.trim().toLowerCase();
    const matches = rows.filter(({ name, note, stage }) => dotted(name, note, stage).toLowerCase().includes(wanted));
    const unlisted = contents.matching - contents.documents.length;
    const { problems, passed_over, read_in_part } = contents.counts;
    const gaps = Object.entries({ failed: problems, "read in part": read_in_part, "passed over": passed_over })
      .filter(([, files]) => files > 0)
      .map(([stage, files]) => `${count(files, "file")} ${stage}`);
    filter.hidden = rows.length < FILTER_FROM && !wanted;
    patch(
      body,
      gaps.length > 0 && h("p", "hint", dotted(...gaps)),
      matches.length
        ? table("Documents", matches, columns, ({ key }) => ({ "data-key": key }))
        : h("p", "card hint", rows.length || wanted ? "No document matches." : "No documents yet."),
      unlisted > 0 &&
        h("p", "hint", `Not listed: ${count(unlisted, "more document")}. Filter by name or title to reach them.`),
    );
  }

  return {
    element: h("div", "stack", filter, body),
    draw,
    /** What the proxy should filter by, where the list cannot hold every document. */
    words: () => (isPartial() ? filter.value.trim() : ""),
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
