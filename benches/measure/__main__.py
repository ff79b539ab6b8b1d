"""Measures ragsplice beside its peers, prints a Markdown table and draws docs/performance.svg."""

import argparse
import os
import resource
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from . import plot, recording
from .bench import FULL, QUICK, ROOT, Bench, RealModel, log
from .binaries import find_or_build
from .report import Report, Result
from .rows import (
    check,
    cluster,
    encoder,
    first_token,
    growth,
    interference,
    large,
    open_streams,
    readers,
    real_model,
    relay,
    scaling,
    search,
    splice,
)

ROWS: dict[str, Callable[[Bench], Result]] = {
    "relay": relay.measure,
    "defaults": relay.measure_defaults,
    "first-token": first_token.measure,
    "open-streams": open_streams.measure,
    "interference": interference.measure,
    "encoder": encoder.measure,
    "search": search.measure,
    "splice": splice.measure,
    "check": check.measure,
    "real-model": real_model.measure,
    "record": recording.record,
    "scaling": scaling.measure,
    "growth": growth.measure,
    "readers": readers.measure,
    "large": large.measure,
    "cluster": cluster.measure,
}
EPILOG = """It builds ragsplice and the load generator (profile dist), unless RAGSPLICE_BIN and LOAD_BIN name them.
Raw figures, logs and cached indexes go to benches/out. The table also has the rows of earlier runs."""


def core_list(text: str) -> set[int]:
    return {int(core) for core in text.split(",")}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__, epilog=EPILOG)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to test the benchmark; leaves docs/ alone")
    parser.add_argument("--report", action="store_true", help="only print and draw the figures of earlier runs")
    parser.add_argument("--reindex", action="store_true", help="build ragsplice's cached indexes again")
    parser.add_argument("--cores", type=core_list, metavar="N,N", help="each proxy's, under load (default: the last)")
    real = parser.add_argument_group("real-model and record, which run only with these")
    real.add_argument("--upstream", metavar="URL", help="the base URL of a real model server")
    real.add_argument("--model", help="its name for the model")
    real.add_argument("--dialect", default="generic", help="its dialect (default: generic)")
    arguments = parser.parse_args()
    if unknown := [row for row in arguments.rows if row not in ROWS]:
        parser.error(f"there is no row {unknown[0]}; choose from {', '.join(ROWS)}")
    wants_real_model = arguments.upstream or arguments.model or {"real-model", "record"} & set(arguments.rows)
    if wants_real_model and not (arguments.upstream and arguments.model):
        parser.error("a real model needs both --upstream and --model")
    return arguments


def measure(arguments: argparse.Namespace, out: Path, report: Report) -> list[str]:
    """Runs the chosen rows, and returns the names of those that could not be measured."""
    ragsplice, load = find_or_build()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    cores = os.sched_getaffinity(0)
    model = RealModel(arguments.upstream, arguments.model, arguments.dialect) if arguments.upstream else None
    failed = []
    for row in arguments.rows or [row for row in ROWS if row != "record" and (row != "real-model" or model)]:
        log(f"== {row}")
        started = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="work-", dir=out) as work:
            bench = Bench(
                ragsplice=ragsplice,
                load=load,
                sizes=QUICK if arguments.quick else FULL,
                out=out,
                work=Path(work),
                all_cores=cores,
                load_cores={min(cores)},
                proxy_cores=arguments.cores or {max(cores)},
                real_model=model,
            )
            try:
                report.set(row, ROWS[row](bench), bench, time.monotonic() - started)
            except Exception:
                traceback.print_exc()
                report.drop(row)
                failed.append(row)
    return failed


def main() -> None:
    arguments = parse_arguments()
    # So that the servers are stopped on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    out = ROOT / "benches" / "out" / ("quick" if arguments.quick else "full")
    (out / "logs").mkdir(parents=True, exist_ok=True)
    if arguments.reindex:
        for manifest in out.glob("store-*/manifest.json"):
            manifest.unlink()
    report = Report(out / "results.json", order=list(ROWS))
    failed = [] if arguments.report else measure(arguments, out, report)
    print(report.markdown())
    plot.draw(report.charts(), (out if arguments.quick else ROOT / "docs") / "performance.svg")
    if failed:
        sys.exit(f"benches/run: could not measure {', '.join(failed)}; the servers' logs are in {out / 'logs'}")


if __name__ == "__main__":
    main()
