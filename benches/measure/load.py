"""Drives the mock upstream and its clients, which are the Rust program in benches/load. Times are in milliseconds."""

import json
import secrets
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .bench import Bench, require
from .processes import HOST, pinned

CHUNK_INTERVAL_MS = 20


@dataclass(frozen=True)
class Traffic:
    model: str
    interval: int = CHUNK_INTERVAL_MS
    first_token: int = 0
    prompt_bytes: int = 1000
    logprobs: bool = False
    tag_queries: Sequence[str] = ()
    answers: Sequence[object] = ()


@dataclass(frozen=True)
class Tally:
    faults: list[str]
    """One for each stream that failed, or whose text was not the mock's."""
    chunks: int
    """The mock's chunks whose text arrived, however a proxy merged them."""
    written: int
    """All that the mock wrote, also outside the window."""
    legs: int
    delay: dict[str, float]
    gap: dict[str, float]
    first_tokens: list[float]
    splices: list[dict[str, float]]
    searches: list[dict[str, Any]]
    degraded: list[str]

    def whole(self) -> "Tally":
        require(not self.faults, f"{len(self.faults)} streams failed: {sorted(set(self.faults))[:3]}")
        require(not self.degraded, f"the proxy went without {sorted(set(self.degraded))}")
        return self

    def only_relayed(self) -> "Tally":
        require(not self.searches, f"the proxy searched, as in {self.searches[:1]}")
        return self.whole()


class Load:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self.port = int(self._read()["port"])
        self.url = f"http://{HOST}:{self.port}"
        # LiteLLM needs one. The clients send it to every proxy, so that all get the same bytes.
        self.key = f"sk-{secrets.token_hex(24)}"

    def series(self, port: int, traffic: Traffic, *, requests: int, tokens: int, clients: int = 1) -> Tally:
        """Each client makes `requests` requests, one after another."""
        self._start(port, traffic, {"kind": "series", "clients": clients, "requests": requests, "tokens": tokens})
        return Tally(**self._read())

    def steady(
        self,
        port: int,
        traffic: Traffic,
        *,
        streams: int,
        window: int,
        opened: Callable[[], object] = lambda: None,
        closed: Callable[[], object] = lambda: None,
    ) -> Tally:
        """Keeps streams open, and calls back at the two ends of the window in which it measures them."""
        self._start(port, traffic, {"kind": "steady", "streams": streams, "ramp": max(streams, 500), "window": window})
        for callback in (opened, closed):
            self._read()
            callback()
        return Tally(**self._read())

    def warm_up(self, port: int, traffic: Traffic) -> None:
        brief = Traffic(traffic.model, interval=1, prompt_bytes=traffic.prompt_bytes, logprobs=traffic.logprobs)
        self.series(port, brief, requests=5, tokens=20).whole()

    def _start(self, port: int, traffic: Traffic, shape: dict[str, object]) -> None:
        scenario = {"port": port, "key": self.key, "shape": shape, **vars(traffic)}
        print(json.dumps(scenario), file=self._process.stdin, flush=True)

    def _read(self) -> Any:
        line = self._process.stdout.readline() if self._process.stdout else ""
        require(line, "the load generator has ended")
        return json.loads(line)


@contextmanager
def start_load(bench: Bench) -> Iterator[Load]:
    command = pinned(bench.load_cores, [bench.load, "--serve"])
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Load(process)
        finally:
            process.kill()
