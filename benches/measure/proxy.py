"""ragsplice as a black box: its settings file, its HTTP API and its /metrics."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from .bench import Bench, require
from .load import Load
from .processes import HOST, TIME_LIMIT_SECONDS, Server, free_port, running

Settings = Mapping[str, Mapping[str, object]]
"""TOML tables by their dotted names. The top level's is empty."""

TAG, ALL_TRIGGERS = "tag", "all-triggers"
"""The profiles of a relaying proxy. None searches up front or checks, since the mock's words rest on nothing."""


class Proxy(Server):
    def metrics(self) -> dict[str, float]:
        """Samples by their name and labels, without the prefix."""
        lines = self.request("/metrics").decode().splitlines()
        samples = (line.removeprefix("ragsplice_").rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    def status(self) -> Any:
        return json.loads(self.request("/ragsplice/status"))

    def search(self, query: str) -> list[str]:
        """The names of the best ten documents."""
        page = json.loads(self.request("/v1/vector_stores/default/search", {"query": query, "max_num_results": 10}))
        require(not page["ragsplice"]["degraded"], f"a search went without {page['ragsplice']['degraded']}")
        return [result["ragsplice"]["document"] for result in page["data"]]

    def timed_search(self, query: str) -> tuple[list[str], dict[str, float]]:
        """Also gives the milliseconds of each stage: what this one search added to its histogram's sum."""
        before, found, after = self.metrics(), self.search(query), self.metrics()
        prefix = 'search_stage_seconds_sum{stage="'
        grown = {name: value - before.get(name, 0) for name, value in after.items() if name.startswith(prefix)}
        stages = {name[len(prefix) : -2]: seconds * 1000 for name, seconds in grown.items() if seconds > 0}
        require({"embed", "vector", "total"} <= stages.keys(), f"a search was cached or had no vector: {stages}")
        return found, stages

    def wait_for_vectors(self, documents: int) -> None:
        def are_embedded() -> bool:
            stored = json.loads(self.request("/ragsplice/knowledge/default"))["total"]
            return bool(stored >= documents and self.status()["passages_to_embed"] == 0)

        self.wait_until("vectors for all passages", are_embedded)


def write_settings(bench: Bench, settings: Settings) -> Path:
    lines = []
    # Only the row that measures the verifier loads it.
    for table, entries in {"": {}, "verifier": {"model": "none"}, **settings}.items():
        lines += [f"[{table}]" if table else "", *(f"{key} = {json.dumps(value)}" for key, value in entries.items())]
    file = bench.work / "ragsplice.toml"
    file.write_text("\n".join(lines) + "\n")
    return file


@contextmanager
def ragsplice(
    bench: Bench,
    settings: Settings,
    cores: set[int],
    data_dir: Path | None = None,
    prefix: Sequence[str] = (),
    time_limit: int = TIME_LIMIT_SECONDS,
) -> Iterator[Proxy]:
    port = free_port()
    command: list[str | Path] = [*prefix, bench.ragsplice, "serve", "--config", write_settings(bench, settings)]
    command += ["--listen", f"{HOST}:{port}", "--data-dir", data_dir or bench.work / "data"]
    if not any(table.startswith("upstreams.") for table in settings):
        # `serve` needs one even if it only searches, and this address leads to no other program.
        command += ["--upstream", f"http://{HOST}:{port}/unused"]
    with running(bench, "ragsplice", command, cores) as process:
        proxy = Proxy("ragsplice", port, process)
        proxy.wait_until("readiness", lambda: proxy.answers("/readyz"), time_limit)
        yield proxy


def relay_settings(load: Load) -> Settings:
    relay = {"upfront": "never", "grounding": "off"}
    return {
        "upstreams.mock": {"url": f"{load.url}/v1", "dialect": "llama.cpp"},
        f"profiles.{TAG}": {**relay, "triggers": ["tag"]},
        f"profiles.{ALL_TRIGGERS}": {**relay, "triggers": ["tag", "confidence", "ungrounded", "keyword"]},
    }


def relaying(bench: Bench, load: Load) -> AbstractContextManager[Proxy]:
    return ragsplice(bench, {**relay_settings(load), "embedding": {"model": "none"}}, bench.proxy_cores)
