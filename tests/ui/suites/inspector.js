import assert from "node:assert/strict";
import { test } from "node:test";

import { startProxy } from "../proxy.js";
import { UPSTREAM_SETTINGS, api, ask, button, chatWith, open, play, store } from "../stage.js";
import { ASK } from "../upstream.js";

function askAsAnotherClient(user) {
  return api("/v1/chat/completions", { model: "assistant", user, messages: [{ role: "user", content: ASK.twoHops }] });
}

test("the inspector explains another client's turn", async (t) => {
  await askAsAnotherClient("someone-in-dify");
  const page = await open(t, "turns");
  await page.getByLabel("Filter turns").fill("someone-in-dify");
  await page.getByRole("navigation", { name: "Turns" }).getByRole("link").click();
  await page.getByRole("heading", { name: ASK.twoHops }).waitFor();

  const legs = page.locator(".leg");
  const tokens = (kind) => legs.first().locator(`.token.${kind}`).allTextContents();
  assert.equal(await legs.count(), 3);
  assert.deepEqual(await tokens("guess.doubted"), [" 100"]);
  assert.deepEqual(await tokens("likely"), [" carries", " passengers"]);
  assert.deepEqual(await tokens("withheld"), [" 100", " passengers", "."]);
  assert.match(await legs.nth(1).textContent(), /\[RETRIEVE: Tarn Quay Yard dry docks\]/);
  await legs.first().getByRole("group").focus();
  for (const key of ["End", "ArrowLeft", "ArrowLeft"]) await page.keyboard.press(key);
  assert.equal(await legs.first().locator("output").textContent(), '" 100" 21.0%');

  const searches = page.getByRole("region", { name: "Searches" }).getByRole("article");
  assert.deepEqual(await searches.locator(".trigger").allTextContents(), ["confidence", "tag"]);
  assert.equal((await searches.locator("del").textContent()).trim(), "100 passengers.");
  assert.equal(await searches.locator("ins").textContent(), "412 passengers and was built at the Tarn Quay Yard [1].");
  assert.equal(await searches.last().locator("q").textContent(), "Tarn Quay Yard dry docks");
  const [name, keyword, vector, fused, rerank] = await searches.last().locator(".chosen td").allTextContents();
  assert.match(name, /tarn-quay-yard\.md/);
  assert.ok(Number(keyword) > 0 && Number(fused) > 0, `${keyword}, ${fused}`);
  assert.deepEqual([vector, rerank], ["–", "–"]);

  const lanes = await page.locator(".timeline ol .clipped").allTextContents();
  assert.equal(
    lanes.toSorted().join(", "),
    "Leg 1, Leg 2, Leg 3, Search 1: confidence, Search 2: tag, Silence, Silence",
  );
  const starts = await page.locator(".span.waiting").evaluateAll((bars) => bars.map((bar) => bar.offsetLeft));
  assert.ok(starts[0] <= starts[1] && starts[1] <= starts[2] && starts[0] < starts[2], String(starts));
});

test("each candidate says which passage it is, and why it was or was not used", async (t) => {
  const rules =
    "# Walrus rules\n\n## Feeding\n\nWalrus feeding is at noon.\n\n## Bathing\n\nA walrus bath takes place at dusk.";
  await store(["zoo"], "walrus.md", rules);
  const page = await open(t, "knowledge/zoo");
  await button(page, "Chat with it").click();
  const legs = [
    "It is [RETRIEVE: walrus feeding]",
    " at noon [1]. Also [RETRIEVE: walrus feeding noon]",
    " that is all.",
  ];
  await (await play(page, "When do they eat?", legs)).getByRole("link", { name: "Inspect" }).click();
  const row = (search, hasText) =>
    page
      .getByRole("table", { name: `Candidates of search ${search}` })
      .getByRole("row")
      .filter({ hasText });
  assert.match(
    await row(1, "Feeding").first().textContent(),
    /Passage 1.*walrus\.md · Feeding.*is at noon.*used by the answer/,
  );
  assert.match(await row(1, "Bathing").textContent(), /at dusk\.Left out\. (Its relevance is below|Better matches)/);
  assert.match(await row(2, "at noon").textContent(), /Left out\. The prompt had it already/);
});

