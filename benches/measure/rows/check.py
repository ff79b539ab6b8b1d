"""What the check costs: the delay of a sentence in each mode, the streams that it keeps up with, and long answers."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import median, quantiles

from ..bench import ROOT, Bench, require
from ..dictation import Dictation, Heard, Script
from ..proxy import Proxy, ragsplice
from ..report import Line, Result, figure, times

MODES = ["off", "cite", "repair", "strict"]
DELAY_LIMITS_MS = {"none": 1, "default": 150}
CHECKERS = {"none": "by the rules", "default": "with the model"}
SENTENCE_SECONDS = 0.5
"""A sentence of 25 tokens, at 50 tokens a second."""
SENTENCES_PER_STREAM = 8
LINEAR_LIMIT = 15


@dataclass(frozen=True)
class Capacity:
    streams: int
    p95_ms: float
    cpu_ms_per_sentence: float


def measure(bench: Bench) -> Result:
    lines, raw = [], {}
    scripts = write_documents(bench)[: bench.sizes.checked_sentences]
    with Dictation() as dictation:
        for verifier, how in CHECKERS.items():
            settings: dict[str, Mapping[str, object]] = {
                "upstreams.mock": {"url": dictation.url, "dialect": "llama.cpp"},
                "knowledge.default": {"paths": [str(bench.work / "docs")]},
                "embedding": {"model": "none"},
                "verifier": {"model": verifier},
            }
            # With no splice, no search is counted as the check's time.
            settings |= {f"profiles.{mode}": {"grounding": mode, "max_splices": 0} for mode in MODES}
            settings["profiles.defaults"] = {}
            with ragsplice(bench, settings, bench.all_cores) as proxy:
                wait_for_verifier(dictation, proxy, scripts)
                delays = {mode: median(delays_ms(dictation, proxy, mode, scripts)) for mode in MODES}
                capacity = find_capacity(bench, dictation, proxy, scripts)
                lines += [delay_line(how, delays, DELAY_LIMITS_MS[verifier]), capacity_line(how, capacity)]
                raw[verifier] = {"delay_p50_ms": delays, "capacity": asdict(capacity)}
                if verifier == "none":
                    lines.append(growth_line(dictation, proxy, scripts[0], bench.sizes.long_answer_tokens))
    method = (
        f"{len(scripts)} true sentences of tests/fixtures/grounding, each with a marker, against the usual up-front "
        "passages. The delay runs from the first word after a sentence until the client has it, less that of `off`. "
        f"Streams write a sentence every {SENTENCE_SECONDS} s, and their number doubles until one is degraded."
    )
    return Result(lines, raw, [method])


def write_documents(bench: Bench) -> list[Script]:
    """Also gives an answer to each English question. Its first sentence pays for reading the passages too."""
    lines = (ROOT / "tests/fixtures/grounding/pairs-fit.jsonl").read_text(encoding="utf-8").splitlines()
    pairs = [pair for pair in map(json.loads, lines) if pair["language"] == "en"]
    texts = sorted({f"# {it['title']}\n\n{it['text']}\n" for pair in pairs for it in pair["passages"]})
    (bench.work / "docs").mkdir()
    for number, text in enumerate(texts):
        (bench.work / "docs" / f"{number}.md").write_text(text, encoding="utf-8")
    return [Script(pair["question"], [f"{pair['true']} [1]"] * 2, interval=0.0) for pair in pairs]


def wait_for_verifier(dictation: Dictation, proxy: Proxy, scripts: Sequence[Script]) -> None:
    def is_whole() -> bool:
        return not any(heard.degraded for heard in dictation.run(proxy.port, "repair", scripts[:3]))

    proxy.wait_until("the verifier", is_whole)


def delays_ms(dictation: Dictation, proxy: Proxy, mode: str, scripts: Sequence[Script]) -> list[float]:
    answers = [dictation.run(proxy.port, mode, [script])[0] for script in scripts]
    require(not any(heard.degraded for heard in answers), "the verifier was left out")
    return [delay for heard in answers for delay in heard.delays_ms]


def find_capacity(bench: Bench, dictation: Dictation, proxy: Proxy, scripts: Sequence[Script]) -> Capacity:
    found, streams = Capacity(0, 0, 0), 1
    while streams <= bench.sizes.checked_streams:
        chosen = [scripts[number % len(scripts)] for number in range(streams)]
        paced = [Script(it.question, [it.sentences[0]] * SENTENCES_PER_STREAM, SENTENCE_SECONDS) for it in chosen]
        cpu = proxy.cpu_seconds()
        answers: list[Heard] = dictation.run(proxy.port, "repair", paced)
        cpu = (proxy.cpu_seconds() - cpu) * 1000 / (streams * SENTENCES_PER_STREAM)
        p95 = quantiles([delay for heard in answers for delay in heard.delays_ms], n=20)[-1]
        if any(heard.degraded for heard in answers) or p95 > SENTENCE_SECONDS * 1000:
            break
        found, streams = Capacity(streams, p95, cpu), streams * 2
    return found


def delay_line(how: str, delays: Mapping[str, float], limit: float) -> Line:
    added = {mode: delay - delays["off"] for mode, delay in delays.items() if mode != "off"}
    measured = "; ".join(f"`{mode}` {figure(delay)} ms" for mode, delay in added.items())
    return Line(f"The delay of a sentence {how}, p50", f"≤ {limit} ms", measured, max(added.values()) <= limit)


def capacity_line(how: str, found: Capacity) -> Line:
    cost = f"{figure(found.cpu_ms_per_sentence)} ms of CPU a sentence"
    return Line(f"Streams checked at once {how}", "", f"{found.streams}, at {figure(found.p95_ms)} ms p95 and {cost}")


def growth_line(dictation: Dictation, proxy: Proxy, script: Script, sentences: int) -> Line:
    """Every sentence is doubted and unsupported."""

    def cpu_seconds(count: int) -> float:
        invented = " ".join(f"Captain Orrin logged {1000 + number} crossings." for number in range(count))
        before = proxy.cpu_seconds()
        dictation.run(proxy.port, "defaults", [Script(script.question, [invented], 0.0, is_unsure=True)])
        return proxy.cpu_seconds() - before

    ratio = cpu_seconds(sentences) / cpu_seconds(sentences // 10)
    name = f"CPU for {sentences:,} doubted sentences, against a tenth as many"
    return Line(name, f"linear: ≤ {times(LINEAR_LIMIT)}", times(ratio), ratio <= LINEAR_LIMIT)
