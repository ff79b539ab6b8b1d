"""What ten times the passages, the prompt or the answer costs."""

from dataclasses import asdict

from .. import stores, synthetic
from ..bench import Bench
from ..load import Load, Traffic, start_load
from ..proxy import ALL_TRIGGERS, Proxy, relaying
from ..report import Line, Result, at_most, figure, times

SEARCH_LIMIT = 3
# Work that is exactly linear would miss a limit of 10 in every other run.
LINEAR, LINEAR_TARGET = 11, f"linear: {at_most(11)}, which allows a tenth for noise"
INGEST_LIMIT, FLAT = 13, 1.5
CLIENTS = 10
PROMPT_REQUESTS, PROMPT_ANSWER_TOKENS = 30, 50
METHOD = (
    "The relay runs with logprobs and every trigger. The ingest gets its vectors from a loopback server. Its memory is "
    "the peak of anonymous memory, sampled every 10 ms, less the size of the vector index's snapshot."
)


def measure(bench: Bench) -> Result:
    sizes = bench.sizes
    counts, prompts, answers = (
        (large // 10, large) for large in (sizes.synthetic_passages, sizes.long_prompt_bytes, sizes.long_answer_tokens)
    )
    corpus = synthetic.corpus(counts[1], sizes.searches)
    with synthetic.embedding_server(corpus):
        ingests = [stores.ensure(bench, corpus, count) for count in counts]
        searches = [stores.time_searches(bench, corpus, count) for count in counts]
    with start_load(bench) as load, relaying(bench, load) as proxy:
        by_prompt = [cpu_ms(load, proxy, size, 1, PROMPT_REQUESTS, PROMPT_ANSWER_TOKENS) for size in prompts]
        by_answer = [cpu_ms(load, proxy, 1000, CLIENTS, answers[1] // tokens, tokens) for tokens in answers]

    search_ms, ingest_cpu = [stages["given_vector"] for stages in searches], [one.cpu_seconds for one in ingests]
    memory = [(ingest.peak_bytes - ingest.vector_index_bytes) / 2**20 for ingest in ingests]
    passages, kilobytes = f"{counts[0]:,} to {counts[1]:,} passages", [size // 1000 for size in prompts]
    prompt_sizes, answer_sizes = "{:,} to {:,} KB".format(*kilobytes), "{:,} to {:,} tokens".format(*answers)
    return Result(
        lines=[
            growth(f"Search time, {passages}", at_most(SEARCH_LIMIT), SEARCH_LIMIT, search_ms, "ms"),
            growth(f"Ingest CPU, {passages}", at_most(INGEST_LIMIT), INGEST_LIMIT, ingest_cpu, "s"),
            growth(f"Ingest memory beyond the vector index, {passages}", f"flat: {at_most(FLAT)}", FLAT, memory, "MiB"),
            growth(f"Relay CPU per request, prompt of {prompt_sizes}", LINEAR_TARGET, LINEAR, by_prompt, "ms"),
            growth(f"Relay CPU per request, answer of {answer_sizes}", LINEAR_TARGET, LINEAR, by_answer, "ms"),
        ],
        raw={
            "ingests": [asdict(ingest) for ingest in ingests],
            "search_stages_ms": searches,
            "cpu_ms_by_prompt": by_prompt,
            "cpu_ms_by_answer": by_answer,
        },
        notes=[METHOD, *stores.staleness(bench, *ingests)],
    )


def cpu_ms(load: Load, proxy: Proxy, prompt_bytes: int, clients: int, requests: int, tokens: int) -> float:
    traffic = Traffic(ALL_TRIGGERS, interval=1, prompt_bytes=prompt_bytes, logprobs=True)
    load.warm_up(proxy.port, traffic)
    before = proxy.cpu_seconds()
    load.series(proxy.port, traffic, clients=clients, requests=requests, tokens=tokens).only_relayed()
    return (proxy.cpu_seconds() - before) * 1000 / (clients * requests)


def growth(name: str, target: str, limit: float, values: list[float], unit: str) -> Line:
    small, large = values
    measured = f"{times(large / small)}: {figure(small)} to {figure(large)} {unit}"
    return Line(name, target, measured, large / small <= limit)
