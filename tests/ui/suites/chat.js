import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { api, ask, button, open, outline, play, upload, upstream } from "../stage.js";
import { ASK, MARKUP } from "../upstream.js";

test("a document is uploaded, spliced into an answer, and opened from its citation", async (t) => {
  const page = await open(t, "knowledge");
  await button(page, "New knowledge base").click();
  await page.getByLabel("Name").fill("light house");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "light house" }).waitFor();
  await upload(page, "gate #1.md", "# The gate\n\nThe lighthouse gate opens with code 4821.");
  await button(page, "Chat with it").click();

  const answer = await ask(page, ASK.code);
  assert.equal(await outline(answer), "The code is «tag» 4821 ^1.");
  await button(answer, "Search on tag: lighthouse gate code; added 1 passage").click();
  await page.getByRole("dialog").getByText("The model asked for a search.").waitFor();
  await page.keyboard.press("Escape");

  const citation = button(answer, "Passage 1: The gate");
  await citation.press("Enter");
  const passage = page.getByRole("dialog", { name: "Passage 1" });
  assert.equal(await passage.locator("blockquote").textContent(), "The lighthouse gate opens with code 4821.");
  assert.deepEqual(await passage.locator("mark").allTextContents(), ["The lighthouse gate opens with code 4821."]);
  await button(passage, "Whole document").click();
  await page.getByRole("dialog", { name: "gate #1.md" }).getByText("# The gate").waitFor();
  await page.keyboard.press("Escape");
  await page.keyboard.press("Escape");
  await citation.and(page.locator(":focus")).waitFor();
});

test("HTML and script stay text, in a document, its name, a query and an answer", async (t) => {
  await api("/v1/vector_stores", { name: "markup" });
  const page = await open(t, "knowledge/markup");
  const showsAsText = async (scope, text = MARKUP) => {
    await scope.getByText(text).first().waitFor();
    assert.equal(await page.locator(":is(main, dialog) :is(script, img, style, iframe, i, [onmouseover])").count(), 0);
    assert.equal(await page.locator('a:not([href^="#/"])').count(), 0);
    assert.equal(await page.evaluate(() => window.pwned), undefined);
  };
  const name = "<img src=x onerror=pwned=1>.json";
  const document = { title: "<i>Notice</i>", url: "javascript:pwned=1", text: `The quokka census: ${MARKUP}` };
  await showsAsText(await upload(page, name, JSON.stringify(document)), document.title);
  await page.getByLabel("Query").fill("quokka");
  await page.keyboard.press("Enter");
  await showsAsText(page.locator(".passage"));

  await button(page, "Chat with it").click();
  const answer = await ask(page, ASK.markup);
  assert.equal(await outline(answer), `It says «tag» ${MARKUP} ^1`);
  await showsAsText(answer, "<i>quokka</i>");
  await button(answer, "Passage 1: <i>Notice</i>").click();
  await showsAsText(page.getByRole("dialog"));
  await button(page, "Whole document").click();
  await showsAsText(page.getByRole("dialog", { name }));
  await page.keyboard.press("Escape");
  await page.keyboard.press("Escape");
  await answer.getByRole("link", { name: "Inspect" }).click();
  await showsAsText(page.locator(".tokens"));

  const write = () => (window.document.body.innerHTML = "<p>parsed</p>");
  const guarded = await page.context().newPage();
  await guarded.goto(new URL("/ui/", page.url()).href);
  await assert.rejects(guarded.evaluate(write), /TrustedHTML/, "the policy is in force");
  await guarded.close();
});

test("Markdown is rendered around a splice, and images become links", async (t) => {
  const page = await open(t, "chat");
  const answer = await ask(page, ASK.markdown);
  const texts = (selector) => answer.locator(`.prose ${selector}`).allTextContents();
  assert.match(await outline(answer), /flagshipDunlin «tag» runs in the harbour \^1\./);
  assert.deepEqual(await texts("h4"), ["Boats 🚢"]);
  assert.deepEqual(await texts("li :is(strong, em)"), ["Grey Heron", "Dunlin"]);
  assert.match((await texts("li li")).join("|"), /^flagship\w*$/);
  assert.deepEqual(await texts("td"), ["Dunlin", "96"]);
  assert.deepEqual(await texts("pre"), ["seats[1] = 96"]);
  assert.deepEqual(await texts('a[rel="noopener noreferrer"]'), ["the timetable", "the map"]);
  assert.deepEqual(await texts(".cite"), ["1"]);

  // The inspector places the splice by code points, of which the ship is one.
  await answer.getByRole("link", { name: "Inspect" }).click();
  await page.getByRole("region", { name: "Timeline" }).waitFor();
  assert.match(await outline(page), /flagshipDunlin «tag» runs/);
});

