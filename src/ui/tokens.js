// Each leg's tokens, shaded by the model's confidence in them.

import { h } from "./dom.js";
import { count, dotted, percent } from "./format.js";
import { reasoning } from "./prose.js";

/** @import { Leg, Token, Turn } from "./types.js" */

const SHADES = [
  { from: 0.9, name: "sure", label: "90% or more" },
  { from: 0.6, name: "likely", label: "60 to 90%" },
  { from: 0.3, name: "unsure", label: "30 to 60%" },
  { from: 0, name: "guess", label: "Under 30%" },
];
const STEPS = new Map([
  ["ArrowLeft", -1],
  ["ArrowRight", 1],
  ["Home", -Infinity],
  ["End", Infinity],
]);

/** @param {Turn} turn */
export function renderTokens({ legs, searches, withheld: drafts, threshold }) {
  const hasProbabilities = legs.some(({ tokens }) => tokens.some(({ probability }) => probability !== null));
  const rows = legs.map((leg, index) => {
    const isHere = (/** @type {{legs_before: number}} */ event) => event.legs_before === index + 1;
    const mended = index + 1 < legs.length ? drafts.findLast(isHere)?.text : undefined;
    const withheld = searches.find((search) => isHere(search) && search.withheld)?.withheld ?? mended;
    return renderLeg(leg, index + 1, withheld ?? "", threshold);
  });
  const sample = (/** @type {string} */ kind, /** @type {string} */ label) => {
    return h("li", {}, h("span", `token ${kind}`, label));
  };
  const legend = [
    h("li", {}, hasProbabilities ? "Probability" : "This turn has no logprobs, so nothing is shaded."),
    hasProbabilities && SHADES.map(({ name, label }) => sample(name, label)),
    hasProbabilities && threshold !== null && sample("doubted", `Below the threshold of ${percent(threshold)}`),
    (drafts.length > 0 || searches.some(({ withheld }) => withheld)) && sample("withheld", "Withheld"),
  ];
  return h("div", "card stack", rows, h("ul", { class: "legend", "aria-label": "Legend" }, ...legend));
}

/**
 * @param {Leg} leg
 * @param {number} number
 * @param {string} withheld
 * @param {number | null} threshold
 */
function renderLeg({ upstream, model, tokens, reasoning: thought, calls }, number, withheld, threshold) {
  // Whatever the leg wrote after its doubted draft was thrown away with it.
  const cut = withheld.trim()
    ? tokens
        .map(({ text }) => text)
        .join("")
        .lastIndexOf(withheld.trim())
    : -1;
  let end = 0;
  const spans = tokens.map(({ text, probability }) => {
    end += text.length;
    const shade = probability !== null && SHADES.find(({ from }) => probability >= from)?.name;
    const doubted = probability !== null && threshold !== null && probability < threshold;
    const kinds = ["token", shade, doubted && "doubted", cut >= 0 && end > cut && "withheld"];
    return h("span", kinds.filter(Boolean).join(" "), text);
  });
  const readout = h("output", "readout");
  const label = `Tokens of leg ${number}; the arrow keys read out their probabilities`;
  const text = h("div", { class: "tokens", dir: "auto", tabindex: 0, role: "group", "aria-label": label }, spans);
  followPointerAndKeys(text, spans, (index) => (readout.value = describe(tokens[index])));
  const facts = h("span", "hint grow", dotted(`${model} at ${upstream}`, count(tokens.length, "token")));
  const head = h("header", "row", h("h4", {}, `Leg ${number}`), facts, readout);
  const called = Object.values(calls).map(({ name, arguments: given }) => {
    return h("p", "call verbatim", "Called ", h("code", {}, `${name ?? ""}(${given ?? ""})`));
  });
  const words = tokens.length ? text : h("p", "hint", "It wrote no text.");
  return h("div", "leg", head, thought && reasoning(thought), words, called);
}

/**
 * @param {HTMLElement} text
 * @param {HTMLElement[]} spans
 * @param {(index: number) => void} chosen Gets -1 for none.
 */
function followPointerAndKeys(text, spans, chosen) {
  let current = -1;
  const choose = (/** @type {number} */ index) => {
    spans[current]?.classList.remove("current");
    spans[(current = index)]?.classList.add("current");
    chosen(index);
  };
  text.onpointerover = ({ target }) => choose(spans.findIndex((span) => span === target));
  text.onmouseleave = text.onblur = () => choose(-1);
  text.onfocus = () => choose(Math.max(current, 0));
  text.onkeydown = (event) => {
    const step = STEPS.get(event.key);
    if (step === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    choose(Math.max(0, Math.min(spans.length - 1, current + step)));
    spans[current]?.scrollIntoView({ block: "nearest" });
  };
}

/** @param {Token | undefined} token */
function describe(token) {
  if (!token) return "";
  const probability = token.probability === null ? "no probability" : `${(token.probability * 100).toFixed(1)}%`;
  return `${JSON.stringify(token.text)} ${probability}`;
}
