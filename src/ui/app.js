// Connects to the proxy, and shows the view that the address names.

import { ApiError, access, actingFor, apiKey, fetchStatus } from "./api.js";
import { chatView } from "./chat.js";
import { compareView } from "./compare.js";
import { closeDialogs } from "./dialogs.js";
import { byId, fill, h } from "./dom.js";
import { gapsView } from "./gaps.js";
import { healthView } from "./health.js";
import { askForKey } from "./key.js";
import { knowledgeView } from "./knowledge.js";
import { Options } from "./options.js";
import { themeSwitch } from "./theme.js";
import { turnsView } from "./turns.js";
import { uploads } from "./uploads.js";
import { button, empty, failure, iconButton, loading } from "./widgets.js";

/** @import { Status, View } from "./types.js" */

const main = byId("main");
const keySlot = h("span", "row");
/**
 * Empty until the proxy has accepted us. They are made anew for each key, so no key sees what another one read.
 * @type {Map<string, View>}
 */
let views = new Map();
let visit = new AbortController();

async function connect() {
  disconnect();
  fill(main, loading("Connecting…"));
  try {
    const status = await fetchStatus();
    const options = new Options(status);
    views = new Map([
      ["chat", chatView(status, options)],
      ["compare", compareView(status, options)],
      ["turns", turnsView(status)],
      ["knowledge", knowledgeView(status, options)],
      ["gaps", gapsView(status)],
      ["health", healthView()],
    ]);
    showKey(status);
    route();
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) return;
    fill(main, h("div", "page", failure("The playground could not start", error, connect)));
  }
}

function disconnect() {
  visit.abort();
  views = new Map();
  fill(keySlot);
  fill(byId("announcer"));
  closeDialogs();
  uploads.cancelWaiting();
  Object.assign(actingFor, { user: "", groups: "" });
}

function lock() {
  if (main.querySelector(".locked")) return;
  disconnect();
  apiKey.set("");
  const explanation = h("p", {}, "Enter one of the keys in its settings. What you can see and do depends on the key.");
  const enter = button("Enter a key", changeKey, { kind: "primary" });
  fill(main, h("div", "locked", empty("key", "This proxy needs an API key", explanation, enter)));
  changeKey();
}

function changeKey() {
  askForKey(connect);
}

/** @param {Status} status */
function showKey({ key }) {
  const name = apiKey.get() && key && h("span", "key-name", key);
  fill(keySlot, name, iconButton("key", apiKey.get() ? "Change the API key" : "Set an API key", changeKey));
}

function route() {
  const [, asked = "", item = ""] = location.hash.split("/");
  const name = views.has(asked) ? asked : "chat";
  const view = views.get(name);
  if (!view) return;
  visit.abort();
  visit = new AbortController();
  closeDialogs();
  for (const link of byId("views").querySelectorAll("a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.text} · ragsplice`;
  }
  if (view.element.parentNode !== main) {
    const losesFocus = main.contains(document.activeElement);
    fill(main, view.element);
    if (losesFocus) main.focus();
  }
  view.enter(decode(item), visit.signal);
}

/** @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

fill(byId("tools"), keySlot, themeSwitch());
byId("skip").onclick = () => main.focus();
access.addEventListener("refused", lock);
addEventListener("hashchange", route);
// A file that is dropped beside its target would otherwise replace the page.
for (const type of /** @type {const} */ (["dragover", "drop"])) {
  addEventListener(type, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
}
void connect();
