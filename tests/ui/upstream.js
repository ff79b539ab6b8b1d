// A scripted model server. It gives a fact only once the proxy has put that fact's passage in the prompt.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

export const MARKUP =
  '<script>window.pwned = 1</script> <img src=x onerror="window.pwned = 1"> <style>*{display:none}</style> ' +
  '<iframe srcdoc="x"></iframe> <b onmouseover="window.pwned = 1">bold</b> [run](javascript:window.pwned=1)';

export const ASK = {
  twoHops: "How many passengers does the Grey Heron carry, and how old is her builder?",
  code: "How do visitors enter?",
  markup: "What is on the notice?",
  markdown: "Give me an overview.",
  history: "What did I say before?",
  endless: "Tell me a long story.",
  flaky: "Will this work?",
  refused: "Is the upstream's key right?",
};

const PROBABILITIES = { " 100": 0.21, " carries": 0.74, " passengers": 0.86, " and": 0.52, " That": 0.41, " was": 0.8 };
const OVERVIEW = "## Boats 🚢\n\n- **Grey Heron**\n  - flagship\n- *Dunlin* [RETRIEVE: Dunlin harbour route]";
const OVERVIEW_END =
  " runs in the harbour [1].\n\n| Boat | Seats |\n|---|---|\n| Dunlin | 96 |\n\n```\nseats[1] = 96\n```\n\n" +
  "See [the timetable](http://127.0.0.1/timetable) or ![the map](http://127.0.0.1/map.png), not [7, 8].";

function twoHops(prompt, mayAsk) {
  if (!prompt.includes("412 passengers and 38 cars")) return "The Grey Heron carries 100 passengers.";
  const built = " 412 passengers and was built at the Tarn Quay Yard [1].";
  if (!mayAsk) return `The Grey Heron carries${built} Its age is not given.`;
  if (prompt.includes("opened in 1962")) return " 1962 [2].";
  return `${built} That yard opened in [RETRIEVE: Tarn Quay Yard dry docks]`;
}

/** The text of the next leg, and how that leg ends. */
function script(messages, tries) {
  const prompt = messages.map(({ content }) => content).join("\n");
  const question = Object.values(ASK).toSorted((a, b) => prompt.lastIndexOf(b) - prompt.lastIndexOf(a))[0];
  switch (prompt.includes(question) && question) {
    case ASK.twoHops:
      return { text: twoHops(prompt, prompt.includes("RETRIEVE")) };
    case ASK.code:
      return { text: prompt.includes("code 4821") ? " 4821 [1]." : "The code is [RETRIEVE: lighthouse gate code]" };
    case ASK.markup:
      return { text: prompt.includes("quokka census") ? ` ${MARKUP} [1]` : "It says [RETRIEVE: <i>quokka</i>]" };
    case ASK.markdown:
      return { text: prompt.includes("96 foot passengers") ? OVERVIEW_END : OVERVIEW };
    case ASK.history:
      return {
        text: `I got ${messages
          .map(({ role }) => role)
          .filter((role) => role !== "system")
          .join(", ")}.`,
      };
    case ASK.endless:
      return { text: "Once upon a time there was a boat. It sailed and ", end: "never" };
    case ASK.flaky:
      return tries.next().value ? { text: "Yes, it works." } : { text: "Let me see. ", end: "error" };
    case ASK.refused:
      return { refusal: { status: 401, body: { error: { message: "the upstream's key has expired" } } } };
    default:
      return { text: "Hello." };
  }
}

function* failureThenSuccess() {
  for (;;) yield* [false, true];
}

/** A test may put legs in `server.legs`, which are then played first, in order. */
export async function startUpstream() {
  const tries = failureThenSuccess();
  const server = createServer(async (request, response) => {
    if (request.method === "GET") return response.end(JSON.stringify({ data: server.models }));
    const body = await json(request);
    const { text = "", end, refusal, deltas = [] } = server.legs.shift() ?? script(body.messages, tries);
    if (refusal) {
      response.writeHead(refusal.status, { "Content-Type": "application/json" });
      return response.end(JSON.stringify(refusal.body));
    }
    const send = (event) => response.write(`data: ${JSON.stringify(event)}\n\n`);
    response.writeHead(200, { "Content-Type": "text/event-stream" });
    for (const delta of deltas) send({ choices: [{ index: 0, delta }] });
    const tokens = text.match(/ ?\w+|\s+|./gu) ?? [];
    for (const token of tokens) {
      const entry = { token, logprob: Math.log(PROBABILITIES[token] ?? 0.97), top_logprobs: [] };
      send({ choices: [{ index: 0, delta: { content: token }, logprobs: body.logprobs && { content: [entry] } }] });
    }
    if (end === "never") return response.on("close", () => server.emit("abandoned"));
    if (end === "error") send({ error: { message: "the model ran out of memory" } });
    else send({ choices: [{ index: 0, delta: {}, finish_reason: "stop" }] });
    send({ choices: [], usage: { prompt_tokens: 50, completion_tokens: tokens.length } });
    response.end("data: [DONE]\n\n");
  });
  Object.assign(server, { legs: [], models: [] });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}