test("a leg shows its reasoning and its calls", async (t) => {
  const page = await chatWith(t, "plain");
  const call = (part) => ({ tool_calls: [{ index: 0, id: "call_1", type: "function", function: part }] });
  const deltas = [
    { reasoning_content: "I need the tides." },
    call({ name: "tides", arguments: '{"port":' }),
    call({ arguments: "7}" }),
  ];
  await (await play(page, "When is high water?", [{ deltas }])).getByRole("link", { name: "Inspect" }).click();
  assert.equal(await page.locator(".leg .reasoning p").textContent(), "I need the tides.");
  assert.equal(await page.locator(".leg .call code").textContent(), 'tides({"port":7})');
});

test("health says when it last knew, and is not green while every chat fails", async (t) => {
  const proxy = await startProxy(`${UPSTREAM_SETTINGS}api_key = "expired"\n[profiles.assistant]`);
  t.after(proxy.stop);
  const page = await open(t, "chat", { key: null, origin: proxy.origin, refusals: [401] });
  await ask(page, ASK.refused, "failed");
  await page.getByRole("link", { name: "Health" }).click();
  await page.locator(".tiles .badge.bad").getByText("1 of 1 failing").waitFor();
  assert.match(
    await page.getByRole("row").filter({ hasText: "upstream scripted" }).textContent(),
    /Failing.*Last known \d+ s ago/,
  );
  await page.goto("about:blank");
});

test("the gaps view counts a question that the documents did not answer", async (t) => {
  const messages = [{ role: "user", content: "Who repairs the zeppelin mooring mast?" }];
  for (const model of ["mending", "mending"]) await api("/v1/chat/completions", { model, messages });
  const page = await open(t, "gaps");
  const row = page.getByRole("table", { name: "Gaps" }).getByRole("row").filter({ hasText: "zeppelin" });
  assert.equal(await row.getByRole("cell").nth(1).textContent(), "2");
});

test("a turn that is no longer kept says so", async (t) => {
  const page = await open(t, "turns/0123abcd", { refusals: [404] });
  await page.getByRole("heading", { name: "This turn is not here" }).waitFor();
});

test("health shows each dependency and the hit rates", async (t) => {
  await askAsAnotherClient("someone-else");
  const page = await open(t, "health");
  const row = (table, hasText) => page.getByRole("table", { name: table }).getByRole("row").filter({ hasText });
  assert.equal(await row("Dependencies", "upstream scripted").locator(".badge").textContent(), "Up");
  assert.equal(await row("Hit rates", "confidence").locator(".meter").textContent(), "100%");
});

test("every view fits a narrow window, and the theme can be switched", async (t) => {
  const { ragsplice } = await askAsAnotherClient("on-a-phone");
  const page = await open(t, "chat");
  await page.setViewportSize({ width: 375, height: 640 });
  const views = {
    chat: ".composer",
    compare: ".columns",
    turns: ".entries a",
    [`turns/${ragsplice.turn_id}`]: ".search table",
    "knowledge/default": ".documents table",
    gaps: ".table",
    health: ".tiles",
  };
  for (const [view, landmark] of Object.entries(views)) {
    await page.evaluate((hash) => (location.hash = hash), `#/${view}`);
    await page.locator(landmark).first().waitFor();
    const overflows = (parts) => parts.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.innerText);
    assert.deepEqual(await page.locator("html, .scroller, .table, #views").evaluateAll(overflows), []);
  }

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await button(page, "Switch to the dark theme").click();
  assert.notEqual(await background(), light);
  await button(page, "Switch to the light theme").click();
  assert.equal(await background(), light);
});
