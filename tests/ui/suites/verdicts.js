import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { startProxy } from "../proxy.js";
import { UPSTREAM_SETTINGS, button, chatWith, open, outline, play, store, upstream } from "../stage.js";

const QUESTION = "How many passengers does the Grey Heron carry?";
const [WRONG, RIGHT] = [300, 412].map((count) => `The Grey Heron carries ${count} passengers [1].`);
const QUOTE = /^She carries 412 passengers and 38 cars/;
/** The first run downloads both models. */
const LOADING_POLLS = 1200;

async function quoteOpenedBy(page, control) {
  await control.click();
  const quote = await page.getByRole("dialog").locator(".passage mark").first().textContent();
  await page.keyboard.press("Escape");
  return quote;
}

test("a mended sentence shows what was withheld, and the words that contradicted it", async (t) => {
  const page = await chatWith(t, "mending");
  const answer = await play(page, QUESTION, [`Hello 🚢! ${WRONG}`, RIGHT]);
  const showsTheMend = async (scope) => {
    assert.equal(await outline(scope), "Hello 🚢! The Grey Heron carries 412 passengers ^1.");
    assert.match(
      await scope.locator(".prose").textContent(),
      /^Hello 🚢! ?The Grey Heron carries 300 .*contradicted by She carries 412.*\.mended$/,
    );
    await scope.getByRole("button", { name: /^Mended, supported: The Grey Heron carries 412/ }).click();
    const sheet = page.getByRole("dialog", { name: "Supported" });
    assert.match(await sheet.getByRole("region", { name: "Withheld draft" }).textContent(), /300 passengers/);
    assert.match(
      await sheet.getByRole("region", { name: "What contradicted it" }).locator("mark").textContent(),
      QUOTE,
    );
    await page.keyboard.press("Escape");
  };
  await showsTheMend(answer);
  await answer.getByRole("link", { name: "Inspect" }).click();
  await page.getByRole("region", { name: "Timeline" }).waitFor();
  await showsTheMend(page);
});

test("each verdict is told by its words or shape, and a greeting has none", async (t) => {
  const page = await chatWith(t, "mending");
  await button(page, "Options").click();
  await page.getByLabel("Grounding").selectOption("cite");
  await page.getByRole("checkbox", { name: /^tag/ }).check();
  await button(page, "Done").click();
  const answer = await play(page, QUESTION, [
    `Hello!\n\n- **${RIGHT}**\n- ${WRONG}\n- Bartholomew Quill painted her in Lisbon.`,
  ]);
  const items = await answer.locator(".prose li").evaluateAll((all) => {
    return all.map((item) => [...item.querySelectorAll(".verdict")].map((it) => [it.dataset.verdict, it.textContent]));
  });
  assert.deepEqual(items, [[["supported", ""]], [["contradicted", "contradicted"]], [["unsupported", "unsupported"]]]);
  const shapes = await answer.locator(".verdict path").evaluateAll((paths) => paths.map((it) => it.getAttribute("d")));
  assert.equal(new Set(shapes).size, 3);
  assert.match(await quoteOpenedBy(page, answer.locator('[data-verdict="contradicted"]')), QUOTE);
  const { width, height } = await answer.locator("button.cite").boundingBox();
  assert.ok(width >= 24 && height >= 24, `${width} by ${height}`);
});

test("a verdict and a citation open their quote while the answer streams, once it is stopped, and in the inspector", async (t) => {
  const page = await chatWith(t, "mending");
  const answer = await play(page, QUESTION, [{ text: `${RIGHT} And then `, end: "never" }], "streaming");
  const bothOpen = async (scope) => {
    for (const control of [".verdict", "button.cite"])
      assert.match(await quoteOpenedBy(page, scope.locator(control)), QUOTE);
  };
  await bothOpen(answer);
  await button(page, "Stop").click();
  await answer.getByText("Stopped").waitFor();
  await bothOpen(answer);
  await answer.getByRole("link", { name: "Inspect" }).click();
  await page.locator(".badge").getByText("cancelled").first().waitFor();
  await bothOpen(page);
});

test("only what the proxy reports is a citation, in any language", async (t) => {
  await store(["chinese"], "假期.md", "公司的年假是十五天。病假需要医生证明。");
  const page = await open(t, "knowledge/chinese");
  await button(page, "Chat with it").click();
  await page.getByRole("combobox", { name: "Profile" }).selectOption("mending");
  const answer = await play(page, "公司的年假是多少天？", ["公司的年假是十五天【1】。\n\n`days[1]`, x[1]"]);
  assert.equal(await outline(answer), "公司的年假是十五天^1。days[1], x[1]");
  assert.equal(await quoteOpenedBy(page, answer.locator("button.cite")), "公司的年假是十五天。");
});

test("with the real embedder and verifier, a sentence is mended, and the scores and health are shown", async (t) => {
  const models =
    'embedding.model = "sentence-transformers/all-MiniLM-L6-v2"\nverifier.budget_ms = 20000\nsearch.timeout_ms = 20000';
  const settings = `${models}\nknowledge.default.paths = ["documents"]\n${UPSTREAM_SETTINGS}\n[profiles.assistant]`;
  const proxy = await startProxy(settings, "--record-turns");
  t.after(proxy.stop);
  const isLoaded = async () => {
    upstream.legs.push({ text: "The flagship is a boat called the Grey Heron [1]." });
    const body = JSON.stringify({
      model: "assistant",
      messages: [{ role: "user", content: QUESTION }],
      ragsplice: { grounding: "cite", triggers: [] },
    });
    const headers = { "Content-Type": "application/json" };
    await (await fetch(`${proxy.origin}/v1/chat/completions`, { method: "POST", headers, body })).json();
    const { passages_to_embed: backlog, dependencies } = await (await fetch(`${proxy.origin}/ragsplice/status`)).json();
    return backlog === 0 && dependencies.some(({ name, state }) => name === "verifier" && state === "up");
  };
  for (let polls = 0; !(await isLoaded()); polls++) {
    assert.ok(polls < LOADING_POLLS, "the models did not load");
    await sleep(250);
  }

  const page = await open(t, "chat", { key: null, origin: proxy.origin });
  const answer = await play(page, QUESTION, [WRONG, RIGHT]);
  assert.match(await quoteOpenedBy(page, answer.getByRole("button", { name: /^Mended, supported/ })), QUOTE);
  assert.equal(await answer.getByText("Degraded").count(), 0);
  await answer.getByRole("link", { name: "Inspect" }).click();
  assert.ok(Number(await page.locator(".chosen").first().getByRole("cell").nth(2).textContent()) > 0);
  await page.getByRole("link", { name: "Health" }).click();
  for (const hasText of [/^embedd(er|ing)Up/, /^verifierUp/]) await page.getByRole("row").filter({ hasText }).waitFor();
  await page.goto("about:blank");
});
