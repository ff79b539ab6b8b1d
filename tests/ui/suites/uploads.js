import assert from "node:assert/strict";
import { test } from "node:test";

import { KEYS, api, button, choose, documentRow, open, store, upload } from "../stage.js";

async function textsIn(base) {
  const { data } = await api(`/v1/vector_stores/${base}/search`, { query: "meal allowance" });
  return data.map(({ content }) => content[0].text).toSorted();
}

test("a file of the same name replaces the old one if asked to, and keeps its attributes", async (t) => {
  const attributes = { ragsplice_readers: "group:hr" };
  const old = await store(["travel"], "policy.md", "The meal allowance is 40 euros.", attributes);
  const page = await open(t, "knowledge/travel");
  assert.match(await documentRow(page, "policy.md", "Ready").textContent(), /31 bytes\d+:\d\d/);
  await choose(page, { "policy.md": "The meal allowance is now 65 euros." });
  await Promise.all([
    page.waitForResponse((it) => it.url().endsWith(`v1/files/${old}`) && it.request().method() === "DELETE"),
    button(page, "Replace").click(),
  ]);
  await documentRow(page, "35 bytes", "Ready").getByRole("button", { name: "policy.md", exact: true }).waitFor();
  assert.deepEqual(await textsIn("travel"), ["The meal allowance is now 65 euros."]);
  assert.deepEqual(
    (await api("/v1/vector_stores/travel/files")).data.map((file) => file.attributes),
    [attributes],
  );

  await choose(page, { "policy.md": "The meal allowance abroad is 80 euros." });
  await button(page, "Keep both").click();
  await documentRow(page, "policy.md (2)", "Ready").waitFor();
});

test("a replacement that cannot be read leaves the old file", async (t) => {
  await store(["meals"], "policy.md", "The meal allowance is 40 euros.");
  const page = await open(t, "knowledge/meals");
  await choose(page, { "policy.md": " " });
  await button(page, "Replace").click();
  await documentRow(page, "policy.md", "Failed").getByText("The old file was kept.").waitFor();
  await documentRow(page, "policy.md", "Ready").waitFor();
  assert.deepEqual(await textsIn("meals"), ["The meal allowance is 40 euros."]);
});

test("a file that was read in part says so, and a name keeps its quotation marks", async (t) => {
  await api("/v1/vector_stores", { name: "partial" });
  const page = await open(t, "knowledge/partial");
  const lines =
    '{"_id": "good", "text": "This line is sound."}\n{"_id": "bad", "text": \n{"_id": "last", "text": "So is this."}';
  await choose(page, { "records.jsonl": lines });
  assert.match(await documentRow(page, "good", "Read in part").textContent(), /line 2/);
  await upload(page, 'Rapport "final".txt', "Le rapport est fini.");
  await page.reload();
  await button(page, 'Rapport "final".txt').waitFor();
});

test("queued uploads are not lost unseen, by a reload or with the key", async (t) => {
  await api("/v1/vector_stores", { name: "queue" });
  await api("/v1/vector_stores", { name: "team" });
  const page = await open(t, "knowledge/queue");
  await page.route("**/v1/files", () => {});
  await button(page, "Search").click();
  await choose(page, { "first.txt": "One.", "second.txt": "Two." });
  await documentRow(page, "second.txt", "Waiting").waitFor();
  const warnings = [];
  page.on("dialog", (dialog) => [warnings.push(dialog.type()), dialog.accept()]);
  await page.reload();
  assert.deepEqual(warnings, ["beforeunload"]);
  await documentRow(page, "first.txt", "Failed").getByText("Choose it again").waitFor();
  await documentRow(page, "second.txt", "Failed").getByText("Choose it again").waitFor();

  await choose(page, { "first.txt": "One.", "second.txt": "Two." });
  await documentRow(page, "second.txt", "Waiting").waitFor();
  await page.getByRole("link", { name: "Chat" }).click();
  await button(page, "Change the API key").click();
  await page.getByLabel("API key", { exact: true }).fill(KEYS.scoped);
  await page.keyboard.press("Enter");
  await page.getByText("so the plain model answers").waitFor();
  await page.getByRole("link", { name: "Knowledge" }).click();
  await page.getByText("1 file not uploaded").click();
  await page.getByText("The key changed before it was sent").waitFor();
});
