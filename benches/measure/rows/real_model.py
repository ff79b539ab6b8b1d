"""What a reader waits for on a real model server, and how much of a later leg's prompt that server had cached."""

import secrets
from itertools import pairwise
from statistics import median

from .. import recording
from ..bench import ROOT, Bench, require
from ..proxy import Settings, ragsplice
from ..report import Line, Result, figure
from ..tap import Chunks, Tap, Turn, tapping

# About the manual, which fills a prompt as users' documents do.
QUESTIONS = [
    "How do I make a backup while the server runs?",
    "What does strict grounding do with an unsupported sentence?",
]
# About samples/, by the profile that leads to a second leg.
SPLICED = [
    ("defaults", "The gate shows ERR-4013. What is wrong, and what should I do?"),
    ("unsearched", "How many passengers does the Grey Heron carry?"),
    ("unsearched", "How long is parental leave at Larkspur Ferries?"),
]
MAX_TOKENS, MAX_SPLICED_TOKENS = 80, 200
MIN_CACHED_SHARE = 0.95
PLAIN_RAG: Settings = {
    "profiles.real": {"triggers": [], "grounding": "off"},
    "search": {"min_relevance": 0.0, "follow_mentions": False},
}
DEFAULTS: Settings = {"profiles.real": {}, "verifier": {}}


def measure(bench: Bench) -> Result:
    model = bench.model()
    with tapping(model) as tap:
        modes = {"the defaults": ask_all(bench, tap, DEFAULTS), "plain RAG": ask_all(bench, tap, PLAIN_RAG)}
        spliced = ask_for_splices(bench, tap)
    lines = [Line(f"First word and end on {model.name}, {name}", "", waits(turns)) for name, turns in modes.items()]
    prompts = [[prompt_of(leg) for leg in turn.legs] for turn in spliced]
    pairs = [(earlier, later) for legs in prompts for earlier, later in pairwise(legs) if earlier and later]
    shares = [min(cached / earlier, 1) for (_, earlier), (cached, _) in pairs]
    name, target = "Cached share of the earlier prompt in a later leg", f"≥ {MIN_CACHED_SHARE:.0%}"
    if shares:
        own = median(cached / whole for _, (cached, whole) in pairs)
        measured = f"{median(shares):.1%}, at least {min(shares):.1%}, in {len(shares)} legs; {own:.0%} of their own"
        lines.append(Line(name, target, measured, median(shares) >= MIN_CACHED_SHARE))
    else:
        lines.append(Line(name, target, "no answer had a second leg, or the server does not say what it had cached"))
    raw = {
        name: [[turn.first_word_seconds, turn.seconds, [prompt_of(leg) for leg in turn.legs]] for turn in turns]
        for name, turns in (modes | {"spliced": spliced}).items()
    }
    return Result(lines, raw, [f"Medians over {len(QUESTIONS)} questions about docs/, with up to {MAX_TOKENS} tokens."])


def ask_all(bench: Bench, tap: Tap, mode: Settings) -> list[Turn]:
    settings: Settings = {
        "upstreams.real": {"url": tap.url, "dialect": bench.model().dialect, "timeout_ms": 600_000},
        "knowledge.default": {"paths": [str(ROOT / "docs")]},
        **mode,
    }
    with ragsplice(bench, settings, bench.all_cores) as proxy:
        proxy.wait_for_vectors(len(list((ROOT / "docs").glob("*.md"))))
        # The server may have to load the model, and the proxy to probe it.
        tap.ask(proxy.port, "real", "Hello!", 4)
        # Both modes may write the same prompt, and the second must not find it in the server's cache.
        system = f"Request {secrets.token_hex(4)}."
        turns = [tap.ask(proxy.port, "real", question, MAX_TOKENS, system) for question in QUESTIONS]
    require(all(turn.legs for turn in turns), "an answer did not come from the model")
    return turns


def ask_for_splices(bench: Bench, tap: Tap) -> list[Turn]:
    settings = {**recording.settings(tap.url, bench.model().dialect), "profiles.unsearched": {"upfront": "never"}}
    with ragsplice(bench, settings, bench.all_cores, bench.work / "samples") as proxy:
        proxy.wait_for_vectors(1)
        return [tap.ask(proxy.port, profile, question, MAX_SPLICED_TOKENS) for profile, question in SPLICED]


def prompt_of(leg: Chunks) -> tuple[int, int] | None:
    """The prompt's cached tokens and all its tokens, from llama.cpp's `timings`."""
    timings = next((chunk["timings"] for chunk in leg if "timings" in chunk), None)
    return (timings["cache_n"], timings["cache_n"] + timings["prompt_n"]) if timings else None


def waits(turns: list[Turn]) -> str:
    first, end = median(turn.first_word_seconds for turn in turns), median(turn.seconds for turn in turns)
    return f"{figure(first)} s and {figure(end)} s, in {sum(len(turn.legs) for turn in turns) / len(turns):.2f} legs"
