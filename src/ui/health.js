// The state of the proxy and of what it depends on, and how often its passages are used.

import { fetchStatus } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { ago, dotted, percent } from "./format.js";
import { poll } from "./poll.js";
import { triggerBadge } from "./splice.js";
import { badge, failure, loading, meter, notice, section, table, tiles } from "./widgets.js";

/** @import { Dependency, HitRate, Status, View } from "./types.js" */
/** @import { Column, Tone } from "./widgets.js" */

/** @type {Record<Dependency["state"], [Tone, string, string]>} */
const STATES = {
  unused: ["idle", "Unused", "It has not been called yet."],
  up: ["good", "Up", "Its last call or probe succeeded."],
  failing: ["warn", "Failing", "Its last call or probe failed."],
  down: ["bad", "Down", "It keeps failing."],
};

/** @type {Column<Dependency>[]} */
const DEPENDENCY_COLUMNS = [
  { title: "Name", kind: "wraps", cell: ({ name }) => name },
  { title: "State", cell: ({ state }) => badge(STATES[state][0], STATES[state][1]) },
  {
    title: "Detail",
    kind: "main",
    cell: ({ state, cause, seconds_ago: age }) => [
      cause ?? STATES[state][2],
      age !== null && h("span", "hint", `Last known ${ago(age)}`),
    ],
  },
];

/** @type {Column<HitRate>[]} */
const HIT_RATE_COLUMNS = [
  {
    title: "Profile and knowledge",
    kind: "main",
    cell: ({ profile, model, knowledge }) => [dotted(profile, knowledge), h("span", "hint", model)],
  },
  { title: "Trigger", cell: ({ trigger }) => triggerBadge(trigger) },
  { title: "Passages", kind: "number optional", cell: ({ passages }) => passages.toLocaleString("en") },
  { title: "Used", kind: "number optional", cell: ({ used }) => used.toLocaleString("en") },
  { title: "Hit rate", cell: ({ passages, used }) => passages > 0 && meter(used / passages, percent(used / passages)) },
];

/** @returns {View} */
export function healthView() {
  const trouble = h("div");
  const body = h("div", "sections health");
  const head = h("header", {}, h("h1", {}, "Health"), h("p", "hint", "Of this instance. It refreshes by itself."));
  return {
    element: h("div", "scroller", h("div", "page", head, trouble, body)),
    enter(_, signal) {
      fill(body, loading());
      const refresh = async () => {
        patch(body, describe(await fetchStatus(signal)));
        fill(trouble);
      };
      // An old "Up" is worse than nothing here.
      const hurry = poll(signal, refresh, (error) => {
        patch(
          trouble,
          failure("The status could not be loaded", error, () => hurry()),
        );
        fill(body);
      });
    },
  };
}

/** @param {Dependency[]} dependencies */
function upstreamBadge(dependencies) {
  const states = dependencies.filter(({ name }) => name.startsWith("upstream ")).map(({ state }) => state);
  const failing = states.filter((state) => state === "failing" || state === "down").length;
  if (failing > 0) return badge(failing === states.length ? "bad" : "warn", `${failing} of ${states.length} failing`);
  return states.includes("up") ? badge("good", "Up") : badge("idle", "Not called yet");
}

/** @param {Status} status */
function describe({ ready, role, version, recording, key, rights, passages_to_embed, dependencies, hit_rates }) {
  const granted = Object.entries(rights)
    .filter(([, has]) => has)
    .map(([right]) => right);
  const overview = tiles([
    ["Documents", ready ? badge("good", "Ready") : badge("warn", "Not ready")],
    ["Upstreams", dependencies ? upstreamBadge(dependencies) : "–"],
    ["Role", role],
    ["Passages to embed", passages_to_embed?.toLocaleString("en") ?? "–"],
    ["Recording", recording ? "on" : "off"],
    ["Version", version],
  ]);
  const who = dotted(key && `Key: ${key}`, `Your rights: ${["read", ...granted].join(", ")}`);
  const parts = [h("div", "stack", overview, h("p", "hint", who))];
  if (!dependencies || !hit_rates) {
    const right = h("code", {}, "monitor = true");
    return [...parts, notice("idle", "Dependencies and hit rates are shown to a key that has ", right, ".")];
  }
  return [
    ...parts,
    section("Dependencies", table("Dependencies", dependencies, DEPENDENCY_COLUMNS)),
    section(
      "Hit rates",
      h("p", "hint", "Of the passages that each trigger put in a prompt, the share that the answers used."),
      hit_rates.length
        ? table("Hit rates", hit_rates, HIT_RATE_COLUMNS)
        : h("p", "card hint", "No answer has been given a passage yet."),
    ),
  ];
}
