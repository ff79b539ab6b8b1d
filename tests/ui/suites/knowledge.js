import assert from "node:assert/strict";
import { test } from "node:test";

import { REQUEST_BYTES, api, button, documentRow, open, upload } from "../stage.js";

async function uploadedNames() {
  return (await api("/v1/files")).data.map(({ filename }) => filename);
}

test("each file that fails shows its cause", async (t) => {
  await api("/v1/vector_stores", { name: "failures" });
  const page = await open(t, "knowledge/failures", { refusals: [413] });
  const tooLarge = await upload(page, "huge.txt", "x".repeat(REQUEST_BYTES + 1), "Failed");
  assert.match(await tooLarge.locator(".cause").textContent(), /request_bytes/);
  await button(page, "Dismiss huge.txt").click();
  await tooLarge.waitFor({ state: "detached" });

  const unreadable = await upload(page, "program.exe", "MZ", "Failed");
  const [{ last_error: failure }] = (await api("/v1/vector_stores/failures/files")).data;
  await page.reload();
  assert.equal(await unreadable.locator(".cause").textContent(), failure.message);
});

test("a watched file that cannot be read shows its cause, however long the proxy has run", async (t) => {
  const page = await open(t, "knowledge/default");
  await documentRow(page, "fleet.md", "Ready").waitFor();
  const causes = await documentRow(page, "torn.pdf", "Failed").locator(".cause").allTextContents();
  assert.match(causes.join(), /broken PDF file/);
});

test("an upload waits out the rate limit", async (t) => {
  await api("/v1/vector_stores", { name: "limited" });
  const page = await open(t, "knowledge/limited", { refusals: [429] });
  const refusal = { status: 429, headers: { "Retry-After": "0" }, json: { error: { message: "too many" } } };
  await page.route("**/v1/files", (route) => route.fulfill(refusal), { times: 2 });
  await upload(page, "patient.txt", "It gets through on the third try.");
});

test("a dropped file can be searched, and is deleted only once that is confirmed", async (t) => {
  await api("/v1/vector_stores", { name: "drops" });
  const page = await open(t, "knowledge/drops");
  const dataTransfer = await page.evaluateHandle(() => {
    const transfer = new DataTransfer();
    transfer.items.add(new File(["Puffins nest on the north cliff."], "puffins.txt"));
    return transfer;
  });
  await page.locator(".drop").dispatchEvent("drop", { dataTransfer });
  const row = documentRow(page, "puffins.txt", "Ready");
  await row.waitFor();
  await page.getByLabel("Query").fill("Where do puffins nest?");
  await button(page, "Search").click();
  assert.equal(await page.locator(".passage blockquote").textContent(), "Puffins nest on the north cliff.");

  // Enter alone must not delete: the focus starts on Cancel.
  await button(row, "Delete puffins.txt").click();
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.ok((await uploadedNames()).includes("puffins.txt"));

  await button(row, "Delete puffins.txt").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await page.getByText("No documents yet.").waitFor();
  assert.ok(!(await uploadedNames()).includes("puffins.txt"));
  await button(page, "Search").click();
  await page.getByRole("main").getByText("Nothing found").waitFor();
});

test("a knowledge base is deleted without its uploads if that is asked, and a watched one is not", async (t) => {
  await api("/v1/vector_stores", { name: "doomed" });
  const page = await open(t, "knowledge/doomed", { refusals: [404, 409] });
  const dialog = page.getByRole("dialog");
  await upload(page, "kept.txt", "This upload outlives its knowledge base.");
  await button(page, "Delete").click();
  await dialog.getByRole("checkbox").uncheck();
  await button(dialog, "Delete").click();
  await page.getByRole("link", { name: /^doomed/ }).waitFor({ state: "detached" });
  assert.ok((await uploadedNames()).includes("kept.txt"));

  await page.getByRole("link", { name: /^default/ }).click();
  await documentRow(page, "fleet.md", "Ready").waitFor();
  await button(page, "Delete").click();
  await button(dialog, "Delete").click();
  assert.match(await dialog.getByRole("alert").textContent(), /watched paths/);
});
