"""An upstream that streams the words that a function gives it."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .processes import HOST


@contextmanager
def scripted(words: Callable[[bytes], Iterable[str]], port: int = 0) -> Iterator[str]:
    """`words` gets the start of the request. Gives the base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            start = self.rfile.read(int(self.headers["content-length"]))[:2000]
            self.send_response_only(200)
            self.end_headers()
            with suppress(OSError):
                for word in words(start):
                    self.send({"delta": {"content": word}})
                self.send({"delta": {}, "finish_reason": "stop"})

        def send(self, choice: dict[str, object]) -> None:
            self.wfile.write(f"data: {json.dumps({'choices': [{'index': 0, **choice}]})}\n\n".encode())

    with ThreadingHTTPServer((HOST, port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}/v1"
        finally:
            server.shutdown()