test("an answer can be stopped, and the conversation goes on until a new one starts", async (t) => {
  const page = await open(t, "chat");
  const answer = await ask(page, ASK.endless, "streaming");
  await answer.getByText("there was a boat.").waitFor();
  await Promise.all([once(upstream, "abandoned"), button(page, "Stop").click()]);
  await answer.getByText("Stopped").waitFor();

  assert.equal(await outline(await ask(page, ASK.history)), "I got user, assistant, user.");
  await button(page, "New chat").click();
  assert.equal(await outline(await ask(page, ASK.history)), "I got user.");
});

test("a failed answer keeps its text, gives the cause, and can be tried again", async (t) => {
  const page = await open(t, "chat", { refusals: [401] });
  const answer = await ask(page, ASK.flaky, "failed");
  assert.equal(await outline(answer), "Let me see.");
  assert.match(await answer.getByRole("alert").textContent(), /ran out of memory/);
  await button(answer, "Try again").click();
  await page.locator('.answer[data-state="finished"]').getByText("Yes, it works.").waitFor();
  assert.equal(await page.locator(".exchange").count(), 1);

  const refused = await ask(page, ASK.refused, "failed");
  assert.match(await refused.getByRole("alert").textContent(), /the upstream's key has expired/);
  assert.equal(await page.getByRole("dialog").count(), 0, "the upstream's 401 asks for no key");
});

test("the comparison shows the plain model, plain RAG and ours, with verdicts on both", async (t) => {
  const page = await open(t, "compare");
  await page.getByRole("textbox", { name: "Question" }).fill(ASK.twoHops);
  await button(page, "Compare").click();
  await page.locator('.answer[data-state="finished"]').nth(2).waitFor();
  const column = (name) => page.getByRole("region", { name, exact: true });
  const built = "412 passengers and was built at the Tarn Quay Yard ^1.";
  assert.equal(await outline(column("Plain model")), "The Grey Heron carries 100 passengers.");
  assert.equal(await outline(column("Plain RAG")), `The Grey Heron carries ${built} Its age is not given.`);
  assert.equal(await column("Plain RAG").locator('.splice[data-trigger="upfront"]').count(), 1);
  assert.equal(
    await outline(column("ragsplice")),
    `The Grey Heron carries «confidence» ${built} That yard opened in «tag» 1962 ^2.`,
  );
  assert.equal(await column("ragsplice").locator("del").textContent(), "100 passengers.");
  for (const name of ["Plain RAG", "ragsplice"])
    await column(name).locator('[data-verdict="supported"]').first().waitFor();
});

test("one column of a comparison is tried again while the others stream, and they are kept", async (t) => {
  const page = await open(t, "compare");
  let hasFailed = false;
  await page.route("**/chat/completions", (route) => {
    if (route.request().postDataJSON().ragsplice.enabled || hasFailed) return route.continue();
    hasFailed = true;
    return route.fulfill({ contentType: "text/event-stream", body: 'data: {"error": {"message": "busy"}}\n\n' });
  });
  await page.getByRole("textbox", { name: "Question" }).fill(ASK.endless);
  await button(page, "Compare").click();
  await page.getByText("there was a boat.").nth(1).waitFor();
  const others = await page.locator('.answer[data-state="streaming"]').elementHandles();
  await button(page, "Try again").click();
  await page.getByText("there was a boat.").nth(2).waitFor();
  assert.ok(await others.at(-1).evaluate((answer) => answer.isConnected));
  await button(page, "Stop").click();
  await page.locator('.answer[data-state="stopped"]').nth(2).waitFor();
});

test("a double click on Send does not stop the answer", async (t) => {
  const page = await open(t, "chat");
  await page.getByRole("textbox", { name: "Question" }).fill(ASK.endless);
  await button(page, "Send").dblclick({ delay: 50 });
  await page.locator('.answer[data-state="streaming"]').getByText("there was a boat.").waitFor();
});

test("an upstream's error is shown in any shape, and its exchange says that it is left out", async (t) => {
  const page = await open(t, "chat", { refusals: [422] });
  for (const body of [
    { detail: "No such adapter" },
    [{ error: { message: "No such adapter" } }],
    { detail: [{ msg: "No such adapter" }] },
  ]) {
    const answer = await play(page, "Good morning", [{ refusal: { status: 422, body } }], "failed");
    assert.match(await answer.getByRole("alert").textContent(), /failedNo such adapter/);
  }
  assert.equal(await outline(await ask(page, ASK.history)), "I got user.");
  assert.equal(await page.getByText("This exchange is not sent to the model").count(), 3);
});

test("going back returns to the same place in the conversation", async (t) => {
  const page = await open(t, "chat");
  const answer = await play(page, "Good morning", ["Hello.\n\n".repeat(60)]);
  await answer.getByRole("link", { name: "Inspect" }).click();
  await page.getByRole("region", { name: "Timeline" }).waitFor();
  await page.goBack();
  await page.waitForFunction(() => document.querySelector(".chat .scroller")?.scrollTop > 500);
});
