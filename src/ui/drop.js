// Takes files for a knowledge base, and asks before one replaces another of its name.

import { openDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { count, moment, size } from "./format.js";
import { icon } from "./icons.js";
import { uploads } from "./uploads.js";
import { button } from "./widgets.js";

/** @import { Attachment } from "./types.js" */

const FORMATS = "PDF, Office and OpenDocument files, Markdown, text, HTML, CSV, JSON, e-mails and pictures";

/**
 * @param {HTMLElement} target Takes dropped files, anywhere on it.
 * @param {number} maxBytes
 * @param {(files: File[]) => void} take
 */
export function dropZone(target, maxBytes, take) {
  const input = h("input", { type: "file", multiple: true, hidden: true });
  input.onchange = () => {
    take([...(input.files ?? [])]);
    input.value = "";
  };
  const words = h(
    "div",
    "grow",
    h("strong", {}, "Drop files here"),
    h("p", "hint", `${FORMATS}, up to ${size(maxBytes)} each`),
  );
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

/**
 * @param {string} base
 * @param {File[]} files
 * @param {number} maxBytes
 * @param {Attachment[]} attached Newest first.
 * @param {string[]} onDisk The names of documents that no upload can replace.
 */
export function offer(base, files, maxBytes, attached, onDisk) {
  const namesakes = (/** @type {File} */ file) => attached.filter(({ ragsplice }) => ragsplice.filename === file.name);
  const queued = uploads
    .of(base)
    .filter(({ stage }) => stage !== "failed")
    .map(({ name }) => name);
  const clashes = files.filter((file) => namesakes(file).length > 0 || [...onDisk, ...queued].includes(file.name));
  for (const file of files) if (!clashes.includes(file)) uploads.add(base, file, maxBytes, []);
  if (clashes.length === 0) return;

  const describe = (/** @type {File} */ file) => {
    const [old] = namesakes(file);
    const other = onDisk.includes(file.name) ? "Read from disk, so it cannot be replaced here" : "Still being sent";
    return h(
      "li",
      {},
      file.name,
      h("p", "hint", old ? `${size(old.usage_bytes)}, added ${moment(old.created_at)}` : other),
    );
  };
  const answer = (/** @type {(file: File) => Attachment[]} */ replaced) => () => {
    for (const file of clashes) uploads.add(base, file, maxBytes, replaced(file));
    dialog.close();
  };
  const canReplace = clashes.some((file) => namesakes(file).length > 0);
  const dialog = openDialog(
    "box",
    `${base} has ${clashes.length === 1 ? "a file of this name" : `${count(clashes.length, "file")} of these names`}`,
    h("ul", "plain", clashes.map(describe)),
    h(
      "p",
      "hint",
      "A replacement keeps the old file's attributes and readers. If you keep both, answers may cite either.",
    ),
    h(
      "div",
      "row end",
      button("Skip", () => dialog.close()),
      button(
        "Keep both",
        answer(() => []),
      ),
      canReplace && button("Replace", answer(namesakes), { kind: "primary" }),
    ),
  );
}
