"""What ten times the files or stores costs, and what a filter adds to a search."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median

from .. import synthetic
from ..bench import Bench, require
from ..proxy import Proxy, Settings, ragsplice
from ..report import Line, Result, at_most, figure, times
from ..scripted import scripted
from ..uploads import call, fill_store, send, upload
from .scaling import growth

LIMIT, FILTER_LIMIT = 12, 2
KEYWORDS: Settings = {"embedding": {"model": "none"}}
KEYS: Settings = {"keys.writer": {"key": "w", "write": True}, "keys.reader": {"key": "r", "knowledge": ["other"]}}
REPEATS = 20
METHOD = "These rows search by keyword alone. Each filter is new to the proxy, and so is each query."


def measure(bench: Bench) -> Result:
    sizes = (bench.sizes.batch_files // 10, bench.sizes.batch_files)
    rows: dict[str, Callable[[Bench, int], float]] = {
        "CPU for a batch of {:,} to {:,} files of one name".format(*sizes): batch_ms,
        f"CPU to list {sizes[0] // 4:,} to {sizes[1] // 4:,} stores": stores_ms,
        f"CPU to list one file of 20, of {sizes[0] * 5:,} to {sizes[1] * 5:,} KB each": files_ms,
        "CPU for an answer beside 64 stop strings that it nearly matches, ten times as long": stops_ms,
    }
    costs = {name: [cost(bench, size) for size in sizes] for name, cost in rows.items()}
    lines = [growth(name, at_most(LIMIT), LIMIT, values, "ms") for name, values in costs.items()]
    searches = search_ms(bench)
    plain = searches.pop("none")
    for name, milliseconds in searches.items():
        measured = f"{times(milliseconds / plain)}: {figure(milliseconds)} against {figure(plain)} ms"
        measure = f"A search of {bench.sizes.filtered_documents:,} documents, filtered by {name}"
        lines.append(Line(measure, at_most(FILTER_LIMIT), measured, milliseconds <= FILTER_LIMIT * plain))
    return Result(lines, raw={"cpu_ms": costs, "search_ms": {"none": plain, **searches}}, notes=[METHOD])


@contextmanager
def fresh(bench: Bench, name: str, settings: Settings) -> Iterator[Proxy]:
    with ragsplice(bench, {**KEYWORDS, **settings}, bench.all_cores, bench.work / name) as proxy:
        yield proxy


def cpu_ms(proxy: Proxy, work: Callable[[], object], repeats: int = 1) -> float:
    before = proxy.cpu_seconds()
    for _ in range(repeats):
        work()
    return (proxy.cpu_seconds() - before) * 1000 / repeats


def batch_ms(bench: Bench, count: int) -> float:
    with fresh(bench, f"batch-{count}", {}) as proxy:
        files = [upload(proxy, "report.md", f"Note {number}.".encode()) for number in range(count)]
        return cpu_ms(proxy, lambda: fill_store(proxy, "all", files))


def stores_ms(bench: Bench, count: int) -> float:
    def list_all() -> None:
        page = call(proxy, "/v1/vector_stores")
        while page["has_more"]:
            page = call(proxy, f"/v1/vector_stores?after={page['last_id']}")

    # The large store of the batch is among them.
    with fresh(bench, f"batch-{count}", {}) as proxy:
        for number in range(1, count // 4):
            call(proxy, "/v1/vector_stores", {"name": f"store-{number}"})
        return cpu_ms(proxy, list_all, REPEATS)


def files_ms(bench: Bench, count: int) -> float:
    with fresh(bench, f"files-{count}", KEYS) as proxy:
        for _ in range(20):
            upload(proxy, "scan.pdf", bytes(count * 5000), key="w")
        return cpu_ms(proxy, lambda: send(proxy, "/v1/files?limit=1", None, key="r"), REPEATS)


def stops_ms(bench: Bench, count: int) -> float:
    request = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Hello"}]}
    request["stop"] = [f"{'a' * 1020}b{number}" for number in range(64)]
    with (
        scripted(lambda _: ["aaaa"] * count * 10) as url,
        fresh(bench, "stops", {"upstreams.mock": {"url": url}}) as proxy,
    ):
        return cpu_ms(proxy, lambda: proxy.request("/v1/chat/completions", request), 3)


def search_ms(bench: Bench) -> dict[str, float]:
    count = bench.sizes.filtered_documents
    corpus = synthetic.corpus(count, bench.sizes.searches)
    with (bench.work / "corpus.jsonl").open("w") as file:
        for number, passage in enumerate(corpus.passages):
            metadata = {"owner": f"user-{number}", "team": number % 100, "year": 2000 + number % 26}
            print(json.dumps({"_id": number, "text": passage.text, "metadata": metadata}), file=file)
    filters: dict[str, Callable[[int], object]] = {
        "none": lambda _: None,
        "a team, 1%": lambda n: {"type": "eq", "key": "team", "value": n % 100},
        "all but one owner": lambda n: {"type": "ne", "key": "owner", "value": f"user-{n}"},
        "years, about half": lambda n: {"type": "gte", "key": "year", "value": 2010 + n % 7},
        "500 owners": lambda n: {"type": "in", "key": "owner", "value": [f"user-{n + 7 * k}" for k in range(500)]},
    }
    taken: dict[str, list[float]] = {name: [] for name in filters}
    with fresh(bench, "filtered", {"knowledge.default": {"paths": [str(bench.work / "corpus.jsonl")]}}) as proxy:
        for number, query in enumerate(corpus.hybrid.texts):
            for name, make in filters.items():
                started = time.perf_counter()
                page = call(proxy, "/v1/vector_stores/default/search", {"query": query, "filters": make(number)})
                taken[name].append((time.perf_counter() - started) * 1000)
                require(not page["ragsplice"]["degraded"], "a search was degraded")
    return {name: median(values) for name, values in taken.items()}
