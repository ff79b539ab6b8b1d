// Makes one call with the official Node SDK. Reads a job as JSON on stdin and writes the outcome on stdout.
import { json } from "node:stream/consumers";

import OpenAI, { APIError } from "openai";

const job = await json(process.stdin);
const client = new OpenAI({ baseURL: job.base_url, apiKey: job.api_key, maxRetries: 0 });

async function complete() {
  if (!job.stream) {
    return client.chat.completions.create(job.request);
  }
  const request = { ...job.request, stream_options: { include_usage: true } };
  return client.chat.completions.stream(request).finalChatCompletion();
}

try {
  console.log(JSON.stringify({ result: await complete() }));
} catch (error) {
  // Anything else is the SDK rejecting the stream's shape, which must not pass for a reported failure.
  if (!(error instanceof APIError)) {
    throw error;
  }
  console.log(JSON.stringify({ error: error.message }));
}
