"""Stands between ragsplice and a real model server, and keeps the chunks of each leg."""

import json
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .bench import RealModel, require
from .processes import HOST

Chunks = list[dict[str, Any]]
TIME_LIMIT_SECONDS = 600
JSON = {"content-type": "application/json"}


@dataclass(frozen=True)
class Turn:
    first_word_seconds: float
    seconds: float
    legs: list[Chunks]


@dataclass(frozen=True)
class Tap:
    url: str
    legs: list[Chunks]

    def ask(self, port: int, profile: str, question: str, max_tokens: int, system: str = "") -> Turn:
        """Puts a question to the ragsplice on `port`, whose upstream is this tap."""
        messages = [{"role": "system", "content": system}] * bool(system) + [{"role": "user", "content": question}]
        body = {"model": profile, "messages": messages, "stream": True, "temperature": 0, "max_tokens": max_tokens}
        request = urllib.request.Request(f"http://{HOST}:{port}/v1/chat/completions", json.dumps(body).encode(), JSON)
        self.legs.clear()
        started, arrivals = time.perf_counter(), []
        with urllib.request.urlopen(request, timeout=TIME_LIMIT_SECONDS) as response:
            for chunk in (json.loads(line[6:]) for line in response if line.startswith(b"data: {")):
                require("error" not in chunk, f"the answer failed: {chunk}")
                if any(choice["delta"].get("content") for choice in chunk.get("choices", [])):
                    arrivals.append(time.perf_counter() - started)
        require(arrivals, f"the answer to {question!r} is empty")
        return Turn(arrivals[0], time.perf_counter() - started, [leg for leg in self.legs if leg])


@contextmanager
def tapping(model: RealModel) -> Iterator[Tap]:
    legs: list[Chunks] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            # So that a leg which is cut short tells of its prompt too.
            body |= {"model": model.name} | ({"timings_per_token": True} if model.dialect == "llama.cpp" else {})
            request = urllib.request.Request(f"{model.url}/chat/completions", json.dumps(body).encode(), JSON)
            leg: Chunks = []
            legs.append(leg)
            with urllib.request.urlopen(request, timeout=TIME_LIMIT_SECONDS) as response, suppress(ConnectionError):
                self.send_response_only(200)
                self.end_headers()
                for line in response:
                    leg += [json.loads(line[6:])] if line.startswith(b"data: {") else []
                    self.wfile.write(line)

        def do_GET(self) -> None:
            self.send_response_only(404)
            self.end_headers()

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield Tap(f"http://{HOST}:{server.server_port}/v1", legs)
        finally:
            server.shutdown()
