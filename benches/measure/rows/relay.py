"""CPU and added delay for each relayed chunk of a real model's answers: with tag scanning, and with the defaults."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from statistics import median

from .. import peers, recording
from ..bench import Bench, require
from ..load import Load, Traffic, start_load
from ..processes import Server
from ..proxy import TAG, ragsplice, relaying
from ..report import Chart, Line, Result, at_most, figure, times

TAG_LIMIT, DEFAULTS_LIMIT = 1.1, 1.5
ROUNDS = 3
ANSWERS_PER_CLIENT = 4


@dataclass(frozen=True)
class Cost:
    streams: int
    chunks: int
    cpu_us: float
    added_p50_ms: float
    added_p99_ms: float


class Comparison:
    """Measures proxies against one direct run of the same traffic."""

    def __init__(self, bench: Bench, load: Load, direct: Traffic) -> None:
        self._load, self._window, self._streams = load, bench.sizes.window_ms, bench.sizes.relay_streams
        self.direct = load.steady(load.port, direct, streams=self._streams, window=self._window).whole().delay

    def cost(self, server: Server, traffic: Traffic, streams: int | None = None) -> Cost:
        cpu, streams = [], streams or self._streams

        def read_cpu() -> None:
            cpu.append(server.cpu_seconds())

        self._load.warm_up(server.port, traffic)
        tally = self._load.steady(
            server.port, traffic, streams=streams, window=self._window, opened=read_cpu, closed=read_cpu
        ).only_relayed()
        added = (tally.delay[rank] - self.direct[rank] for rank in ("p50", "p99"))
        return Cost(streams, tally.chunks, (cpu[1] - cpu[0]) / tally.chunks * 1e6, *added)


def in_turns(runs: dict[str, Callable[[], Cost]]) -> dict[str, Cost]:
    """Each one's median round. They take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [{name: run() for name, run in runs.items()} for _ in range(ROUNDS)]
    return {name: sorted((one[name] for one in rounds), key=lambda cost: cost.cpu_us)[ROUNDS // 2] for name in runs}


def measure(bench: Bench) -> Result:
    traffic = Traffic(TAG, answers=recording.without_tags())
    with start_load(bench) as load:
        comparison = Comparison(bench, load, traffic)
        with (
            relaying(bench, load) as proxy,
            peers.nginx(bench, load) as nginx,
            peers.vllm_router(bench, load) as router,
        ):
            costs = in_turns(
                {server.name: partial(comparison.cost, server, traffic) for server in (proxy, nginx, router)}
            )
        with peers.litellm(bench, load, traffic.model) as server:
            costs[server.name] = comparison.cost(server, traffic, bench.sizes.litellm_streams)

    cpu = {name: cost.cpu_us for name, cost in costs.items()}
    ratio = cpu["ragsplice"] / cpu["nginx"]
    is_met = ratio <= TAG_LIMIT and cpu["ragsplice"] < min(cpu["vllm-router"], cpu["LiteLLM"])
    target = f"{at_most(TAG_LIMIT)} nginx, and below vllm-router and LiteLLM"
    load_note = (
        f"{bench.sizes.relay_streams} streams at 50 chunks a second; the median of {ROUNDS} rounds. "
        f"LiteLLM runs chat in Python, and gets the {bench.sizes.litellm_streams} that it can carry."
    )
    return Result(
        lines=[
            Line("CPU per relayed chunk, tag scanning on", target, f"{times(ratio)} nginx: {cpu_list(costs)}", is_met),
            delay_line(costs),
        ],
        raw={"direct_delay_ms": comparison.direct} | {name: asdict(cost) for name, cost in costs.items()},
        notes=[load_note],
        charts=[Chart("CPU per chunk, tag scanning (µs)", cpu)],
    )


def measure_defaults(bench: Bench) -> Result:
    traffic, clients = Traffic("defaults", logprobs=True, answers=recording.answers()), bench.sizes.relay_streams
    with start_load(bench) as load:
        settings = recording.settings(f"{load.url}/v1", "llama.cpp")
        with ragsplice(bench, settings, bench.proxy_cores) as proxy, peers.nginx(bench, load) as nginx:
            proxy.wait_for_vectors(1)
            rounds: dict[str, list[float]] = {proxy.name: [], nginx.name: []}
            legs = {}
            for server in [proxy, nginx] * (ROUNDS + 1):
                before = server.cpu_seconds()
                tally = load.series(
                    server.port, traffic, clients=clients, requests=ANSWERS_PER_CLIENT, tokens=0
                ).whole()
                rounds[server.name].append((server.cpu_seconds() - before) / tally.written * 1e6)
                legs[server.name] = tally.legs / clients / ANSWERS_PER_CLIENT
                require(server is nginx or tally.searches, "the proxy did not search")
    # The first round fills the cache of searches.
    cpu = {name: median(costs[1:]) for name, costs in rounds.items()}
    ratio = cpu["ragsplice"] / cpu["nginx"]
    measured = f"{times(ratio)} nginx: " + "; ".join(f"{name} {figure(cost)} µs" for name, cost in cpu.items())
    note = (
        f"All of a proxy's CPU over the chunks that the mock wrote, for {clients} clients that replay recorded answers "
        f"with their logprobs. ragsplice took {legs['ragsplice']:.2f} legs an answer. Its searches come from the "
        "cache, and the verifier is off."
    )
    line = Line("CPU per chunk, the defaults", f"{at_most(DEFAULTS_LIMIT)} nginx", measured, ratio <= DEFAULTS_LIMIT)
    return Result([line], {"cpu_us": rounds, "legs": legs}, [note], [Chart("CPU per chunk, the defaults (µs)", cpu)])


def cpu_list(costs: dict[str, Cost]) -> str:
    return "; ".join(f"{name} {figure(cost.cpu_us)} µs" for name, cost in costs.items())


def delay_line(costs: dict[str, Cost]) -> Line:
    delays = (f"{name} {figure(cost.added_p50_ms)} / {figure(cost.added_p99_ms)} ms" for name, cost in costs.items())
    return Line("Its added delay per chunk, p50 / p99", "", "; ".join(delays))
