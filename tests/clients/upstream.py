"""A scripted model server. It gives the fact only when the proxy has put the passage in the prompt."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PASSAGE = "The lighthouse gate opens with code 4821."
OPENING = "Bienvenue, 欢迎!"
ANSWER = f"{OPENING} The code is 4821 [1]."
TOOL = {
    "name": "open_gate",
    "description": "Opens the gate",
    "parameters": {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]},
}
TOOL_CALL = {"id": "call_1", "name": "open_gate", "arguments": '{"code":"4821"}'}
THOUGHT = "I need the handbook."
JSON_ANSWER = '{"code": "4821", "digits": [4]}'
FAILURE = "the model ran out of memory"
USAGE_OF_BOTH_LEGS = {"prompt_tokens": 130, "completion_tokens": 16, "total_tokens": 146}

# No question shares a word with the passage, so only the tag's query can find it.
ASK_FOR_TEXT = "How do visitors enter?"
ASK_FOR_TOOL = "Please let my visitor enter."
ASK_FOR_FAILURE = "Can visitors enter at night?"
ASK_FOR_THOUGHT = "Consider how guests enter."
# JSON cannot be spliced, so this one has the words that the up-front search needs.
ASK_FOR_JSON = "Lighthouse gate code, as JSON?"


def chunk(delta: dict, finish: str | None = None) -> dict:
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def text(*pieces: str) -> list[dict]:
    return [chunk({"content": piece}) for piece in pieces]


def tool_piece(**fields: object) -> dict:
    return chunk({"tool_calls": [{"index": 0, **fields}]})


def usage(prompt: int, completion: int) -> dict:
    counts = {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
    return {"choices": [], "usage": counts}


FIRST_LEG = [
    *text(OPENING, " [", "RETR", "IEVE", ": lighthouse ga", "te code"),
    # The finish comes with the tag's end, so the proxy never cancels this leg and the usage is exact.
    chunk({"content": "]"}, "stop"),
    usage(30, 9),
]
SECOND_LEGS = {
    ASK_FOR_TEXT: [*text("The code", " is 48", "21 [", "1", "]."), chunk({}, "stop"), usage(100, 7)],
    ASK_FOR_TOOL: [
        tool_piece(id="call_1", type="function", function={"name": "open_gate", "arguments": ""}),
        tool_piece(function={"arguments": '{"code":'}),
        tool_piece(function={"arguments": '"4821"}'}),
        chunk({}, "tool_calls"),
        usage(100, 7),
    ],
    ASK_FOR_FAILURE: [*text("The code", " is"), {"error": {"message": FAILURE, "type": "server_error"}}],
}
SECOND_LEGS[ASK_FOR_THOUGHT] = SECOND_LEGS[ASK_FOR_TEXT]


def plain(answer: str) -> list[dict]:
    return [*text(answer), chunk({}, "stop"), usage(5, 2)]


def script(messages: list[dict]) -> list[dict]:
    prompt = "\n".join(message["content"] for message in messages)
    if ASK_FOR_JSON in prompt:
        return plain(JSON_ANSWER if PASSAGE in prompt else "{}")
    question = next((question for question in SECOND_LEGS if question in prompt), None)
    if question is None:
        return plain("pong")  # a credential check, or the proxy's probe
    if PASSAGE in prompt:
        return SECOND_LEGS[question]
    if OPENING in prompt:
        return plain("I do not know.")
    return [chunk({"reasoning_content": THOUGHT}), *FIRST_LEG] if question == ASK_FOR_THOUGHT else FIRST_LEG


def embedding(passage: str) -> list[float]:
    return [len(passage), 0.5]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.on_request(request)
        if self.path.endswith("/embeddings"):
            self.embed(request)
        else:
            self.chat(request)

    def embed(self, request: dict) -> None:
        data = [{"object": "embedding", "index": n, "embedding": embedding(t)} for n, t in enumerate(request["input"])]
        counts = {"prompt_tokens": len(data), "total_tokens": len(data)}
        body = json.dumps({"object": "list", "model": request["model"], "data": data, "usage": counts}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def chat(self, request: dict) -> None:
        envelope = {"id": f"leg-{len(request['messages'])}", "object": "chat.completion.chunk", "created": 1}
        events = [chunk({"role": "assistant", "content": ""}), *self.server.script(request["messages"])]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        try:
            for event in events:
                data = event if "error" in event else {**envelope, "model": request["model"], **event}
                self.send_piece(f"data: {json.dumps(data, ensure_ascii=False)}\n\n".encode())
            self.send_piece(b"data: [DONE]\n\n")
            self.send_piece(b"")
        except ConnectionError:
            self.log_message("the proxy hung up")

    def send_piece(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))


@contextmanager
def running_upstream(
    on_request: Callable[[dict], object] = lambda _: None, script: Callable[[list[dict]], list[dict]] = script
) -> Iterator[str]:
    """Yields the base URL. Each request's body goes to `on_request`, and is answered once that returns."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.on_request, server.script = on_request, script
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
