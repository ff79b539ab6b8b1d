"""How much searches and an ingest, with the default embedding model, disturb the streams beside them."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

from .. import english
from ..bench import Bench, require
from ..load import Traffic, start_load
from ..proxy import TAG, Proxy, ragsplice, relay_settings
from ..report import Line, Result, figure, times

LIMIT = 2
SEARCH_PAUSE_SECONDS = 0.05
STORED_PASSAGES = 10


def measure(bench: Bench) -> Result:
    streams, window, traffic = bench.sizes.busy_streams, bench.sizes.window_ms, Traffic(TAG)
    folder, stop, backlog = bench.work / "docs", threading.Event(), []
    english.write_corpus(folder / "first.jsonl", english.passages(STORED_PASSAGES))
    # One file keeps the model busy throughout. The other is read and stored within the window.
    more = english.passages(bench.sizes.ingested_passages, first=STORED_PASSAGES)
    early, late = more[: len(more) // 2], bench.work / "late.jsonl"
    english.write_corpus(late, more[len(early) :])

    with start_load(bench) as load:
        settings = {**relay_settings(load), "knowledge.default": {"paths": [str(folder)]}}
        with ragsplice(bench, settings, bench.proxy_cores) as proxy, ThreadPoolExecutor(1) as pool:
            proxy.wait_for_vectors(STORED_PASSAGES)
            load.warm_up(proxy.port, traffic)
            direct = load.steady(load.port, traffic, streams=streams, window=window).whole()
            quiet = load.steady(proxy.port, traffic, streams=streams, window=window).only_relayed()
            english.write_corpus(folder / "early.jsonl", early)
            proxy.wait_until("an ingest", lambda: proxy.status()["passages_to_embed"])
            searching = pool.submit(keep_searching, bench, proxy, stop)
            try:
                busy = load.steady(
                    proxy.port,
                    traffic,
                    streams=streams,
                    window=window,
                    opened=lambda: late.rename(folder / late.name),
                    closed=lambda: backlog.append(proxy.status()["passages_to_embed"]),
                ).only_relayed()
            finally:
                stop.set()
            searches = searching.result()
    require(backlog[0], "the ingest ended before the window did")

    ratio = busy.gap["p99"] / quiet.gap["p99"]
    gaps = f"{figure(quiet.gap['p99'])} to {figure(busy.gap['p99'])} ms (direct {figure(direct.gap['p99'])})"
    added = [figure(tally.delay["p99"] - direct.delay["p99"]) for tally in (quiet, busy)]
    line = Line(
        f"p99 gap between chunks, {streams} streams at 50 a second, beside searches and an ingest",
        f"< {LIMIT}\N{MULTIPLICATION SIGN} the gap without them",
        f"{times(ratio)}: {gaps}; added delay at p99 from {added[0]} to {added[1]} ms",
        ratio < LIMIT,
    )
    runs = {"direct": direct, "quiet": quiet, "busy": busy}
    raw = {name: {"gap_ms": tally.gap, "delay_ms": tally.delay, "chunks": tally.chunks} for name, tally in runs.items()}
    note = (
        f"{searches} searches and an ingest of {len(more):,} passages with the default embedding model, "
        "on the cores that relay the streams."
    )
    return Result([line], {**raw, "searches": searches, "passages_left_to_embed": backlog[0]}, [note])


def keep_searching(bench: Bench, proxy: Proxy, stop: threading.Event) -> int:
    # This moves the calling thread alone.
    os.sched_setaffinity(0, bench.load_cores)
    count = 0
    while not stop.wait(SEARCH_PAUSE_SECONDS):
        proxy.search(english.question(count))
        count += 1
    return count
