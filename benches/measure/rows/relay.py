"""CPU and added delay for each relayed chunk: with tag scanning, and with logprobs and every trigger."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial

from .. import peers
from ..bench import Bench
from ..load import Load, Traffic, start_load
from ..processes import Server
from ..proxy import ALL_TRIGGERS, DEFAULT_TRIGGERS, TAG, relaying
from ..report import Chart, Line, Result, at_most, figure, times

TAG_LIMIT, TRIGGERS_LIMIT = 1.2, 1.6
ROUNDS = 3


@dataclass(frozen=True)
class Cost:
    streams: int
    chunks: int
    cpu_us: float
    added_p50_ms: float
    added_p99_ms: float


class Meter:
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
    traffic = Traffic(TAG)
    with start_load(bench) as load:
        meter = Meter(bench, load, traffic)
        with (
            relaying(bench, load) as proxy,
            peers.nginx(bench, load) as nginx,
            peers.vllm_router(bench, load) as router,
        ):
            costs = in_turns({server.name: partial(meter.cost, server, traffic) for server in (proxy, nginx, router)})
        with peers.litellm(bench, load, traffic.model) as server:
            costs[server.name] = meter.cost(server, traffic, bench.sizes.litellm_streams)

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
        raw={"direct_delay_ms": meter.direct} | {name: asdict(cost) for name, cost in costs.items()},
        notes=[load_note],
        charts=[Chart("CPU per relayed chunk (µs)", cpu)],
    )


def measure_with_triggers(bench: Bench) -> Result:
    traffic, default = Traffic(ALL_TRIGGERS, logprobs=True), "ragsplice, default triggers"
    with start_load(bench) as load:
        meter = Meter(bench, load, traffic)
        with relaying(bench, load) as proxy, peers.nginx(bench, load) as nginx:
            runs = {
                proxy.name: (proxy, traffic),
                default: (proxy, Traffic(DEFAULT_TRIGGERS, logprobs=True)),
                nginx.name: (nginx, traffic),
            }
            costs = in_turns({name: partial(meter.cost, *run) for name, run in runs.items()})

    ratio = costs["ragsplice"].cpu_us / costs["nginx"].cpu_us
    name, target = "The same with logprobs and every trigger on, no search", f"{at_most(TRIGGERS_LIMIT)} nginx"
    holding_note = (
        "Both proxies get the same bytes. With every trigger on, ragsplice holds each sentence and so writes less "
        "often; with the default ones and prefill it holds a word or two. Its client does not ask for logprobs."
    )
    return Result(
        lines=[
            Line(name, target, f"{times(ratio)} nginx: {cpu_list(costs)}", ratio <= TRIGGERS_LIMIT),
            delay_line(costs),
        ],
        raw={"direct_delay_ms": meter.direct} | {name: asdict(cost) for name, cost in costs.items()},
        notes=[holding_note],
        charts=[Chart("With logprobs and every trigger (µs)", {n: c.cpu_us for n, c in costs.items()})],
    )


def cpu_list(costs: dict[str, Cost]) -> str:
    return "; ".join(f"{name} {figure(cost.cpu_us)} µs" for name, cost in costs.items())


def delay_line(costs: dict[str, Cost]) -> Line:
    delays = (f"{name} {figure(cost.added_p50_ms)} / {figure(cost.added_p99_ms)} ms" for name, cost in costs.items())
    return Line("Its added delay per chunk, p50 / p99", "", "; ".join(delays))
