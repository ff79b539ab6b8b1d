// Starts the real binary.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const BINARY = process.env.RAGSPLICE_BIN || inRepository("target/debug/ragsplice");
// The developer's own settings must not reach the binary under test.
const isPassedOn = ([name]) => !name.startsWith("RAGSPLICE_") || name === "RAGSPLICE_MODEL_DIR";
const ENVIRONMENT = Object.fromEntries(Object.entries(process.env).filter(isPassedOn));
const READY_POLLS = 600;

/** `settings` is TOML, in which `documents` is a folder with the samples and one unreadable file. */
export async function startProxy(settings, ...flags) {
  const home = await mkdtemp(join(tmpdir(), "ragsplice-ui-"));
  await cp(inRepository("samples"), join(home, "documents"), { recursive: true });
  await writeFile(join(home, "documents/torn.pdf"), "This is no PDF.");
  await writeFile(join(home, "settings.toml"), settings);
  const command = ["serve", "--listen", "127.0.0.1:0", "--data-dir", join(home, "data")];
  if (!settings.includes("embedding.model")) command.push("--embedding", "none");
  const child = spawn(BINARY, [...command, "--config", join(home, "settings.toml"), ...flags], { env: ENVIRONMENT });
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  process.once("exit", () => child.kill("SIGKILL"));

  const exited = once(child, "close");
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), exited]);
  assert.match(String(line), /^listening on /, `the proxy did not start:\n${log}`);
  const { origin } = new URL(line.match(/http\S+/)[0]);
  for (let polls = 0; !(await fetch(`${origin}/readyz`)).ok; polls++) {
    assert.ok(polls < READY_POLLS, `the proxy did not become ready:\n${log}`);
    await sleep(50);
  }
  return {
    origin,
    async stop() {
      child.kill("SIGKILL");
      await exited;
      await rm(home, { recursive: true, force: true });
    },
  };
}
