"""The silence that a client sees when the mock writes a tag, with the default triggers and embedding model."""

from statistics import median

from .. import english
from ..bench import Bench, require
from ..load import CHUNK_INTERVAL_MS, Traffic, start_load
from ..proxy import ragsplice
from ..report import Line, Result, figure

FIRST_TOKEN_MS = 100
TOKENS_PER_LEG = 20
# What the default triggers hold back depends on these two: (the upstream's dialect, whether it gives logprobs).
UPSTREAMS = {
    "prefill and logprobs": ("llama.cpp", True),
    "logprobs, no prefill": ("generic", True),
    "neither": ("generic", False),
}
METHOD = (
    f"Medians, with no search cached. The mock writes 50 tokens a second, each leg's first after {FIRST_TOKEN_MS} ms. "
    "The gap is the client's longest silence from when the last word before the tag is written until the first text "
    "after it arrives. Held text that comes out in between cuts that silence in two, but not what the proxy adds."
)


def measure(bench: Bench) -> Result:
    count, folder = bench.sizes.splices, bench.work / "docs"
    passages = english.passages(max(bench.sizes.english_passages // 3, count * len(UPSTREAMS)))
    english.write_corpus(folder / "ferries.jsonl", passages)
    settings: dict[str, dict[str, object]] = {"knowledge.default": {"paths": [str(folder)]}}
    splices = {}
    with start_load(bench) as load:
        for number, (dialect, _) in enumerate(UPSTREAMS.values()):
            settings[f"upstreams.mock-{number}"] = {"url": f"{load.url}/v1", "dialect": dialect}
            settings[f"profiles.model-{number}"] = {"upstream": f"mock-{number}", "grounding": "off"}
        with ragsplice(bench, settings, bench.all_cores) as proxy:
            proxy.wait_for_vectors(len(passages))
            for number, (name, (_, logprobs)) in enumerate(UPSTREAMS.items()):
                queries = [f"{passage.title} ferry pier" for passage in passages[number * count :][:count]]
                traffic = Traffic(f"model-{number}", first_token=FIRST_TOKEN_MS, logprobs=logprobs, tag_queries=queries)
                load.warm_up(proxy.port, traffic)
                tally = load.series(proxy.port, traffic, requests=count, tokens=TOKENS_PER_LEG).whole()
                spliced = [search for search in tally.searches if search["trigger"] == "tag" and search["spliced"]]
                require(len(tally.splices) == len(spliced) == count, f"not every tag was spliced: {tally.searches}")
                splices[name] = tally.splices
    return Result([line(name, measured) for name, measured in splices.items()], splices, [METHOD])


def line(upstream: str, splices: list[dict[str, float]]) -> Line:
    gap, turnaround, held = (median(splice[part] for splice in splices) for part in ("gap", "turnaround", "held"))
    allowed = median(splice["tag"] + splice["first_token"] for splice in splices) + CHUNK_INTERVAL_MS
    return Line(
        f"The gap at a splice, default triggers and no check; upstream with {upstream}",
        "≤ the tag's tokens + the next first token + one token",
        f"{figure(gap)} of {figure(allowed)} ms; the proxy adds {figure(turnaround)} ms before the next request "
        f"and holds its first word for {figure(held)} ms",
        gap <= allowed,
    )
