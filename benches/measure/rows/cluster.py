"""A store in PostgreSQL at two sizes: ingest, search, memory, and how soon a new instance is ready."""

import shutil
import time
import zlib
from pathlib import Path

import numpy as np

from .. import synthetic
from ..bench import Bench, log, require
from ..postgres import postgres
from ..processes import memory_bytes
from ..proxy import Proxy, Settings, ragsplice
from ..report import Line, Result, figure

SECTIONS = 20
DIMENSIONS = synthetic.INTRINSIC_DIMENSIONS
TIME_LIMIT_SECONDS = 7200
CENTRES = np.random.default_rng(0).normal(size=(synthetic.CLUSTERS, DIMENSIONS))
METHOD = (
    f"Synthetic passages, {SECTIONS} to a file, with {DIMENSIONS}-d vectors in the embedded index. "
    "PostgreSQL has its default settings and shares the cores. Searches are whole requests, none of them cached."
)


def measure(bench: Bench) -> Result:
    sizes = [bench.sizes.synthetic_passages, 10 * bench.sizes.synthetic_passages]
    with synthetic.serving_vectors(embed):
        figures = {count: at_size(bench, count) for count in sizes}
    lines = [
        Line(
            f"{name}, at {sizes[0]:,} and {sizes[1]:,} passages",
            "",
            " and ".join(figure(figures[n][name]) for n in sizes),
        )
        for name in figures[sizes[0]]
    ]
    return Result(lines, raw={str(count): row for count, row in figures.items()}, notes=[METHOD])


def embed(text: str) -> synthetic.Vectors:
    seed = zlib.crc32(text.encode())
    offset = np.random.default_rng(seed).normal(size=DIMENSIONS) * synthetic.SPREAD_IN_CLUSTER
    return synthetic.unit(CENTRES[seed % synthetic.CLUSTERS] + offset)


def write_documents(folder: Path, count: int, queries: int) -> list[tuple[str, str]]:
    """Gives queries that are spread over the files, each with the name of the file whose words it has."""
    chance, words, files = np.random.default_rng(0), synthetic.vocabulary(), count // SECTIONS
    shares = np.cumsum(1 / np.arange(1, len(words) + 1))
    asked = []
    for number in range(files):
        lengths = chance.integers(*synthetic.PASSAGE_WORDS, size=SECTIONS)
        drawn = words[np.searchsorted(shares, chance.random(int(lengths.sum())) * shares[-1])]
        texts = np.split(drawn, np.cumsum(lengths)[:-1])
        file = folder / str(number // 1000) / f"{number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"## Part {part}\n\n{' '.join(text)}.\n\n" for part, text in enumerate(texts)))
        if number % max(1, files // queries) == 0:
            asked.append(
                (" ".join(chance.choice(texts[0], synthetic.QUERY_WORDS, False)), str(file.relative_to(folder)))
            )
    return asked


def time_searches(proxy: Proxy, asked: list[tuple[str, str]]) -> list[float]:
    taken, found = [], 0
    for query, name in asked:
        started = time.perf_counter()
        found += name in proxy.search(query)
        taken.append((time.perf_counter() - started) * 1000)
    require(found > len(asked) / 2, f"only {found} of {len(asked)} searches found their file")
    return taken


def at_size(bench: Bench, count: int) -> dict[str, float]:
    log(f"{count:,} passages")
    home = bench.work / str(count)
    asked = write_documents(home / "documents", count, bench.sizes.searches)
    with postgres() as database:
        settings: Settings = {
            **synthetic.EMBEDDING,
            "database": {"url": database.url},
            "knowledge.default": {"paths": [str(home / "documents")]},
        }
        started = time.monotonic()
        with ragsplice(bench, settings, bench.all_cores, home / "first", time_limit=TIME_LIMIT_SECONDS) as first:
            figures = {"Seconds until all is found by keyword": time.monotonic() - started}
            require(database.number("SELECT count(*) FROM ragsplice.passages") == count, "another number of passages")
            while first.status()["passages_to_embed"] != 0:
                require(time.monotonic() - started < TIME_LIMIT_SECONDS, "the passages were not embedded")
                time.sleep(2)
            figures["Seconds until all has its vector"] = time.monotonic() - started
            taken = time_searches(first, asked)
            figures |= {f"Search p{share}, in ms": float(np.percentile(taken, share)) for share in (50, 99)}
            figures["An instance's own memory, in MiB"] = memory_bytes(first.process.pid, "RssAnon") / 2**20
            figures["Its peak with mapped files, in MiB"] = memory_bytes(first.process.pid, "VmHWM") / 2**20
            figures["The database, in MiB"] = database.number("SELECT pg_database_size('postgres')") / 2**20
            log(str(figures))
            started = time.monotonic()
            with ragsplice(bench, settings, bench.all_cores, home / "new", time_limit=TIME_LIMIT_SECONDS) as new:
                figures["Seconds until a new instance is ready"] = time.monotonic() - started
                query, name = asked[-1]
                found = new.request("/v1/vector_stores/default/search", {"query": query})
                require(name.encode() in found, "the new instance was ready before it had the last file")
    shutil.rmtree(home)
    return figures
