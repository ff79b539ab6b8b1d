// Reads a streamed chat completion.

import { messageIn, request } from "./api.js";

/** @import { Chunk } from "./types.js" */

/**
 * Throws if the answer fails, or ends without the proxy's last word.
 * @param {object} body
 * @param {AbortSignal} signal
 * @param {(turn: string) => void} begun Gets the id of the turn.
 * @returns {AsyncGenerator<Chunk>}
 */
export async function* streamChat(body, signal, begun) {
  const streamed = { ...body, stream: true, stream_options: { include_usage: true } };
  const response = await request("v1/chat/completions", { body: streamed, signal });
  begun(response.headers.get("X-Ragsplice-Turn-Id") ?? "");
  for await (const line of lines(response)) {
    if (!line.startsWith("data:")) continue;
    const data = line.slice("data:".length).trim();
    if (data === "[DONE]") return;
    /** @type {Chunk} */
    const chunk = JSON.parse(data);
    if (chunk.error) throw new Error(messageIn(chunk.error) || "The upstream gave no reason.");
    yield chunk;
  }
  throw new Error("The connection closed before the answer ended.");
}

/**
 * Ends quietly when the connection breaks, which the caller can tell from the missing last line.
 * @param {Response} response
 */
async function* lines(response) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (value === undefined) return;
    const pieces = (unfinished + value).split("\n");
    unfinished = pieces.pop() ?? "";
    yield* pieces;
  }
}
