"""The memory of many slow streams."""

import resource

from ..bench import Bench, require
from ..load import Traffic, start_load
from ..proxy import TAG, relaying
from ..report import Line, Result, figure

LIMIT_KIB = 100
SPARE_FILES = 200


def measure(bench: Bench) -> Result:
    streams, traffic, resident = bench.sizes.open_streams, Traffic(TAG, interval=500), []
    files = 2 * streams + SPARE_FILES
    require(resource.getrlimit(resource.RLIMIT_NOFILE)[0] >= files, f"raise `ulimit -Hn` to {files}")
    with start_load(bench) as load, relaying(bench, load) as proxy:
        load.warm_up(proxy.port, traffic)
        resident.append(proxy.resident_bytes())
        tally = load.steady(
            proxy.port,
            traffic,
            streams=streams,
            window=bench.sizes.window_ms,
            closed=lambda: resident.append(proxy.resident_bytes()),
        )

    each, dropped = (resident[1] - resident[0]) / streams / 1024, len(tally.faults)
    line = Line(
        f"{streams:,} open streams at 2 chunks a second",
        f"≤ {LIMIT_KIB} KiB each, none dropped",
        f"{figure(each)} KiB each, {dropped} dropped",
        each <= LIMIT_KIB and not dropped,
    )
    raw = {"resident_bytes": resident, "chunks": tally.chunks, "delay_ms": tally.delay, "faults": tally.faults[:10]}
    note = "The growth of resident memory, with 1 KB prompts. The kernel's socket buffers are not in it."
    return Result([line], raw, [note])
