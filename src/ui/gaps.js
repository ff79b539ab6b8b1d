// The questions that the documents did not answer: the pages that somebody should write.

import { json } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { count, dotted, moment } from "./format.js";
import { poll } from "./poll.js";
import { empty, failure, loading, table } from "./widgets.js";

/** @import { Gap, Status, View } from "./types.js" */
/** @import { Column } from "./widgets.js" */

/** Long, because grouping the questions embeds them. */
const PAUSE_MS = 60_000;

/** @type {Column<Gap>[]} */
const COLUMNS = [
  {
    title: "Question",
    kind: "main",
    cell: ({ question, also_asked, knowledge }) => [
      h("span", { dir: "auto" }, question),
      ...also_asked.map((other) => h("span", { class: "hint", dir: "auto" }, `Also: ${other}`)),
      h("span", "hint", dotted(...knowledge)),
    ],
  },
  { title: "Asked", kind: "number", cell: (gap) => gap.count },
  { title: "Not found", kind: "number optional", cell: (gap) => gap.not_found },
  { title: "Partial", kind: "number optional", cell: (gap) => gap.partial },
  { title: "Last asked", kind: "optional", cell: (gap) => moment(gap.last_asked_at) },
];

/**
 * @param {Status} status
 * @returns {View}
 */
export function gapsView(status) {
  const obstacle = explainObstacle(status);
  if (obstacle) return { element: h("div", "scroller", h("h1", "unseen", "Gaps"), obstacle), enter() {} };
  const body = h("div", "stack");
  const about = h("p", "hint", "Questions that the documents answered in part or not at all, the most frequent first.");
  return {
    element: h("div", "scroller", h("div", "page", h("header", {}, h("h1", {}, "Gaps"), about), body)),
    enter(_, signal) {
      fill(body, loading());
      const refresh = async () => {
        /** @type {{keep_days: number, data: Gap[]}} */
        const { keep_days: days, data } = await json("ragsplice/gaps", { signal });
        const list = data.length ? table("Gaps", data, COLUMNS) : h("p", "card hint", "There are none.");
        patch(body, list, h("p", "hint", `A question is kept for ${count(days, "day")}.`));
        return PAUSE_MS;
      };
      const hurry = poll(signal, refresh, (error) => {
        fill(
          body,
          failure("The questions could not be listed", error, () => hurry()),
        );
      });
    },
  };
}

/** @param {Status} status */
function explainObstacle({ keeps_gaps: keepsGaps, rights }) {
  const code = (/** @type {string} */ text) => h("code", {}, text);
  if (!rights.inspect) {
    return empty(
      "key",
      "This key may not read questions",
      h("p", {}, "Use a key that has ", code("inspect = true"), "."),
    );
  }
  const fix = ["Set ", code("keep_gaps_days = 30"), " to list what the documents could not answer."];
  return keepsGaps ? null : empty("question", "Questions are not kept", h("p", {}, fix));
}
