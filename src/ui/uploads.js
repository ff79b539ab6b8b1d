// Sends files to knowledge bases, one at a time, whichever view is shown meanwhile.

import { ApiError, insist, json, path } from "./api.js";
import { announce, h } from "./dom.js";
import { reason } from "./format.js";
import { icon } from "./icons.js";
import { button } from "./widgets.js";

/**
 * A file that the proxy does not list yet.
 * @typedef {object} Upload
 * @property {string} base
 * @property {string} name
 * @property {"waiting" | "uploading" | "attached" | "failed"} stage
 * @property {string} [id]
 * @property {string} [cause]
 */

const FORMATS = "Markdown, text, HTML, PDF, Word, PowerPoint, Excel, CSV or JSON";
const NAMES_PER_ROUND = 20;

/** Fires `change` at each step of an upload, and `attached` when the proxy starts reading one. */
export class Uploads extends EventTarget {
  /** @type {Upload[]} */
  #uploads = [];
  /** @type {Map<string, string>} */
  #names = new Map();
  #queue = Promise.resolve();

  /**
   * @param {string} base
   * @param {File[]} files
   */
  add(base, files) {
    for (const file of files) {
      /** @type {Upload} */
      const upload = { base, name: file.name, stage: "waiting" };
      this.#uploads.push(upload);
      this.#queue = this.#queue.then(() => this.#send(upload, file));
    }
    this.#changed();
  }

  /** @param {string} base */
  of(base) {
    return this.#uploads.filter((upload) => upload.base === base);
  }

  /** @param {string} base */
  attachedTo(base) {
    return this.of(base).filter(({ stage }) => stage === "attached");
  }

  /** @param {Upload[]} uploads */
  forget(uploads) {
    this.#uploads = this.#uploads.filter((upload) => !uploads.includes(upload));
  }

  /** @param {string} id */
  nameOf(id) {
    return this.#names.get(id) ?? id;
  }

  /**
   * An attachment has only its file's id.
   * @param {{id: string}[]} files
   */
  async learnNames(files) {
    const unknown = files.filter(({ id }) => !this.#names.has(id)).slice(0, NAMES_PER_ROUND);
    const learn = async (/** @type {{id: string}} */ { id }) => {
      /** @type {{filename: string}} */
      const { filename } = await json(path`v1/files/${id}`);
      this.#names.set(id, filename);
    };
    await Promise.allSettled(unknown.map(learn));
  }

  /**
   * @param {Upload} upload
   * @param {File} file
   */
  async #send(upload, file) {
    upload.stage = "uploading";
    this.#changed();
    const form = new FormData();
    form.set("purpose", "assistants");
    form.set("file", file);
    try {
      await file.slice(0, 1).arrayBuffer().catch(() => Promise.reject(new Error("It is a folder, or unreadable.")));
      /** @type {{id: string}} */
      const { id } = await (await insist("v1/files", { body: form })).json();
      upload.id = id;
      this.#names.set(id, file.name);
      await insist(path`v1/vector_stores/${upload.base}/files`, { body: { file_id: id } });
      upload.stage = "attached";
      announce(`${file.name} is uploaded.`);
      this.dispatchEvent(new Event("attached"));
    } catch (error) {
      const cutOff = error instanceof ApiError && error.status === 0;
      upload.stage = "failed";
      upload.cause = cutOff ? "The connection broke. The proxy may be down, or the file too large." : reason(error);
      announce(`${file.name} could not be uploaded. ${upload.cause}`);
      // Nothing would ever show a file that is in no knowledge base.
      if (upload.id) await insist(path`v1/files/${upload.id}`, { method: "DELETE" }).catch(() => {});
    }
    this.#changed();
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}

/**
 * @param {HTMLElement} target Takes dropped files, anywhere on it.
 * @param {(files: File[]) => void} take
 */
export function dropZone(target, take) {
  const input = h("input", { type: "file", multiple: true, hidden: true });
  input.onchange = () => {
    take([...(input.files ?? [])]);
    input.value = "";
  };
  const words = h("div", "grow", h("strong", {}, "Drop files here"), h("p", "hint", FORMATS));
  const choose = button("Choose files", () => input.click(), { kind: "primary" });
  const zone = h("div", "drop", h("span", "emblem", icon("upload")), words, choose, input);
  target.ondragover = ({ dataTransfer }) => void zone.classList.toggle("over", dataTransfer?.types.includes("Files"));
  target.ondragleave = () => zone.classList.remove("over");
  target.ondrop = ({ dataTransfer }) => {
    zone.classList.remove("over");
    take([...(dataTransfer?.files ?? [])]);
  };
  return zone;
}
