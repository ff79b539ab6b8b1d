"""The peer for hybrid search: bm25s and usearch, with their default settings, doing ragsplice's job."""

import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import bm25s
import numpy as np
import onnxruntime  # noqa: F401 - importing it after usearch crashes the interpreter
from usearch.index import Index

from .bench import Bench, log
from .stores import generator_digest
from .synthetic import DIMENSIONS, Corpus, Queries, Vectors

CANDIDATES = 50
RESULTS = 10


@dataclass(frozen=True)
class PythonSearch:
    texts: list[str]
    keywords: bm25s.BM25
    vectors: Index

    def search(self, text: str, vector: Vectors) -> list[str]:
        """The best 50 of each index, fused by their normalised scores, and the texts of the best ten."""
        terms = bm25s.tokenize(text, return_ids=False, show_progress=False)
        rows, scores = self.keywords.retrieve(terms, k=CANDIDATES, show_progress=False)
        nearest = self.vectors.search(vector, CANDIDATES)
        fused = dict(zip(rows[0].tolist(), (scores[0] / (scores[0].max() or 1)).tolist(), strict=True))
        nearness = (nearest.distances.max() - nearest.distances) / (np.ptp(nearest.distances) or 1)
        for row, score in zip(nearest.keys.tolist(), nearness.tolist(), strict=True):
            fused[row] = fused.get(row, 0) + score
        return [self.texts[row] for row in sorted(fused, key=fused.__getitem__, reverse=True)[:RESULTS]]

    def median_ms(self, queries: Queries) -> float:
        times = []
        for text, vector in zip(queries.texts, queries.vectors, strict=True):
            started = time.perf_counter()
            self.search(text, vector)
            times.append(time.perf_counter() - started)
        return median(times) * 1000

    def nearest(self, queries: Queries) -> list[list[int]]:
        return [self.vectors.search(vector, CANDIDATES).keys[:RESULTS].tolist() for vector in queries.vectors]


def open_or_build(bench: Bench, corpus: Corpus) -> PythonSearch:
    lock = Path(__file__).parents[1] / "requirements.txt"
    folder = bench.out / f"python-search-{len(corpus.passages)}"
    stamp, version = folder / "version", generator_digest() + lock.read_text()
    texts = [passage.as_embedded() for passage in corpus.passages]
    # Half precision, as in ragsplice's index.
    vectors = Index(ndim=DIMENSIONS, metric="ip", dtype="f16")
    if not stamp.exists() or stamp.read_text() != version:
        log(f"indexing {len(texts):,} passages with bm25s and usearch")
        keywords = bm25s.BM25()
        keywords.index(bm25s.tokenize(texts, show_progress=False), show_progress=False)
        keywords.save(folder, show_progress=False)
        vectors.add(np.arange(len(texts)), corpus.vectors, threads=len(bench.all_cores))
        vectors.save(folder / "vectors.usearch")
        stamp.write_text(version)
    vectors.load(folder / "vectors.usearch")
    return PythonSearch(texts, bm25s.BM25.load(folder, show_progress=False), vectors)
