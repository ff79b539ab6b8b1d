import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import { chatWith, outline, play } from "../stage.js";

const RECORDED = JSON.parse(await readFile(new URL("../recorded-answer.json", import.meta.url)));

const texts = (answer, selector) => answer.locator(`.prose ${selector}`).allTextContents();

test("what is no Markdown reads exactly as the model wrote it", async (t) => {
  const page = await chatWith(t, "plain");
  const lines = [
    "2**3 + 4**2 = 24",
    "2*(7.40+3.10)*3 = 63 and (2+3)*4*5",
    "|x| is the absolute value, and x[1] its first item.",
    "It costs $5 on Monday and $10 on Friday, or US$7-$9.",
    "Call __init__ in snake_case_names, ~5 or ~6 times.",
    "[1]: https-less definition",
    "Unclosed $\\frac{1 too",
  ];
  assert.deepEqual(await texts(await play(page, "Say it.", [lines.join("\n\n")]), "p"), lines);
  const deep = await play(page, "Say it.", [`${">".repeat(500)} down here`]);
  assert.match(await outline(deep), /down here$/);
});

test("CommonMark, GitHub's additions and maths are rendered", async (t) => {
  const page = await chatWith(t, "plain");
  const blocks = [
    "# One\n### Three",
    "3. third\n\n   more\n\n   - inner\n\n7. seventh",
    "a | b\n--|--:\nx \\| y | 2",
    "````\n```\n$x$\n````",
    "_lean_ ~~gone~~ 1\\*2 &copy; &amp; http://127.0.0.1/bare 这是**重要**的",
    "- [x] done\n- [ ] open",
    "So $a_1 * b_2 * c$ and \\(50% x^2\\).\n\n\\[\n\\frac{1}{2}\n- x\n\\]\n\n$\\nonsense{1}$",
  ];
  const answer = await play(page, "Say it.", [blocks.join("\n\n")]);
  const all = (selector, read) => answer.locator(`.prose ${selector}`).evaluateAll(read);
  const sizes = await all("h4", (headings) => headings.map((it) => parseFloat(getComputedStyle(it).fontSize)));
  assert.ok(sizes[0] > sizes[1], String(sizes));
  assert.deepEqual(await all("ol > li", (items) => items.map((it) => it.value)), [3, 7]);
  assert.deepEqual(await texts(answer, "ol li li"), ["inner"]);
  assert.deepEqual(await texts(answer, "td"), ["x | y", "2"]);
  assert.deepEqual(await texts(answer, "code"), ["```\n$x$", "$\\nonsense{1}$"]);
  assert.deepEqual(await texts(answer, ":is(em, s, a, strong)"), ["lean", "gone", "http://127.0.0.1/bare", "重要"]);
  await answer.getByText("1*2 © &").waitFor();
  assert.deepEqual(await all("input", (boxes) => boxes.map((it) => it.checked)), [true, false]);
  assert.deepEqual(await texts(answer, "math"), ["a1∗b2∗c", "50%x2", "12−x"]);
});

test("an inline thought is reasoning, and not the answer", async (t) => {
  const page = await chatWith(t, "mending");
  const legs = ["<think>Perhaps 🚢 300?</think>\n\nThe Grey Heron carries 412 passengers [1]."];
  const answer = await play(page, "How many passengers does the Grey Heron carry?", legs);
  assert.equal(await outline(answer), "The Grey Heron carries 412 passengers ^1.");
  assert.equal(await answer.locator(".reasoning p").textContent(), "Perhaps 🚢 300?");
});

test("a real model's answer keeps its nested lists, table, code and maths, and every word", async (t) => {
  const page = await chatWith(t, "plain");
  const answer = await play(page, RECORDED.question, [{ deltas: RECORDED.deltas.map((content) => ({ content })) }]);
  for (const part of ["li li", "td", "pre", "math mfrac msqrt"])
    assert.notDeepEqual(await texts(answer, part), [], part);
  const written = RECORDED.deltas.join("");
  assert.deepEqual(await texts(answer, "pre"), [/```python\n([^]*?)\n *```/.exec(written)[1]]);
  const shown = await answer.locator(".prose").evaluate((prose) => {
    for (const formula of prose.querySelectorAll(".formula")) formula.replaceWith(formula.title);
    return prose.textContent;
  });
  const letters = (text) => text.replace(/\P{L}/gu, "");
  assert.equal(letters(shown), letters(written.replace("```python", "")));
});
