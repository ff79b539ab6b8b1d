"""The built-in embedder and reranker against ONNX Runtime, on the same texts and cores."""

import itertools
import sqlite3
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np

from .. import english
from ..bench import Bench, require
from ..english import Passage
from ..onnx_encoder import BATCH_SIZES, OnnxEncoder
from ..proxy import Settings, ragsplice
from ..report import Chart, Line, Result, at_most, figure, times
from ..synthetic import Vectors

LIMIT = 0.7
MIN_COSINE = 0.99
WARM_UP = 4
# ragsplice would split a longer passage, and then the two would embed different texts.
MAX_WORDS = 130
EMBEDDER_TOKENS, RERANKER_TOKENS = 256, 512
# With time for all ten and no mentions, the ten results are exactly the pairs that were scored.
RERANKING: Settings = {
    "rerank": {"model": "default", "depth": 10, "budget_ms": 60_000},
    "search": {"follow_mentions": False, "timeout_ms": 120_000},
}
Pairs = list[tuple[str, str]]


def measure(bench: Bench) -> Result:
    count, threads = WARM_UP + bench.sizes.english_passages, len(bench.all_cores)
    unsplit = [passage for passage in english.passages(3 * count) if len(passage.text.split()) <= MAX_WORDS]
    warm_up, passages = unsplit[:WARM_UP], unsplit[WARM_UP:count]
    questions = [english.question(number) for number in range(WARM_UP + bench.sizes.embedded_queries)]
    query_ms, batch_ms = time_embedder(bench, warm_up, passages, questions)
    rerank_ms, reranked = time_reranker(bench, [*passages, *warm_up], questions[: bench.sizes.reranked_queries])

    embedder, texts = OnnxEncoder(threads, EMBEDDER_TOKENS), [passage.as_embedded() for passage in passages]
    cosine = float((embedder.embed(texts, 1) * stored_vectors(bench.work / "data", passages)).sum(axis=1).min())
    their_query_ms = median([embedder.milliseconds([question], 1) for question in questions][WARM_UP:])
    batches = {size: embedder.milliseconds(texts, size) / len(texts) for size in BATCH_SIZES}
    pair_encoder = OnnxEncoder(threads, RERANKER_TOKENS)
    pair_encoder.embed(reranked[0], 1)
    reranks = {size: median(pair_encoder.milliseconds(pairs, size) for pairs in reranked) for size in BATCH_SIZES}

    compared = {
        "Embedding one query": (query_ms, their_query_ms),
        "Embedding in batches, per passage": (batch_ms, min(batches.values())),
        "Reranking ten passages": (rerank_ms, min(reranks.values())),
    }
    lines = [compare(name, ours, theirs) for name, (ours, theirs) in compared.items()]
    lines.append(Line("The least cosine of their vectors", f"≥ {MIN_COSINE}", f"{cosine:.4f}", cosine >= MIN_COSINE))
    note = (
        f"{threads} threads each, tokenising included. ONNX Runtime gets length-sorted batches of the size that suits "
        f"it best, up to {max(BATCH_SIZES)}. For reranking it runs the embedder, which has the reranker's shape, on "
        "the same pairs, so the scores are not compared."
    )
    charts = [
        Chart(f"{name} (ms)", {"ragsplice": ours, "ONNX Runtime": theirs})
        for name, (ours, theirs) in itertools.islice(compared.items(), 2)
    ]
    raw = {"ours_and_theirs_ms": compared, "onnx_batch_ms": batches, "onnx_rerank_ms": reranks}
    return Result(lines, {**raw, "least_cosine": cosine}, [note], charts)


def compare(name: str, ours: float, theirs: float) -> Line:
    measured = f"{times(ours / theirs)}: {figure(ours)} against {figure(theirs)} ms"
    return Line(name, f"{at_most(LIMIT)} ONNX Runtime f32", measured, ours / theirs <= LIMIT)


def time_embedder(
    bench: Bench, warm_up: list[Passage], passages: list[Passage], questions: list[str]
) -> tuple[float, float]:
    """Milliseconds for a query, and for a passage of a batch."""
    folder = bench.work / "docs"
    english.write_corpus(folder / "warm-up.jsonl", warm_up)
    with ragsplice(bench, {"knowledge.default": {"paths": [str(folder)]}}, bench.all_cores) as proxy:
        proxy.wait_for_vectors(len(warm_up))
        # While the store is still tiny, the keyword search beside the model takes next to no time from it.
        queries = [proxy.timed_search(question)[1]["embed"] for question in questions]
        before = proxy.metrics()["embedding_batch_seconds_sum"]
        english.write_corpus(folder / "passages.jsonl", passages)
        proxy.wait_for_vectors(len(warm_up) + len(passages))
        batch_seconds = proxy.metrics()["embedding_batch_seconds_sum"] - before
    return median(queries[WARM_UP:]), batch_seconds * 1000 / len(passages)


def time_reranker(bench: Bench, stored: list[Passage], questions: list[str]) -> tuple[float, list[Pairs]]:
    """The median milliseconds, and each search's pairs."""
    texts = {passage.id: passage.as_embedded() for passage in stored}
    with ragsplice(bench, RERANKING, bench.all_cores) as proxy:
        attempts = itertools.count()

        def has_reranked() -> bool:
            proxy.search(f"ferry timetable {next(attempts)}")
            return any(part["name"] == "rerank" and part["state"] == "up" for part in proxy.status()["dependencies"])

        proxy.wait_for_vectors(len(stored))
        proxy.wait_until("a reranked search", has_reranked)
        searches = {question: proxy.timed_search(question) for question in questions}
    pairs = [[(question, texts[name]) for name in found] for question, (found, _) in searches.items()]
    require(all(len(scored) == 10 for scored in pairs), "a search found fewer than ten passages")
    return median(stages["rerank"] for _, stages in searches.values()), pairs


def stored_vectors(data_dir: Path, passages: list[Passage]) -> Vectors:
    query = "SELECT text, vector FROM passages JOIN vectors USING (hash)"
    with closing(sqlite3.connect(data_dir / "record.sqlite")) as record:
        vectors = dict(record.execute(query).fetchall())
    return np.array([np.frombuffer(vectors[passage.text], "<f4") for passage in passages])
