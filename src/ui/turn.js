// Everything that was recorded of one turn.

import { h } from "./dom.js";
import { dotted, duration, moment } from "./format.js";
import { renderProse } from "./prose.js";
import { renderSearches } from "./searches.js";
import { renderTimeline } from "./timeline.js";
import { renderTokens } from "./tokens.js";
import { latest } from "./verdict.js";
import { badge, button, failure, section, tiles } from "./widgets.js";

/** @import { Prose, Turn } from "./types.js" */

/** @param {Turn["status"]} status */
export function statusBadge(status) {
  return badge(status === "answered" ? "good" : status === "failed" ? "bad" : "idle", status);
}

/**
 * @param {Turn} turn
 * @param {string[]} outside
 */
export function renderTurn(turn, outside) {
  const { id, question, created, profile, user, status, error, legs, searches, report, usage } = turn;
  const firstToken = legs.find((leg) => leg.first_token_ms !== null)?.first_token_ms ?? null;
  const about = report?.usage_estimated ? "~" : "";
  const head = h(
    "header",
    "stack",
    h("h2", { class: "headline", dir: "auto" }, question || "(no question)"),
    h(
      "div",
      "row",
      statusBadge(status),
      report?.degraded.map((part) => badge("warn", `Degraded: ${part}`)),
      h("span", "hint grow", dotted(moment(created), profile, user, id)),
      button("JSON", () => download(turn), { symbol: "download", kind: "quiet" }),
    ),
  );
  return [
    head,
    error && failure("The turn failed", error),
    tiles([
      ["Total", duration(turn.ms)],
      ["First token", firstToken === null ? "–" : duration(firstToken)],
      ["Legs", legs.length],
      ["Searches", searches.length],
      ["Tokens in / out", usage ? `${about}${usage.prompt_tokens} / ${usage.completion_tokens}` : "–"],
    ]),
    turn.answer && section("Answer", h("div", "card answer stack", renderProse(proseOf(turn, outside)))),
    legs.length + searches.length > 0 && section("Timeline", renderTimeline(turn)),
    legs.length > 0 && section("What the model wrote", renderTokens(turn)),
    section("Searches", searches.length ? renderSearches(turn) : h("p", "hint", "This turn made no search.")),
  ];
}

/**
 * @param {Turn} turn
 * @param {string[]} outside
 * @returns {Prose}
 */
function proseOf({ answer, searches, withheld, report, so_far: soFar }, outside) {
  const citations =
    report?.citations ?? Object.entries(soFar?.passages ?? {}).map(([n, it]) => ({ ...it, n: Number(n) }));
  const { sentences = [], markers = [] } = report ?? soFar ?? {};
  return { text: answer, splices: searches, withheld, sentences: latest(sentences), markers, citations, outside };
}

/** @param {Turn} turn */
function download(turn) {
  const href = URL.createObjectURL(new Blob([JSON.stringify(turn, null, 2)], { type: "application/json" }));
  h("a", { href, download: `turn-${turn.id}.json` }).click();
  URL.revokeObjectURL(href);
}
