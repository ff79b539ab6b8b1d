import assert from "node:assert/strict";
import { test } from "node:test";

import { startProxy } from "../proxy.js";
import { KEYS, UPSTREAM_SETTINGS, api, ask, button, chatWith, open, outline, play, store, upstream } from "../stage.js";

const FILTER = { type: "eq", key: "team", value: "hr" };

test("the options override the profile", async (t) => {
  const page = await open(t, "chat");
  await button(page, "Options").click();
  await page.getByLabel("Search before the first word").selectOption("always");
  await page.getByRole("checkbox", { name: /^ungrounded/ }).check();
  await page.getByLabel("System message").fill("Be brief.");
  await page.getByLabel("Temperature").fill("0");
  await page.getByLabel("Grounding").selectOption("cite");
  await page.getByLabel("Filter on attributes").fill(JSON.stringify(FILTER));
  await button(page, "Done").click();
  const [request] = await Promise.all([page.waitForRequest("**/chat/completions"), ask(page, "Good morning")]);
  const { model, messages, temperature, ragsplice } = request.postDataJSON();
  assert.deepEqual([model, messages[0], temperature], ["assistant", { role: "system", content: "Be brief." }, 0]);
  assert.deepEqual(ragsplice, {
    upfront: "always",
    triggers: ["ungrounded"],
    grounding: "cite",
    filters: FILTER,
    progress: true,
  });
});

test("a value that cannot be used says so, and keeps the form open", async (t) => {
  const page = await open(t, "chat");
  await button(page, "Options").click();
  await page.getByLabel("Temperature").fill("7");
  await page.getByLabel("Filter on attributes").fill("team = hr");
  await button(page, "Done").click();
  assert.equal(
    await page
      .getByRole("dialog")
      .getByText(/^Not used\./)
      .count(),
    2,
  );
});

test("acting as a user finds and opens that user's documents", async (t) => {
  await store(["private"], "bonus.md", "The narwhal bonus is 900 euros.", { ragsplice_readers: "zoë" });
  const page = await chatWith(t, "mending", { key: KEYS.app });
  await button(page, "Options").click();
  await page.getByRole("checkbox", { name: "private" }).check();
  await button(page, "Done").click();
  const asNobody = await play(page, "What is the narwhal bonus?", ["Hello."]);
  assert.equal(await asNobody.locator(".source").count(), 0);

  await page.getByRole("button", { name: /^Options/ }).click();
  await page.getByLabel("Act as user").fill("zoë");
  await button(page, "Done").click();
  const asZoe = await play(page, "What is the narwhal bonus?", ["Hello."]);
  await asZoe.locator(".source").click();
  await button(page, "Whole document").click();
  await page.getByRole("dialog", { name: "bonus.md" }).getByText("900 euros").waitFor();
});

test("a key that reaches none of a profile's knowledge is told so", async (t) => {
  await api("/v1/vector_stores", { name: "team" });
  const page = await open(t, "chat", { key: KEYS.scoped });
  const advice = page.getByText("so the plain model answers");
  await advice.waitFor();
  await button(page, "Choose knowledge").click();
  await page.getByRole("checkbox", { name: "team" }).check();
  await advice.waitFor({ state: "detached" });
});

test("a knowledge base that no profile may search says so instead of opening the chat", async (t) => {
  const proxy = await startProxy(`knowledge.other.paths = ["documents"]\n${UPSTREAM_SETTINGS}\n[profiles.only]`);
  t.after(proxy.stop);
  const page = await open(t, "knowledge/other", { key: null, origin: proxy.origin });
  await button(page, "Chat with it").click();
  await page.getByRole("dialog", { name: "No profile may search other" }).getByText("optional_knowledge").waitFor();
  await page.goto("about:blank");
});

test("the chat forgets a knowledge base that has been deleted", async (t) => {
  await api("/v1/vector_stores", { name: "brief" });
  const page = await open(t, "knowledge/brief", { refusals: [404] });
  await button(page, "Chat with it").click();
  await button(page, "Options · brief").waitFor();
  await page.goBack();
  await button(page, "Delete").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await page.getByRole("link", { name: /^brief/ }).waitFor({ state: "detached" });
  await page.getByRole("link", { name: "Chat" }).click();
  await button(page, "Options").waitFor();
  assert.equal(await outline(await ask(page, "Good morning")), "Hello.");
});

test("with no model listed, Send says why, and the list comes back by itself", async (t) => {
  const proxy = await startProxy(UPSTREAM_SETTINGS);
  t.after(() => [upstream.models.pop(), proxy.stop()][1]);
  const page = await open(t, "chat", { key: null, origin: proxy.origin });
  await page.getByRole("textbox", { name: "Question" }).fill("Good morning");
  await button(page, "Send").click();
  await page.waitForFunction(() =>
    /upstream is down/.test(document.querySelector(".options input")?.validationMessage),
  );
  upstream.models.push({ id: "back-again" });
  assert.equal(await outline(await ask(page, "Good morning")), "Hello.");
  assert.equal(await page.getByRole("combobox", { name: "Profile" }).inputValue(), "back-again");
  await page.goto("about:blank");
});
