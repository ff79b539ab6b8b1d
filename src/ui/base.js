// One knowledge base: its uploads, its documents, and a search to try.

import { ApiError, fetchStatus, json, path, request } from "./api.js";
import { confirmDeletion } from "./deletion.js";
import { openDialog } from "./dialogs.js";
import { documentList } from "./documents.js";
import { fill, h, patch } from "./dom.js";
import { dropZone, offer } from "./drop.js";
import { count } from "./format.js";
import { icon } from "./icons.js";
import { poll } from "./poll.js";
import { trialSearch } from "./trial.js";
import { uploads } from "./uploads.js";
import { button, empty, failure, loading, notice, section } from "./widgets.js";

/** @import { Options } from "./options.js" */
/** @import { Attachment, Contents, Status } from "./types.js" */

const SHORTEST_PAUSE_MS = 250;
const WHILE_BUSY_MS = 3000;

/**
 * @param {object} setup
 * @param {string} setup.name
 * @param {Status} setup.status
 * @param {Options} setup.options
 * @param {AbortSignal} setup.signal
 * @param {() => void} setup.changed Is called when the number of documents changes.
 */
export function basePage({ name, status, options, signal, changed }) {
  const mayWrite = status.rights.write;
  /** @type {Attachment[]} */
  let attachments = [];
  /** @type {number | undefined} */
  let total;
  // Listing the attachments counts against the key's rate limit, so it is done only when they are likely to differ.
  let stale = true;
  let touched = 0;
  const summary = h("p", "hint", "\u00a0");
  const state = h("div", "stack");
  const documents = documentList({ name, mayWrite, changed: touch, filtered: () => hurry() });
  const trial = trialSearch(name, signal);
  /** @type {string[]} */
  let onDisk = [];

  function touch() {
    stale = true;
    touched = performance.now();
    hurry();
  }

  async function listAttachments() {
    const started = performance.now();
    /** @type {{data: Attachment[]}} */
    const { data } = await json(path`v1/vector_stores/${name}/files?limit=10000`, { signal });
    // What the trial search shows may have been deleted or replaced.
    if (attachments.some((old) => !data.some(({ id }) => id === old.id))) trial.clear();
    attachments = data;
    stale = touched >= started || data.some((file) => file.status === "in_progress");
  }

  async function refresh() {
    // The attachments come first: one that is completed by then is sure to be among the documents.
    const sent = stale ? uploads.attachedTo(name) : [];
    if (stale) await listAttachments();
    /** @type {[Contents, Status]} */
    const [contents, { passages_to_embed: backlog }] = await Promise.all([
      json(path`ragsplice/knowledge/${name}?q=${documents.words()}`, { signal }),
      fetchStatus(signal),
    ]);
    uploads.forget(sent);
    onDisk = contents.documents.filter(({ file_id }) => !file_id).map(({ document }) => document);
    documents.show(contents, attachments);
    documents.element.hidden = false;
    summary.textContent = count(contents.total, "document");
    if (total !== undefined && total !== contents.total) {
      stale = true;
      if (contents.total < total) trial.clear();
      changed();
    }
    total = contents.total;

    const reading = attachments.filter((file) => file.status === "in_progress").length;
    patch(state, progress(reading, attachments.length), backlog ? backlogNotice(backlog) : null);
    if (!reading && !backlog) return undefined;
    // Most files are done in a moment, and one that is not may take long.
    return Math.min(WHILE_BUSY_MS, SHORTEST_PAUSE_MS + (performance.now() - touched) / 2);
  }

  /** @param {File[]} files */
  async function take(files) {
    // The list may be a minute old. If it cannot be renewed, the upload will show the cause.
    await listAttachments().catch(() => {});
    offer(name, files, status.request_bytes, attachments, onDisk);
  }

  async function chat() {
    if (await options.profiles.chooseFor(name)) {
      options.override({ knowledge: [name] });
      location.hash = "#/chat";
      return;
    }
    const fix = ["Add it to a profile's ", h("code", {}, "knowledge"), " or ", h("code", {}, "optional_knowledge")];
    openDialog(
      "box",
      `No profile may search ${name}`,
      h("p", {}, fix, " in the settings. Until then, try a search below."),
    );
  }

  function deleteBase() {
    void confirmDeletion({
      title: `Delete ${name}?`,
      consequence: `The knowledge base and its ${count(total ?? 0, "document")} are removed. This cannot be undone.`,
      base: name,
      remove: () => request(path`v1/vector_stores/${name}`, { method: "DELETE" }),
      done() {
        // Entering the view again is what makes it choose another base.
        history.replaceState(null, "", "#/knowledge");
        dispatchEvent(new HashChangeEvent("hashchange"));
      },
    });
  }

  const back = h("a", { class: "button quiet back", href: "#/knowledge" }, icon("back"), "All knowledge bases");
  const head = h(
    "header",
    "row",
    h("div", "grow", h("h2", "headline", name), summary),
    button("Chat with it", chat, { symbol: "chat" }),
    mayWrite && button("Delete", deleteBase, { symbol: "trash" }),
  );
  const page = h("div", "page", back, head);
  page.append(
    mayWrite
      ? dropZone(page, status.request_bytes, (files) => void take(files))
      : notice("idle", "This key may only read. Uploading and deleting take ", h("code", {}, "write = true"), "."),
    state,
    section("Documents", documents.element),
    section("Try a search", trial.element),
  );
  const hurry = poll(signal, refresh, (error) => {
    const gone = error instanceof ApiError && error.status === 404;
    if (gone) fill(page, back, empty("file", "No such knowledge base", h("p", {}, error.message)));
    else patch(state, failure("The documents could not be listed", error));
    documents.element.hidden = total === undefined;
  });
  uploads.addEventListener("attached", touch, { signal });
  uploads.addEventListener("change", documents.draw, { signal });
  return page;
}

/**
 * @param {number} reading
 * @param {number} files
 */
function progress(reading, files) {
  const bar = h("progress", { value: files - reading, max: files, "aria-label": "Uploads indexed" });
  return reading > 0 && h("div", "indexing", loading(`Indexing ${count(reading, "file")}…`), bar);
}

/** @param {number} backlog */
function backlogNotice(backlog) {
  return notice("idle", `Still to embed, in all bases: ${count(backlog, "passage")}. Keyword search works already.`);
}
