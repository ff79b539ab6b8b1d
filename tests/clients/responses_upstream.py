"""The scripted model server, with what the Responses tests also need: images, tool results and a record of requests."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

import upstream
from upstream import chunk, plain, text, tool_piece, usage

TOOL_OUTPUT = "The latch has lifted."
AFTER_THE_TOOL = "Come in."
REFUSAL = "That is private."
CUT_ANSWER = "Once upon a"
BUSY = "the model is busy"

ASK_FOR_REFUSAL = "Who lives here?"
ASK_FOR_TOO_MUCH = "Tell me everything."
ASK_FOR_TWO_CALLS = "Open both doors."
ASK_FOR_BARE_CALL = "Ring once."
ASK_WHILE_BUSY = "Anyone home?"

SCRIPTS = {
    ASK_FOR_REFUSAL: [chunk({"refusal": REFUSAL}), chunk({}, "stop"), usage(5, 2)],
    ASK_FOR_TOO_MUCH: [*text(CUT_ANSWER), chunk({}, "length"), usage(5, 16)],
    ASK_FOR_TWO_CALLS: [
        tool_piece(id="call_1", type="function", function={"name": "open_gate", "arguments": '{"code":'}),
        tool_piece(index=1, id="call_2", type="function", function={"name": "open_gate", "arguments": '{"code":"2"}'}),
        tool_piece(function={"arguments": '"1"}'}),
        chunk({}, "tool_calls"),
        usage(5, 2),
    ],
    ASK_FOR_BARE_CALL: [
        tool_piece(id="", type="function", function={"name": "ring", "arguments": ""}),
        chunk({}, "tool_calls"),
        usage(5, 2),
    ],
}


def text_of(message: dict) -> str:
    content = message["content"] or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def script(messages: list[dict]) -> list[dict]:
    texts = [text_of(message) for message in messages]
    prompt = "\n".join(texts)
    if TOOL_OUTPUT in prompt:
        return plain(AFTER_THE_TOOL)
    own = next((events for question, events in SCRIPTS.items() if question in prompt), None)
    return own or upstream.script([{"content": content} for content in texts])


def whole(events: list[dict]) -> dict:
    """The completion that a stream adds up to."""
    *choices, last = [event["choices"][0] for event in events if event["choices"]]
    content, calls = "", {}
    for delta in (choice["delta"] for choice in choices):
        content += delta.get("content", "")
        for piece in delta.get("tool_calls", []):
            function = {**piece["function"], "arguments": ""}
            call = calls.setdefault(piece["index"], {"id": piece.get("id"), "type": "function", "function": function})
            call["function"]["arguments"] += piece["function"]["arguments"]
    message = {"role": "assistant", "content": content or None, "tool_calls": list(calls.values()) or None}
    choice = {"index": 0, "message": message, "finish_reason": last["finish_reason"]}
    return {**events[-1], "object": "chat.completion", "choices": [choice]}


class Handler(upstream.Handler):
    def chat(self, request: dict) -> None:
        if ASK_WHILE_BUSY in text_of(request["messages"][-1]):
            self.answer(429, "application/json", json.dumps({"error": {"message": BUSY}}))
            return
        envelope = {"id": "leg", "object": "chat.completion.chunk", "created": 1, "model": request["model"]}
        events = [event if "error" in event else envelope | event for event in script(request["messages"])]
        if not request.get("stream"):
            self.answer(200, "application/json", json.dumps(whole(events)))
            return
        frames = [*map(json.dumps, events), "[DONE]"]
        self.answer(200, "text/event-stream", "".join(f"data: {frame}\n\n" for frame in frames))

    def answer(self, status: int, content_type: str, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body.encode())


@contextmanager
def recording_upstream(requests: list[dict]) -> Iterator[str]:
    """Yields the base URL, and appends each request's body to `requests`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.on_request = requests.append
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
