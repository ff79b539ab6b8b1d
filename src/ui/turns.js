// The inspector: the list of recorded turns, beside the chosen one.

import { ApiError, json, path } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { count, dotted, duration, moment } from "./format.js";
import { icon } from "./icons.js";
import { poll } from "./poll.js";
import { renderTurn, statusBadge } from "./turn.js";
import { button, empty, failure, loading } from "./widgets.js";

/** @import { Status, TurnSummary, View } from "./types.js" */

const LISTED = 200;

/**
 * @param {Status} status
 * @returns {View}
 */
export function turnsView(status) {
  const obstacle = explainObstacle(status);
  if (obstacle) return { element: h("div", "scroller", h("h1", "unseen", "Inspector"), obstacle), enter() {} };

  /** @type {TurnSummary[] | undefined} */
  let turns;
  let shown = "";
  const filter = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter turns", oninput: drawList });
  const trouble = h("div");
  const list = h("nav", { class: "entries", "aria-label": "Turns" }, loading());
  const detail = h("div", { class: "scroller", tabindex: -1 });
  const element = h("div", "split", h("aside", {}, h("h1", {}, "Recent turns"), filter, trouble, list), detail);

  function drawList() {
    if (!turns) return;
    const wanted = filter.value.trim().toLowerCase();
    const matches = turns.filter((turn) => {
      return dotted(turn.id, turn.question, turn.profile, turn.user, turn.status).toLowerCase().includes(wanted);
    });
    patch(
      list,
      matches.slice(0, LISTED).map((turn) => entry(turn, turn.id === shown)),
      matches.length > LISTED && h("p", "hint", `Filter to reach the ${matches.length - LISTED} older ones.`),
      matches.length === 0 && h("p", "hint", turns.length ? "No turn matches." : "None yet."),
    );
  }

  /**
   * @param {string} id
   * @param {AbortSignal} signal
   */
  async function show(id, signal) {
    shown = id;
    drawList();
    fill(detail, loading());
    const back = h("a", { class: "button quiet back", href: "#/turns" }, icon("back"), "All turns");
    try {
      const turn = await json(path`ragsplice/turns/${id}`, { signal });
      fill(detail, h("div", "page", back, renderTurn(turn, status.sources)));
    } catch (error) {
      if (signal.aborted) return;
      const gone = error instanceof ApiError && error.status === 404;
      const why = h(
        "p",
        {},
        "A turn is listed once it has ended, and only recent ones are kept, by the instance that answered.",
      );
      const retry = () => show(id, signal);
      const problem = gone
        ? empty("pulse", "This turn is not here", why, button("Look again", retry))
        : failure("It could not be loaded", error, retry);
      fill(detail, h("div", "page", back, problem));
    }
  }

  return {
    element,
    enter(id, signal) {
      shown = "";
      element.classList.toggle("has-item", id !== "");
      if (id) void show(id, signal);
      else fill(detail, loading());
      const refresh = async () => {
        ({ data: turns } = await /** @type {Promise<{data: TurnSummary[]}>} */ (json("ragsplice/turns", { signal })));
        fill(trouble);
        drawList();
        if (shown) return;
        if (turns[0]) void show(turns[0].id, signal);
        else patch(detail, noTurns());
      };
      poll(signal, refresh, (error) => {
        patch(trouble, failure("The turns could not be listed", error));
        if (!turns) fill(list);
        if (!shown) fill(detail);
      });
    },
  };
}

/**
 * @param {TurnSummary} turn
 * @param {boolean} current
 */
function entry({ id, question, created, profile, user, status, searches, ms }, current) {
  const effort = dotted(count(searches, "search", "searches"), duration(ms));
  return h(
    "a",
    { href: path`#/turns/${id}`, "data-key": id, "aria-current": current && "true" },
    h("span", { class: "title", dir: "auto" }, question || "(no question)"),
    h("span", "hint", dotted(moment(created), profile, user)),
    h("span", "hint", status !== "answered" && statusBadge(status), effort),
  );
}

function noTurns() {
  const how = ["Ask something in the ", h("a", { href: "#/chat" }, "chat"), ", from Dify or from any other client."];
  return empty("pulse", "No turns yet", h("p", {}, how, " A turn is listed once it has ended."));
}

/** @param {Status} status */
function explainObstacle({ recording, rights }) {
  const code = (/** @type {string} */ text) => h("code", {}, text);
  if (!rights.inspect) {
    const fix = ["Use a key that has ", code("inspect = true"), " in the proxy's settings."];
    return empty("key", "This key may not inspect turns", h("p", {}, "Turns hold other people's questions. ", fix));
  }
  if (!recording) {
    const fix = ["Start the proxy with ", code("--record-turns"), ", or set ", code("record_turns = true"), ". "];
    return empty("pulse", "Recording is off", h("p", {}, fix, "Recent turns are then kept in memory, never on disk."));
  }
  return null;
}
