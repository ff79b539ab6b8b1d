import assert from "node:assert/strict";
import { test } from "node:test";

import { api, button, open } from "../stage.js";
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
  assert.equal(lanes.toSorted().join(", "), "Leg 1, Leg 2, Leg 3, Pause, Pause, Search 1: confidence, Search 2: tag");
  const starts = await page.locator(".span.waiting").evaluateAll((bars) => bars.map((bar) => bar.offsetLeft));
  assert.ok(starts[0] <= starts[1] && starts[1] <= starts[2] && starts[0] < starts[2], String(starts));
});

test("a turn that is no longer kept says so", async (t) => {
  const page = await open(t, "turns/0123abcd", { refusals: [404] });
  await page.getByRole("heading", { name: "This turn is gone" }).waitFor();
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
  await page.setViewportSize({ width: 360, height: 640 });
  const views = {
    chat: ".composer",
    compare: ".columns",
    turns: ".entries a",
    [`turns/${ragsplice.turn_id}`]: ".search table",
    "knowledge/default": ".documents table",
    health: ".tiles",
  };
  for (const [view, landmark] of Object.entries(views)) {
    await page.evaluate((hash) => (location.hash = hash), `#/${view}`);
    await page.locator(landmark).first().waitFor();
    const overflows = (parts) => parts.filter((part) => part.scrollWidth > part.clientWidth).length;
    assert.equal(await page.locator("html, .scroller").evaluateAll(overflows), 0, view);
  }

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await button(page, "Switch to the dark theme").click();
  assert.notEqual(await background(), light);
  await button(page, "Switch to the light theme").click();
  assert.equal(await background(), light);
});
