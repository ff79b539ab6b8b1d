"""ragsplice's stores of the synthetic corpus: built once and cached, with what the ingest cost, and then searched."""

import json
import resource
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

from . import english, synthetic
from .bench import Bench, digest, log, require
from .processes import memory_bytes, running
from .proxy import Proxy, Settings, ragsplice, write_settings
from .synthetic import Corpus

MEMORY_SAMPLE_SECONDS = 0.01


@dataclass(frozen=True)
class Ingest:
    passages: int
    cpu_seconds: float
    wall_seconds: float
    peak_bytes: int
    """Anonymous memory, which leaves out the program and mapped index files."""
    vector_index_bytes: int
    binary: str
    generator: str


def folder(bench: Bench, count: int) -> Path:
    return bench.out / f"store-{count}"


def generator_digest() -> str:
    return digest(Path(synthetic.__file__)) + digest(Path(english.__file__))


def ensure(bench: Bench, corpus: Corpus, count: int) -> Ingest:
    """Has the first `count` passages in a store. The embedding server must be running."""
    manifest = folder(bench, count) / "manifest.json"
    if manifest.exists() and (cached := Ingest(**json.loads(manifest.read_text()))).generator == generator_digest():
        return cached
    log(f"ingesting {count:,} passages")
    shutil.rmtree(manifest.parent, ignore_errors=True)
    built = ingest(bench, corpus, count)
    manifest.write_text(json.dumps(asdict(built)))
    return built


def ingest(bench: Bench, corpus: Corpus, count: int) -> Ingest:
    file, store = bench.work / f"corpus-{count}.jsonl", folder(bench, count)
    english.write_corpus(file, corpus.passages[:count])
    command: list[str | Path] = [bench.ragsplice, "ingest", file, "--data-dir", store]
    command += ["--config", write_settings(bench, synthetic.EMBEDDING)]
    peak, started, cpu_before = 0, time.monotonic(), cpu_of_ended_children()
    with running(bench, "ingest", command, bench.all_cores) as process:
        while process.poll() is None:
            peak = max(peak, memory_bytes(process.pid, "RssAnon"))
            time.sleep(MEMORY_SAMPLE_SECONDS)
    require(process.returncode == 0, "ragsplice ingest failed")
    cpu, wall = cpu_of_ended_children() - cpu_before, time.monotonic() - started
    index_bytes = sum(part.stat().st_size for part in (store / "vectors").iterdir())
    return Ingest(count, cpu, wall, peak, index_bytes, digest(bench.ragsplice), generator_digest())


def cpu_of_ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def staleness(bench: Bench, *ingests: Ingest) -> list[str]:
    is_stale = any(ingest.binary != digest(bench.ragsplice) for ingest in ingests)
    return ["Another build of ragsplice made the cached indexes; `--reindex` makes them again."] if is_stale else []


@contextmanager
def serving(bench: Bench, count: int, settings: Settings) -> Iterator[Proxy]:
    settings = {**synthetic.EMBEDDING, **settings}
    with ragsplice(bench, settings, bench.all_cores, folder(bench, count)) as proxy:
        proxy.wait_for_vectors(count)
        yield proxy


def time_searches(bench: Bench, corpus: Corpus, count: int) -> dict[str, float]:
    """The median milliseconds of each stage with the default settings, and of two ways to add them up."""
    with serving(bench, count, {}) as proxy:
        for query in corpus.warm_up.texts:
            proxy.search(query)
        searches = [proxy.timed_search(query)[1] for query in corpus.hybrid.texts]
    for stages in searches:
        rest = stages["total"] - max(stages["embed"] + stages["vector"], stages["keyword"])
        stages["given_vector"] = rest + max(stages["vector"], stages["keyword"])
        stages["one_after_another"] = rest + stages["vector"] + stages["keyword"]
    return {stage: median(stages.get(stage, 0) for stages in searches) for stage in searches[0]}
