// Calls the Responses API with OpenAI's Node SDK or Vercel's AI SDK. A job comes on stdin, the outcome on stdout.
import { json } from "node:stream/consumers";

const job = await json(process.stdin);

/** The SDK told its caller that the server had failed or refused. */
class ReportedError extends Error {}

/** One response or, with `tool_output`, the one that follows the first's function calls. */
async function withOpenAI() {
  const { APIError, OpenAI } = await import("openai");
  const { responses } = new OpenAI({ baseURL: job.base_url, apiKey: job.api_key, maxRetries: 0 });
  /** @param {import("openai/resources/responses/responses").ResponseInput} input */
  const respond = (input) => {
    const request = { ...job.request, input };
    return job.stream ? responses.stream(request).finalResponse() : responses.create(request);
  };
  try {
    const first = await respond(job.request.input);
    if (!job.tool_output) {
      return first;
    }
    const calls = first.output.filter((item) => item.type === "function_call");
    const outputs = calls.map(({ call_id }) => ({ type: "function_call_output", call_id, output: job.tool_output }));
    return await respond([...job.request.input, ...first.output, ...outputs]);
  } catch (error) {
    throw error instanceof APIError ? new ReportedError(error.message) : error;
  }
}

/** The steps of one call or, with `follow_up`, those of the conversation's next turn. */
async function withVercel() {
  const { APICallError, generateText, jsonSchema, stepCountIs, streamText, tool } = await import("ai");
  const { createOpenAI } = await import("@ai-sdk/openai");
  // Warnings would go to stdout.
  globalThis.AI_SDK_LOG_WARNINGS = false;
  const openai = createOpenAI({ baseURL: job.base_url, apiKey: job.api_key });

  /** @type {import("ai").ToolSet} */
  const tools = {};
  if (job.tool) {
    const { name, description, parameters } = job.tool;
    const execute = job.tool_output ? async () => job.tool_output : undefined;
    tools[name] = tool({ description, inputSchema: jsonSchema(parameters), execute });
  }
  if (job.stores) {
    tools.file_search = openai.tools.fileSearch({ vectorStoreIds: job.stores });
  }
  const settings = {
    model: openai("plain"),
    tools: Object.keys(tools).length > 0 ? tools : undefined,
    stopWhen: stepCountIs(3),
    providerOptions: { openai: job.options ?? {} },
    maxOutputTokens: job.max_output_tokens,
    maxRetries: 0,
  };

  /** @param {import("ai").ModelMessage[]} messages */
  async function stepsOf(messages) {
    if (!job.stream) {
      return (await generateText({ ...settings, messages })).steps;
    }
    const result = streamText({ ...settings, messages, onError() {} });
    for await (const part of result.fullStream) {
      if (part.type === "error") {
        throw part.error;
      }
    }
    return result.steps;
  }

  try {
    const asked = [{ role: "user", content: job.question }];
    let steps = await stepsOf(asked);
    if (job.follow_up) {
      steps = await stepsOf([...asked, ...steps.at(-1).response.messages, { role: "user", content: job.follow_up }]);
    }
    return steps.map(({ text, content, finishReason, usage }) => ({ text, content, finishReason, usage }));
  } catch (error) {
    // A failure within a stream is a plain object, with the event as its `data`.
    const isReported = APICallError.isInstance(error) ? error.statusCode >= 400 : error.data?.type === "error";
    throw isReported ? new ReportedError(error.message) : error;
  }
}

try {
  console.log(JSON.stringify({ result: await (job.sdk === "vercel" ? withVercel() : withOpenAI()) }));
} catch (error) {
  // Anything else is the SDK rejecting the answer's shape, which must not pass for a reported failure.
  if (!(error instanceof ReportedError)) {
    throw error;
  }
  console.log(JSON.stringify({ error: error.message }));
}
