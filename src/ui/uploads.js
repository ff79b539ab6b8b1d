// Sends files to knowledge bases, one at a time, whichever view is shown meanwhile.

import { ApiError, insist, path } from "./api.js";
import { announce } from "./dom.js";
import { reason, size } from "./format.js";
import { stored } from "./storage.js";

/** @import { Attachment, StoredFile } from "./types.js" */

/**
 * A file that the proxy does not list yet.
 * @typedef {object} Upload
 * @property {string} base
 * @property {string} name
 * @property {"waiting" | "uploading" | "attached" | "failed"} stage
 * @property {string} [id]
 * @property {string} [cause]
 */

/** What a form adds to its file. */
const FORM_BYTES = 1000;
const MAX_REMEMBERED = 1000;
const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [200, 3000];

/** Fires `change` at each step of an upload, and `attached` when the proxy starts reading one. */
class Uploads extends EventTarget {
  /** What has not reached a knowledge base is remembered, so that it is not lost unseen with the page. */
  #memory = stored("sessionStorage", "uploads");
  /** @type {Upload[]} */
  #uploads = JSON.parse(this.#memory.get() || "[]");
  #queue = Promise.resolve();

  constructor() {
    super();
    this.#abandon(["waiting", "uploading"], "The page was reloaded");
    addEventListener("beforeunload", (event) => {
      if (this.#uploads.some(({ stage }) => stage === "waiting" || stage === "uploading")) event.preventDefault();
    });
  }

  /**
   * @param {string} base
   * @param {File} file
   * @param {number} maxBytes
   * @param {Attachment[]} replaced
   */
  add(base, file, maxBytes, replaced) {
    /** @type {Upload} */
    const upload = { base, name: file.name, stage: "waiting" };
    this.#uploads = [
      ...this.#uploads.filter((it) => !(it.stage === "failed" && it.base === base && it.name === file.name)),
      upload,
    ];
    if (file.size + FORM_BYTES > maxBytes) {
      fail(
        upload,
        `It has ${size(file.size)}, and the limit is ${size(maxBytes)}. Split it, or raise limits.request_bytes.`,
      );
    }
    this.#queue = this.#queue.then(() => (upload.stage === "waiting" ? this.#send(upload, file, replaced) : undefined));
    this.#changed();
  }

  /** They were chosen under one key, and must not go out under another. */
  cancelWaiting() {
    this.#abandon(["waiting"], "The key changed");
  }

  /** @param {string} base */
  of(base) {
    return this.#uploads.filter((upload) => upload.base === base);
  }

  failures() {
    return this.#uploads.filter(({ stage }) => stage === "failed");
  }

  /** @param {string} base */
  attachedTo(base) {
    return this.of(base).filter(({ stage }) => stage === "attached");
  }

  /** @param {Upload[]} forgotten */
  forget(forgotten) {
    this.#uploads = this.#uploads.filter((upload) => !forgotten.includes(upload));
    this.#changed();
  }

  /**
   * @param {Upload["stage"][]} stages
   * @param {string} event
   */
  #abandon(stages, event) {
    for (const upload of this.#uploads.filter(({ stage }) => stages.includes(stage))) {
      const when = upload.stage === "waiting" ? "before it was sent" : "while it was being sent";
      fail(upload, `${event} ${when}. Choose it again.`);
    }
    this.#changed();
  }

  /**
   * @param {Upload} upload
   * @param {File} file
   * @param {Attachment[]} replaced
   */
  async #send(upload, file, replaced) {
    upload.stage = "uploading";
    this.#changed();
    const form = new FormData();
    form.set("purpose", "assistants");
    form.set("file", file);
    let id = "";
    try {
      await file
        .slice(0, 1)
        .arrayBuffer()
        .catch(() => Promise.reject(new Error("It is a folder, or unreadable.")));
      ({ id } = await (await insist("v1/files", { body: form })).json());
      await (replaced.length > 0 ? replace(upload.base, replaced, id) : attach(upload.base, id));
      Object.assign(upload, { id, stage: "attached" });
      announce(`${file.name} is uploaded.`);
    } catch (error) {
      const cutOff = error instanceof ApiError && error.status === 0;
      fail(upload, cutOff ? "The connection broke, or the page was closed. Choose it again." : reason(error));
      announce(`${file.name} could not be uploaded. ${upload.cause}`);
      if (id) await insist(path`v1/files/${id}`, { method: "DELETE" }).catch(() => {});
    }
    this.dispatchEvent(new Event("attached"));
    this.#changed();
  }

  #changed() {
    const unsent = this.#uploads.filter(({ stage }) => stage !== "attached").slice(-MAX_REMEMBERED);
    this.#memory.set(unsent.length > 0 ? JSON.stringify(unsent) : "");
    this.dispatchEvent(new Event("change"));
  }
}

export const uploads = new Uploads();

/**
 * @param {Upload} upload
 * @param {string} cause
 */
function fail(upload, cause) {
  Object.assign(upload, { stage: "failed", cause });
}

/**
 * @param {string} base
 * @param {string} id
 * @param {object} [attributes]
 */
function attach(base, id, attributes) {
  return insist(path`v1/vector_stores/${base}/files`, { body: { file_id: id, attributes } });
}

/**
 * Ends when the file has been read, and throws if it could not be.
 * @param {string} base
 * @param {string} id
 * @param {object} [attributes]
 */
async function attachAndWait(base, id, attributes) {
  /** @type {Attachment} */
  let attached = await (await attach(base, id, attributes)).json();
  for (let pause = FIRST_PAUSE_MS; attached.status === "in_progress"; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    attached = await (await insist(path`v1/vector_stores/${base}/files/${id}`, {})).json();
  }
  if (attached.status !== "completed") throw new Error(attached.last_error?.message ?? "It was cancelled");
}

/**
 * The old files give up their name first, and come back if the new one cannot be read.
 * @param {string} base
 * @param {Attachment[]} old Newest first. The new file gets its attributes, and with them its readers.
 * @param {string} id
 */
async function replace(base, old, id) {
  const route = (/** @type {string} */ file) => path`v1/vector_stores/${base}/files/${file}`;
  const detached = [];
  try {
    for (const attachment of old) {
      await insist(route(attachment.id), { method: "DELETE" });
      detached.push(attachment);
    }
    await attachAndWait(base, id, old[0]?.attributes);
  } catch (error) {
    await insist(route(id), { method: "DELETE" }).catch(() => {});
    const restored = await Promise.allSettled(detached.map((it) => attachAndWait(base, it.id, it.attributes)));
    const isBack = restored.every(({ status }) => status === "fulfilled");
    const state = isBack ? "The old file was kept." : "The old file is still stored, but has left this knowledge base.";
    throw new Error(`${reason(error)}. ${state}`, { cause: error });
  }
  // One that stays is in another knowledge base, or is listed among the unused uploads.
  for (const { id: file } of old) await deleteIfUnused(file).catch(() => {});
}

/** @param {string} id */
async function deleteIfUnused(id) {
  /** @type {StoredFile} */
  const { ragsplice } = await (await insist(path`v1/files/${id}`, {})).json();
  if (ragsplice.vector_store_ids.length === 0) await insist(path`v1/files/${id}`, { method: "DELETE" });
}
