import assert from "node:assert/strict";
import { test } from "node:test";

import { startProxy } from "../proxy.js";
import {
  KEYS,
  UPSTREAM_SETTINGS,
  REQUEST_BYTES,
  api,
  button,
  choose,
  documentRow,
  open,
  store,
  upload,
} from "../stage.js";

async function uploadedNames() {
  return (await api("/v1/files")).data.map(({ filename }) => filename);
}

test("each file that fails shows its cause", async (t) => {
  await api("/v1/vector_stores", { name: "failures" });
  const page = await open(t, "knowledge/failures");
  const tooLarge = await upload(page, "huge.txt", "x".repeat(REQUEST_BYTES + 1), "Failed");
  await page.locator(".drop").getByText("up to 19.5 KiB each").waitFor();
  await page.reload();
  assert.match(await tooLarge.locator(".cause").textContent(), /limit is 19\.5 KiB\. Split it.*request_bytes/);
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
  assert.match(causes.join(), /broken PDF file.*save it again/);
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
  await page.getByRole("dialog").waitFor();
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.ok((await uploadedNames()).includes("puffins.txt"));

  await button(row, "Delete puffins.txt").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await page.getByText("No documents yet.").waitFor();
  assert.ok(!(await uploadedNames()).includes("puffins.txt"));
  assert.equal(await page.locator(".passage").count(), 0);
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
  await button(page, "Unused uploads").click();
  await button(dialog, "Delete kept.txt").click();
  await dialog.getByText("kept.txt").waitFor({ state: "detached" });
  assert.ok(!(await uploadedNames()).includes("kept.txt"));
  await page.keyboard.press("Escape");

  await page.getByRole("link", { name: /^default/ }).click();
  await documentRow(page, "fleet.md", "Ready").waitFor();
  await button(page, "Delete").click();
  await button(dialog, "Delete").click();
  assert.match(await dialog.getByRole("alert").textContent(), /watched paths/);
});

test("deleting a knowledge base leaves what another one holds, and names it", async (t) => {
  await store(["first", "second"], "shared.txt", "Both knowledge bases hold this.");
  await store(["first"], "alone.txt", "Only one holds this.");
  const page = await open(t, "knowledge/first", { refusals: [404] });
  await button(page, "Delete").click();
  await page.getByRole("dialog").getByText("shared.txtStays in second").waitFor();
  await button(page.getByRole("dialog"), "Delete").click();
  await page.getByRole("link", { name: /^first/ }).waitFor({ state: "detached" });
  assert.deepEqual(
    (await uploadedNames()).filter((name) => /^(shared|alone)/.test(name)),
    ["shared.txt"],
  );
  assert.equal((await api("/v1/vector_stores/second")).ragsplice.documents, 1);
});

test("a scoped key is told when an upload has left its knowledge base but is still stored", async (t) => {
  await store(["team"], "theirs.txt", "The owner uploaded this.");
  const page = await open(t, "knowledge/team", { key: KEYS.scoped, refusals: [403, 404] });
  await upload(page, "ours.txt", "The scoped key uploaded this.");
  const ours = (await api("/v1/files")).data.find(({ filename }) => filename === "ours.txt");
  await api("/v1/vector_stores", { name: "beyond", file_ids: [ours.id] });
  for (const [name, why] of [
    ["theirs.txt", "another key uploaded it"],
    ["ours.txt", "this key cannot reach"],
  ]) {
    await button(page, `Delete ${name}`).click();
    await button(page.getByRole("dialog"), "Delete").click();
    await page.getByRole("dialog", { name: "Removed, but still stored" }).getByText(why).waitFor();
    await button(page, "OK").click();
    await documentRow(page, name, "Ready").waitFor({ state: "detached" });
    assert.ok((await uploadedNames()).includes(name));
  }
});

test("a knowledge base can be created from its own missing page, and only once", async (t) => {
  const page = await open(t, "knowledge/latecomer", { refusals: [404] });
  await page.getByText('there is no knowledge base "latecomer"').waitFor();
  for (const outcome of ["No documents yet.", "There is one of this name already."]) {
    await button(page, "New knowledge base").click();
    await page.getByLabel("Name", { exact: true }).fill("latecomer");
    await page.keyboard.press("Enter");
    await page.getByText(outcome).waitFor();
  }
});

test("a document past the first thousand can be found and deleted", async (t) => {
  const proxy = await startProxy(UPSTREAM_SETTINGS);
  t.after(proxy.stop);
  const page = await open(t, "knowledge/default", { key: null, origin: proxy.origin });
  const records = Array.from({ length: 1001 }, (_, n) => JSON.stringify({ _id: `a${n}`, text: `Record number ${n}.` }));
  await upload(page, "zebra.txt", "The last one.");
  await choose(page, { "many.jsonl": records.join("\n") });
  await page.getByText("Not listed: 2 more documents").waitFor();
  await page.getByLabel("Filter documents").fill("ZEBRA");
  await button(page, "Delete zebra.txt").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await page.getByText("No document matches.").waitFor();
  await page.goto("about:blank");
});
