// What the tests share: one browser, one upstream and one proxy.

import assert from "node:assert/strict";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { launchBrowser } from "./browser.js";
import { startProxy } from "./proxy.js";
import { startUpstream } from "./upstream.js";

export const KEYS = Object.fromEntries(
  ["owner", "reader", "scoped", "app"].map((name) => [name, `${name}-key-for-tests`]),
);
export const REQUEST_BYTES = 20_000;
const TIME_LIMIT_MS = 20_000;

export const upstream = await startUpstream();
export const UPSTREAM_SETTINGS = `
[upstreams.scripted]
url = "http://127.0.0.1:${upstream.address().port}/v1"
dialect = "vllm"
continuation = "prefill"
`;
const SETTINGS = `
api_key = "${KEYS.owner}"
keys.reader.key = "${KEYS.reader}"
keys.scoped = { key = "${KEYS.scoped}", write = true, knowledge = ["team"] }
keys.app = { key = "${KEYS.app}", identity = "header" }
keep_gaps_days = 30
limits.request_bytes = ${REQUEST_BYTES}
knowledge.default.paths = ["documents"]
${UPSTREAM_SETTINGS}
[profiles.assistant]
model = "scripted"
optional_knowledge = ["*"]
upfront = "never"
grounding = "cite"
top_k = 1
splice_top_k = 1
[profiles.mending]
model = "scripted"
optional_knowledge = ["*"]
[profiles.plain]
model = "scripted"
enabled = false
`;

const [proxy, browser] = await Promise.all([startProxy(SETTINGS, "--record-turns"), launchBrowser()]);
export const context = await browser.newContext({ reducedMotion: "reduce" });
context.setDefaultTimeout(TIME_LIMIT_MS);

after(async () => {
  await Promise.all([browser.close(), proxy.stop()]);
  upstream.close().closeAllConnections();
});

/**
 * Opens a view in a new tab. The test fails on any script error, policy violation or request to another host,
 * and on any response whose status is an error that `refusals` does not list.
 */
export async function open(t, view, { key = KEYS.owner, refusals = [], origin = proxy.origin } = {}) {
  const page = await context.newPage();
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("request", (request) => request.url().startsWith(`${origin}/`) || problems.push(request.url()));
  page.on("console", (message) => {
    const status = Number(message.text().match(/responded with a status of (\d+)/)?.[1]);
    if (message.type() !== "error" || refusals.includes(status)) return;
    problems.push(`${message.text()} (${message.location().url})`);
  });
  t.after(async () => {
    await page.close();
    assert.deepEqual(upstream.legs.splice(0), [], "every scripted leg was asked for");
    assert.deepEqual(problems, []);
  });
  if (key) await page.addInitScript((value) => sessionStorage.setItem("ragsplice.key", value), key);
  await page.goto(`${origin}/ui/#/${view}`);
  return page;
}

/** Calls the proxy as its owner. */
export async function api(route, body) {
  const headers = { Authorization: `Bearer ${KEYS.owner}`, "Content-Type": "application/json" };
  const method = body ? "POST" : "GET";
  const response = await fetch(proxy.origin + route, { method, headers, body: JSON.stringify(body) });
  assert.equal(response.status, 200, route);
  return response.json();
}

/** Uploads a file as the owner, and resolves to its id once each of `bases` has read it. */
export async function store(bases, name, content, attributes) {
  const body = new FormData();
  body.set("purpose", "assistants");
  body.set("file", new File([content], name));
  const headers = { Authorization: `Bearer ${KEYS.owner}` };
  const { id } = await (await fetch(`${proxy.origin}/v1/files`, { method: "POST", headers, body })).json();
  for (const base of bases) {
    await api("/v1/vector_stores", { name: base });
    await api(`/v1/vector_stores/${base}/files`, { file_id: id, attributes });
    while ((await api(`/v1/vector_stores/${base}/files/${id}`)).status === "in_progress") await sleep(20);
  }
  return id;
}

/** Opens the chat with one of the profiles. */
export async function chatWith(t, profile, options) {
  const page = await open(t, "chat", options);
  await page.getByRole("combobox", { name: "Profile" }).selectOption(profile);
  return page;
}

/** Resolves to the answer for which the model writes these legs. */
export function play(page, question, legs, state) {
  upstream.legs.push(...legs.map((leg) => (typeof leg === "string" ? { text: leg } : leg)));
  return ask(page, question, state);
}

export function button(scope, name) {
  return scope.getByRole("button", { name, exact: true });
}

/** Resolves to the new answer, once it is in `state`. */
export async function ask(page, question, state = "finished") {
  const box = page.getByRole("textbox", { name: "Question" });
  await box.fill(question);
  const earlier = await page.locator(".exchange").count();
  await box.press("Enter");
  const answer = page.locator(".exchange").nth(earlier).locator(".answer");
  await answer.and(page.locator(`[data-state="${state}"]`)).waitFor();
  return answer;
}

/** The rendered text, with `«trigger»` for each splice and `^n` for each citation. */
export function outline(answer) {
  return answer.locator(".prose").evaluate((prose) => {
    const copy = prose.cloneNode(true);
    for (const mark of copy.querySelectorAll(".verdict, .withheld-draft")) mark.remove();
    for (const splice of copy.querySelectorAll(".splice")) splice.replaceWith(`«${splice.dataset.trigger}»`);
    for (const citation of copy.querySelectorAll(".cite")) citation.prepend("^");
    return copy.textContent.replace(/\s*(«\w+»)\s*/g, " $1 ").trim();
  });
}

export function documentRow(page, name, status) {
  const rows = page.getByRole("table", { name: "Documents" }).getByRole("row");
  return rows.filter({ hasText: name }).filter({ has: page.getByText(status, { exact: true }) });
}

/** `files` has each file's content by its name. */
export function choose(page, files) {
  const file = ([name, content]) => ({ name, mimeType: "application/octet-stream", buffer: Buffer.from(content) });
  return page.locator('input[type="file"]').setInputFiles(Object.entries(files).map(file));
}

/** Resolves to the file's row, once it has `status`. */
export async function upload(page, name, content, status = "Ready") {
  await choose(page, { [name]: content });
  const row = documentRow(page, name, status);
  await row.waitFor();
  return row;
}
