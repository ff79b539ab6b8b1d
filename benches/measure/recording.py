"""A real model's answers about samples/, for the mock to replay. `benches/run record` makes them anew."""

import json
from typing import Any

from .bench import ROOT, Bench
from .proxy import Settings, ragsplice
from .report import Result
from .tap import Chunks, tapping

FILE = ROOT / "benches" / "answers.jsonl"
MAX_TOKENS = 200
QUESTIONS = [
    "How many passengers does the Grey Heron carry?",
    "Explain the leave rules of Larkspur Ferries to a new employee.",
    "What would two adults and a child pay for day returns, and can they get a refund the evening before?",
    "The gate shows ERR-4013. What is wrong, and what should I do?",
    "Describe the boats of Larkspur Ferries.",
    "Who founded the yard that built the Grey Heron?",
    "I woke up ill. What do I have to do?",
    "Can I take my dog on the Dunlin?",
]


def settings(url: str, dialect: str) -> Settings:
    return {
        "upstreams.model": {"url": url, "dialect": dialect, "timeout_ms": 600_000},
        "profiles.defaults": {},
        "knowledge.default": {"paths": [str(ROOT / "samples")]},
    }


def answers() -> list[Any]:
    return [json.loads(line) for line in FILE.read_text().splitlines()]


def without_tags() -> list[Any]:
    return [answer for answer in answers() if "[RETRIEVE" not in "".join(text for text, _ in answer["legs"][0])]


def record(bench: Bench) -> Result:
    model = bench.model()
    with tapping(model) as tap, ragsplice(bench, settings(tap.url, model.dialect), bench.all_cores) as proxy:
        proxy.wait_for_vectors(1)
        turns = {question: tap.ask(proxy.port, "defaults", question, MAX_TOKENS) for question in QUESTIONS}
    lines = (
        {"model": model.name, "question": question, "legs": [texts_and_logprobs(leg) for leg in turn.legs]}
        for question, turn in turns.items()
    )
    FILE.write_text("".join(json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n" for line in lines))
    return Result([], {})


def texts_and_logprobs(leg: Chunks) -> list[object]:
    choices = (choice for chunk in leg for choice in chunk["choices"] if choice["delta"].get("content"))
    return [
        [
            choice["delta"]["content"],
            [[token["token"], token["logprob"]] for token in (choice.get("logprobs") or {}).get("content", [])],
        ]
        for choice in choices
    ]
