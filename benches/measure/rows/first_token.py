"""What a proxy adds to the time to the first token, with no search."""

import numpy as np

from .. import peers
from ..bench import Bench
from ..load import Load, Traffic, start_load
from ..proxy import TAG, relaying
from ..report import Chart, Line, Result, figure

PROMPT_KILOBYTES = (1, 100)
# The proxies take turns, so that a slow spell of the machine falls on all of them.
ROUNDS = 10


def measure(bench: Bench) -> Result:
    with (
        start_load(bench) as load,
        relaying(bench, load) as proxy,
        peers.vllm_router(bench, load) as router,
        peers.nginx(bench, load) as nginx,
    ):
        ports = {server.name: server.port for server in (proxy, router, nginx)} | {"direct": load.port}
        sizes = {size: percentiles(bench, load, ports, size * 1000) for size in PROMPT_KILOBYTES}

    lines, charts = [], []
    for size, measured in sizes.items():
        direct = measured["direct"]
        added = {name: (p50 - direct[0], p99 - direct[1]) for name, (p50, p99) in measured.items() if name != "direct"}
        is_met = all(ours < theirs for ours, theirs in zip(added["ragsplice"], added["vllm-router"], strict=True))
        text = "; ".join(f"{name} {figure(p50)} / {figure(p99)} ms" for name, (p50, p99) in added.items())
        lines.append(Line(f"Added time to first token, p50 / p99, {size} KB prompt", "below vllm-router", text, is_met))
        medians = {name: p50 for name, (p50, _) in added.items()}
        charts.append(Chart(f"Added time to first token, {size} KB (ms)", medians))
    note = f"{bench.sizes.first_token_requests:,} requests each, one at a time on a kept connection, tag scanning on."
    return Result(lines, {f"{size}_kb_p50_p99_ms": measured for size, measured in sizes.items()}, [note], charts)


def percentiles(bench: Bench, load: Load, ports: dict[str, int], prompt_bytes: int) -> dict[str, list[float]]:
    traffic = Traffic(TAG, interval=1, prompt_bytes=prompt_bytes)
    samples: dict[str, list[float]] = {name: [] for name in ports}
    for port in ports.values():
        load.warm_up(port, traffic)
    for _ in range(ROUNDS):
        for name, port in ports.items():
            tally = load.series(port, traffic, requests=bench.sizes.first_token_requests // ROUNDS + 1, tokens=1)
            # A round's first request opens the connection.
            samples[name] += tally.only_relayed().first_tokens[1:]
    return {name: np.percentile(times, [50, 99]).tolist() for name, times in samples.items()}
