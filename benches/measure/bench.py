"""What every row is given: the programs, the cores, the folders and the sizes."""

import hashlib
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Sizes:
    window_ms: int
    relay_streams: int
    litellm_streams: int
    first_token_requests: int
    open_streams: int
    busy_streams: int
    ingested_passages: int
    english_passages: int
    embedded_queries: int
    reranked_queries: int
    splices: int
    checked_sentences: int
    checked_streams: int
    synthetic_passages: int
    searches: int
    long_prompt_bytes: int
    long_answer_tokens: int
    batch_files: int
    filtered_documents: int
    large_request_bytes: int


FULL = Sizes(
    window_ms=5000,
    relay_streams=100,
    litellm_streams=10,
    first_token_requests=1000,
    open_streams=5000,
    busy_streams=200,
    ingested_passages=3000,
    english_passages=192,
    embedded_queries=200,
    reranked_queries=10,
    splices=9,
    checked_sentences=60,
    checked_streams=1024,
    synthetic_passages=100_000,
    searches=300,
    long_prompt_bytes=1_000_000,
    long_answer_tokens=3000,
    batch_files=2000,
    filtered_documents=200_000,
    large_request_bytes=(32 << 20) - 1000,
)
QUICK = Sizes(
    window_ms=1000,
    relay_streams=5,
    litellm_streams=1,
    first_token_requests=10,
    open_streams=50,
    busy_streams=5,
    ingested_passages=500,
    english_passages=12,
    embedded_queries=4,
    reranked_queries=1,
    splices=2,
    checked_sentences=4,
    checked_streams=2,
    synthetic_passages=1000,
    searches=10,
    long_prompt_bytes=10_000,
    long_answer_tokens=50,
    batch_files=40,
    filtered_documents=1000,
    large_request_bytes=100_000,
)


@dataclass(frozen=True)
class RealModel:
    url: str
    name: str
    dialect: str


@dataclass(frozen=True)
class Bench:
    ragsplice: Path
    load: Path
    sizes: Sizes
    out: Path
    """Kept between runs."""
    work: Path
    """Deleted after the row."""
    all_cores: set[int]
    load_cores: set[int]
    proxy_cores: set[int]
    """What a proxy gets while the load generator is busy."""
    real_model: RealModel | None

    def model(self) -> RealModel:
        if self.real_model is None:
            raise ValueError("no real model was named")
        return self.real_model


@cache
def digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:12]


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def require(holds: object, complaint: str) -> None:
    """A figure that was measured under other conditions than the table states must not be printed."""
    if not holds:
        raise RuntimeError(complaint)
