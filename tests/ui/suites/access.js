import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import { startProxy } from "../proxy.js";
import { KEYS, UPSTREAM_SETTINGS, ask, button, context, documentRow, open, outline, upstream } from "../stage.js";

test("a key is asked for, checked, kept for the tab, and forgotten", async (t) => {
  const page = await open(t, "chat", { key: null, refusals: [401] });
  const dialog = page.getByRole("dialog", { name: "Enter an API key" });
  const enter = async (key) => {
    await dialog.getByLabel("API key").fill(key);
    await page.keyboard.press("Enter");
  };
  const stored = () => page.evaluate(() => [Object.values(sessionStorage), localStorage.length, document.cookie]);
  await enter("not-the-key");
  await dialog.getByText("The proxy does not know it.").waitFor();
  await enter(KEYS.owner);
  await page.getByRole("textbox", { name: "Question" }).waitFor();
  assert.deepEqual(await stored(), [[KEYS.owner], 0, ""]);
  await page.reload();
  assert.equal(await outline(await ask(page, "Good morning")), "Hello.");

  await button(page, "Change the API key").click();
  await button(dialog, "Forget the current key").click();
  await page.getByText("This proxy needs an API key").waitFor();
  assert.deepEqual(await stored(), [[], 0, ""]);
  assert.equal(await page.locator(".exchange").count(), 0);
  assert.equal(await page.locator("#announcer").textContent(), "");
});

test("a key without rights is told what it lacks", async (t) => {
  const page = await open(t, "turns", { key: KEYS.reader });
  await page.getByRole("heading", { name: "This key may not inspect turns" }).waitFor();
  await page.getByRole("link", { name: "Health" }).click();
  await page.getByText("monitor = true").waitFor();
  await page.getByRole("link", { name: "Knowledge" }).click();
  await page.getByRole("link", { name: /^default/ }).click();
  await documentRow(page, "fleet.md", "Ready").waitFor();
  await page.getByText("write = true").waitFor();
  assert.equal(await page.getByRole("button", { name: /Delete|Choose files|New/ }).count(), 0);
});

test("a proxy with no keys, profiles or recording needs only a model's name", async (t) => {
  const proxy = await startProxy(UPSTREAM_SETTINGS);
  t.after(proxy.stop);
  const page = await open(t, "turns", { key: null, origin: proxy.origin });
  await page.getByRole("heading", { name: "Recording is off" }).waitFor();
  await page.getByRole("link", { name: "Chat" }).click();
  await page.getByRole("textbox", { name: "Model" }).fill("any-model");
  const answer = await ask(page, "Good morning");
  assert.equal(await outline(answer), "Hello.");
  assert.equal(await answer.getByRole("link", { name: "Inspect" }).count(), 0);
  await page.goto("about:blank");
});

test("a page on another origin streams an answer, and its citation opens with no key", async (t) => {
  const site = createServer((_, response) => response.writeHead(200, { "Content-Type": "text/html" }).end("<p>An app"));
  await once(site.listen(0, "127.0.0.1"), "listening");
  const app = `http://127.0.0.1:${site.address().port}`;
  const settings = `api_key = "${KEYS.owner}"\nknowledge.default.paths = ["documents"]\n${UPSTREAM_SETTINGS}`;
  const [proxy, page] = await Promise.all([startProxy(settings, "--cors-origin", app), context.newPage()]);
  t.after(() => Promise.all([page.close(), proxy.stop(), site.close().closeAllConnections()]));
  const streamed = async ([origin, key]) => {
    const messages = [{ role: "user", content: "How many passengers does the Grey Heron carry?" }];
    const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
    const body = JSON.stringify({ model: "scripted", stream: true, messages });
    return (await fetch(`${origin}/v1/chat/completions`, { method: "POST", headers, body })).text();
  };

  await page.goto(app.replace(/\d+$/, upstream.address().port));
  await assert.rejects(page.evaluate(streamed, [proxy.origin, KEYS.owner]), /Failed to fetch/, "not from any origin");
  await page.goto(app);
  upstream.legs.push({ text: "The Grey Heron carries 412 passengers [1]." });
  const events = (await page.evaluate(streamed, [proxy.origin, KEYS.owner])).matchAll(/^data: (\{.*)$/gm);
  const deltas = [...events].map(([, json]) => JSON.parse(json).choices[0]?.delta ?? {});
  const [{ url_citation: link }] = deltas.flatMap(({ annotations = [] }) => annotations);
  assert.match(link.url, /signature=.*:~:text=/);
  await page.evaluate((url) => location.assign(url), link.url);
  await page.getByText("412 passengers and 38 cars").waitFor();
  assert.equal((await page.goto(link.url.split("?")[0])).status(), 401);
});
