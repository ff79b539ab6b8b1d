"""What readers add to a hybrid search, and whether a user who may read little still gets their best passages."""

import json
import time
from statistics import mean, median

import numpy as np

from .. import synthetic
from ..bench import Bench, require
from ..proxy import Proxy, Settings, ragsplice
from ..report import Line, Result, at_most, figure, times
from ..uploads import send
from .search import MIN_RECALL

LIMIT, RESULTS = 1.5, 10
KEYS: Settings = {"": {"api_key": "all"}, "keys.app": {"key": "app", "identity": "header"}}
USERS = {"may read 1%": "team-{}", "may read half": "half-0", "may read all": "staff"}
METHOD = "Medians of whole requests, with the query's vector from a loopback server. No search is in the cache."


def measure(bench: Bench) -> Result:
    count = bench.sizes.synthetic_passages
    corpus = synthetic.corpus(count, bench.sizes.searches)
    taken: dict[str, list[float]] = {name: [] for name in ["none", *USERS]}
    file = bench.work / "corpus.jsonl"
    with file.open("w") as output:
        for number, passage in enumerate(corpus.passages):
            readers = [f"group:team-{number % 100}", f"group:half-{number % 2}", "group:staff"]
            record = {"_id": passage.id, "title": passage.title, "text": passage.text}
            print(json.dumps({**record, "metadata": {"ragsplice_readers": readers}}), file=output)
    settings: Settings = {**synthetic.EMBEDDING, **KEYS, "knowledge.default": {"paths": [str(file)]}}
    uncached: Settings = {**settings, "search": {"cache_bytes": 0}}
    with synthetic.embedding_server(corpus), ragsplice(bench, uncached, bench.all_cores) as proxy:
        while json.loads(send(proxy, "/ragsplice/status", None, key="all")[1])["passages_to_embed"]:
            time.sleep(1)
        for number, query in enumerate(corpus.hybrid.texts):
            for name, milliseconds in taken.items():
                started = time.perf_counter()
                search(proxy, query, USERS.get(name, "").format(number % 100))
                milliseconds.append((time.perf_counter() - started) * 1000)
        found = [search(proxy, query, "team-0") for query in corpus.vector_only.texts]
    exact = np.argsort(-(corpus.vector_only.vectors @ corpus.vectors[::100].T))[:, :RESULTS] * 100
    recall = mean(len(set(got) & set(wanted)) / RESULTS for got, wanted in zip(found, exact.tolist(), strict=True))

    medians = {name: median(values) for name, values in taken.items()}
    lines = [
        Line(
            f"A search of {count:,} passages by a user who {name}",
            f"{at_most(LIMIT)} `api_key`'s",
            f"{times(medians[name] / medians['none'])}: {figure(medians[name])} against {figure(medians['none'])} ms",
            medians[name] <= LIMIT * medians["none"],
        )
        for name in USERS
    ]
    lines.append(Line("Recall@10 within that 1%", f"≥ {MIN_RECALL}", f"{recall:.3f}", recall >= MIN_RECALL))
    return Result(lines, raw={"ms": medians, "recall": recall}, notes=[METHOD])


def search(proxy: Proxy, query: str, group: str) -> list[int]:
    """With no group, under the key that needs no check."""
    body = json.dumps({"query": query}).encode()
    status, reply = send(proxy, "/v1/vector_stores/default/search", body, key="app" if group else "all", groups=group)
    page = json.loads(reply)
    require(status == 200 and not page["ragsplice"]["degraded"], "a search failed or was degraded")
    return [int(hit["ragsplice"]["document"]) for hit in page["data"]]
