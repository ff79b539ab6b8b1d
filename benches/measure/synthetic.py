"""A large corpus that needs no model: words by Zipf's law, clustered vectors, and a server that hands those out."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from numpy.typing import NDArray

from .english import Passage, made_up_word
from .processes import HOST
from .proxy import Settings

Vectors = NDArray[np.float32]

# The commonest words are real stop words, as in prose, and both keyword indexes drop them.
STOP_WORDS_TEXT = """the of and to a in is that for it as was with be by on not this are or at but an they their there
if will no into such then these"""
STOP_WORDS = STOP_WORDS_TEXT.split()
VOCABULARY = 50_000
PASSAGE_WORDS = (40, 120)
QUERY_WORDS = 8

# Sentence embeddings fill a few dozen of their dimensions. Uniform noise in all 384 would defeat any graph index.
DIMENSIONS = 384
INTRINSIC_DIMENSIONS = 32
CLUSTERS = 1000
SPREAD_IN_CLUSTER = 0.8
QUERY_DISTANCE = 0.8
NOISE = 0.4
# Whole numbers keep the JSON short, and ragsplice normalises what it gets.
SCALE = 10_000

# A store's vectors are tied to the server's address, so a cached store needs the same port in every run.
EMBEDDING_PORT = 18790
EMBEDDING: Settings = {"embedding": {"model": "synthetic", "url": f"http://{HOST}:{EMBEDDING_PORT}/v1"}}


@dataclass(frozen=True)
class Queries:
    texts: list[str]
    vectors: Vectors


@dataclass(frozen=True)
class Corpus:
    passages: list[Passage]
    vectors: Vectors
    warm_up: Queries
    hybrid: Queries
    """Each takes its words from one passage, and lies near it. All those are in the first tenth of the corpus."""
    vector_only: Queries
    """No passage has their words, so their results show the vector stage alone."""


def unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True), dtype=np.float32)


def vocabulary() -> NDArray[np.object_]:
    """The commonest word first."""
    return np.array([*STOP_WORDS, *map(made_up_word, range(VOCABULARY - len(STOP_WORDS)))], dtype=object)


@cache
def corpus(count: int, queries: int) -> Corpus:
    chance = np.random.default_rng(0)

    def normal(rows: int, columns: int) -> Vectors:
        return chance.standard_normal((rows, columns), dtype=np.float32)

    projection = np.linalg.qr(normal(DIMENSIONS, INTRINSIC_DIMENSIONS))[0].T

    def project(points: Vectors) -> Vectors:
        noise = normal(len(points), DIMENSIONS) * np.float32(NOISE / DIMENSIONS**0.5)
        return unit(np.rint(unit(unit(points) @ projection + noise) * np.float32(SCALE)))

    words = vocabulary()
    frequencies = 1 / np.arange(1, VOCABULARY + 1)
    lengths = chance.integers(*PASSAGE_WORDS, size=count)
    drawn = chance.choice(words, size=int(lengths.sum()), p=frequencies / frequencies.sum())
    passages = [
        Passage(str(number), made_up_word(VOCABULARY + number).capitalize(), " ".join(text) + ".")
        for number, text in enumerate(np.split(drawn, np.cumsum(lengths)[:-1]))
    ]
    centres = normal(CLUSTERS, INTRINSIC_DIMENSIONS)[chance.integers(CLUSTERS, size=count)]
    points = centres + normal(count, INTRINSIC_DIMENSIONS) * np.float32(SPREAD_IN_CLUSTER)
    vectors = project(points)

    def ask(amount: int, *, with_words: bool) -> Queries:
        targets = chance.integers(count // 10, size=amount)
        if with_words:
            texts = [" ".join(chance.choice(passages[n].text[:-1].split(), QUERY_WORDS, False)) for n in targets]
        else:
            # No word of the corpus starts so, which keeps these from being corrected as typing slips.
            texts = ["x" + made_up_word(VOCABULARY + count + number) for number in range(amount)]
        offsets = normal(amount, INTRINSIC_DIMENSIONS) * np.float32(QUERY_DISTANCE)
        return Queries(texts, project(points[targets] + offsets))

    warm_up, hybrid = ask(queries // 3, with_words=True), ask(queries, with_words=True)
    return Corpus(passages, vectors, warm_up, hybrid, ask(queries, with_words=False))


def embedding_server(source: Corpus) -> AbstractContextManager[None]:
    """For the corpus and its queries."""
    known = dict(zip((passage.as_embedded() for passage in source.passages), source.vectors, strict=True))
    for queries in (source.warm_up, source.hybrid, source.vector_only):
        known.update(zip(queries.texts, queries.vectors, strict=True))

    def vector_of(text: str) -> Vectors:
        # ragsplice learns a model's dimensions and scale from a few texts of its own.
        return (
            known[text]
            if text in known
            else np.random.default_rng(list(text.encode())).standard_normal(DIMENSIONS, np.float32)
        )

    return serving_vectors(vector_of)


@contextmanager
def serving_vectors(vector_of: Callable[[str], Vectors]) -> Iterator[None]:
    """OpenAI's embeddings route."""

    def embed(text: str) -> object:
        return np.rint(vector_of(text) * SCALE).astype(np.int32).tolist()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
            data = [{"index": index, "embedding": embed(text)} for index, text in enumerate(texts)]
            body = json.dumps({"data": data}).encode()
            self.send_response_only(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer((HOST, EMBEDDING_PORT), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
