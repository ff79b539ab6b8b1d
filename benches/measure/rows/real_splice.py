"""The pause at a splice on a real model server, and how much of the prompt that server had cached."""

import http.client
import json
import time
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import pairwise
from statistics import median
from typing import Any

from ..bench import ROOT, Bench, require
from ..processes import HOST, PATIENCE_SECONDS
from ..proxy import Proxy, Settings, ragsplice
from ..report import Line, Result, figure

QUESTIONS = [
    "How many passengers does the Grey Heron carry?",
    "Where was the flagship of Larkspur Ferries built?",
    "How many foot passengers does the Dunlin carry?",
    "How long is parental leave at Larkspur Ferries?",
    "Which boat of Larkspur Ferries stays in port in winter?",
    "Who founded the yard that built the Grey Heron?",
]
MAX_TOKENS = 80


@dataclass(frozen=True)
class Turn:
    splices: int
    pause_ms: float
    longest_gap_ms: float | None
    last_leg_cached_share: float | None
    cached_share: float | None


def measure(bench: Bench) -> Result:
    model = bench.real_model
    if model is None:
        raise ValueError("no real model was named")
    # With the passages in the prompt from the start, these questions would need no splice.
    settings: Settings = {
        "upstreams.real": {"url": model.url, "dialect": model.dialect},
        "profiles.real": {"model": model.name, "upfront": "never"},
        "knowledge.default": {"paths": [str(ROOT / "samples")]},
    }
    with ragsplice(bench, settings, bench.all_cores) as proxy:
        proxy.wait_for_vectors(1)
        # The server may have to load the model, and the proxy to probe it.
        ask(proxy, "Say hello.")
        turns = [ask(proxy, question) for question in QUESTIONS[: bench.sizes.splices]]
    spliced = [turn for turn in turns if turn.splices]
    require(spliced, "the model's answers had no splice")

    parts = [f"pause {figure(median(turn.pause_ms / turn.splices for turn in spliced))} ms"]
    if gaps := [turn.longest_gap_ms for turn in spliced if turn.longest_gap_ms is not None]:
        parts.append(f"longest silence within an answer {figure(median(gaps))} ms")
    if shares := [turn.last_leg_cached_share for turn in spliced if turn.last_leg_cached_share is not None]:
        parts.append(f"{median(shares):.0%} of the last leg's prompt cached")
    elif shares := [turn.cached_share for turn in spliced if turn.cached_share is not None]:
        parts.append(f"{median(shares):.0%} of all legs' prompt tokens cached")
    else:
        parts.append("the server reports no cached tokens")
    note = (
        f"Medians over the {len(spliced)} of {len(turns)} questions about samples/ that were spliced, with no up-front "
        "search. The pause runs from the end of one leg to the first token of the next."
    )
    line = Line(f"A splice on {model.name} ({model.dialect})", "", "; ".join(parts))
    return Result([line], {"turns": [asdict(turn) for turn in turns]}, [note])


def ask(proxy: Proxy, question: str) -> Turn:
    messages = [{"role": "user", "content": question}]
    request = {"model": "real", "messages": messages, "stream": True, "temperature": 0, "max_tokens": MAX_TOKENS}
    arrivals: list[float] = []
    fields: dict[str, Any] = {}
    with closing(http.client.HTTPConnection(HOST, proxy.port, timeout=PATIENCE_SECONDS)) as connection:
        connection.request("POST", "/v1/chat/completions", json.dumps(request), {"content-type": "application/json"})
        response = connection.getresponse()
        if response.status != 200:
            raise OSError(f"the model answered {response.status}: {response.read()[:300]!r}")
        for chunk in (json.loads(line[6:]) for line in response if line.startswith(b"data: {")):
            if any(choice["delta"].get("content") for choice in chunk.get("choices", [])):
                arrivals.append(time.perf_counter() * 1000)
            fields.update({key: value for key, value in chunk.items() if value})
    require("ragsplice" in fields, f"the answer failed: {fields.get('error')}")

    # llama.cpp's `timings` describe the last leg. Usage is summed over all legs, of which the first has little cached.
    timings, usage = fields.get("timings", {}), fields["usage"]
    reused, cached = timings.get("cache_n"), (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    return Turn(
        splices=fields["ragsplice"]["legs"] - 1,
        pause_ms=fields["ragsplice"]["pause_ms"],
        longest_gap_ms=max((later - earlier for earlier, later in pairwise(arrivals)), default=None),
        last_leg_cached_share=None if reused is None else reused / (reused + timings["prompt_n"]),
        cached_share=None if cached is None else cached / usage["prompt_tokens"],
    )
