#!/usr/bin/env python3
"""Fits a group of constants again: moves each in turn for as long as `ragsplice eval` scores better."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
# The shares of clean sentences that the check may flag and withhold.
MAX_FALSE_FLAGS = 0.05
MAX_FALSE_REWRITES = 0.01

Figures = dict[str, Any]
# By the stem of a constant's file and its name, as in `choice.GOOD`.
Values = dict[str, float]


def score_check(figures: Figures) -> float:
    excess = max(0, figures["false_flags"] - MAX_FALSE_FLAGS) + max(0, figures["false_rewrites"] - MAX_FALSE_REWRITES)
    return float(figures["response_f1"] - fmean([figures["labelled_cited"], figures["clean_uncited"]]) - 10 * excess)


def score_gate(figures: Figures) -> float:
    if not figures["gate"]:
        sys.exit("each set of the gate needs `--unrelated FILE`")
    return fmean([figures["gate"]["related_kept"], figures["gate"]["unrelated_refused"]])


def score_evidence(figures: Figures) -> float:
    (row,) = figures["modes"]
    found = [row[share] for share in ("any_gold", "all_gold", "all_phrases") if row[share] is not None]
    if not found:
        sys.exit("each set of the evidence needs gold documents or `must` phrases")
    return float(fmean(found) - row["characters"] / 100_000)


def score_router(figures: Figures) -> float:
    return float(figures["routed"] - figures["searched"] / 100)


@dataclass(frozen=True)
class Group:
    command: list[str]
    score: Callable[[Figures], float]


GROUPS = {
    "check": Group(["grounding"], score_check),
    "evidence": Group(["evidence", "--modes", "defaults"], score_evidence),
    "gate": Group(["retrieval"], score_gate),
    "router": Group(["routing"], score_router),
}


def files_of(group: str) -> list[Path]:
    """A file joins a group by naming its command in the comment above its constants."""
    return [file for file in sorted(ROOT.glob("src/**/*.rs")) if f"`benches/fit.py {group}`" in file.read_text()]


def read_values(files: list[Path]) -> Values:
    lines = (
        (file, line) for file in files for line in re.findall(r"(?m)^    ([A-Z_]+) = ([\d.]+);$", file.read_text())
    )
    return {f"{file.stem}.{name}": float(value) for file, (name, value) in lines}


def write_values(files: list[Path], values: Values) -> None:
    for constant, value in values.items():
        stem, name = constant.split(".")
        (file,) = (file for file in files if file.stem == stem)
        file.write_text(re.sub(rf"(?m)^    {name} = [\d.]+;$", f"    {name} = {value};", file.read_text()))


def evaluate(group: Group, sets: list[str], values: Values) -> float:
    """Every value is passed, so the binary need not be as new as the source."""
    binary = os.environ.get("RAGSPLICE_BIN")
    program = [binary] if binary else ["cargo", "run", "-q", "--release", "--manifest-path", f"{ROOT}/Cargo.toml", "--"]
    trials = [f"--trial={constant}={value}" for constant, value in values.items()]
    scores = []
    for arguments in sets:
        command = [*program, "eval", *trials, *group.command, *shlex.split(arguments), "--json"]
        run = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        if run.returncode != 0:
            sys.exit(f"ragsplice eval failed on {arguments}")
        scores.append(group.score(json.loads(run.stdout)))
    return 100 * fmean(scores)


def fit(values: Values, names: list[str], score: Callable[[Values], float], step: float, min_gain: float) -> Values:
    best = score(values)
    print(f"as it is: {best:.2f}", flush=True)
    for name in names:
        for factor in (1 + step, 1 / (1 + step)):
            start = values[name]
            while True:
                trial = values | {name: float(f"{values[name] * factor:.2g}")}
                result = score(trial)
                print(f"{name} = {trial[name]}: {result:.2f}", flush=True)
                if result <= best + min_gain:
                    break
                values, best = trial, result
            if values[name] != start:
                break
    return values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", choices=GROUPS)
    parser.add_argument("sets", nargs="+", metavar="SET", help="a file or folder, in quotes with its flags for `eval`")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="fit only the constants that have this in their name"
    )
    parser.add_argument("--step", type=float, default=0.2, help="the share by which a value moves (default: 0.2)")
    parser.add_argument("--min-gain", type=float, default=0.5, help="the points that a move must gain (default: 0.5)")
    parser.add_argument("--write", action="store_true", help="write the new values into the source")
    options = parser.parse_args()
    if options.step <= 0 or options.min_gain < 0:
        parser.error("--step must be above 0, and --min-gain at least 0")

    files = files_of(options.group)
    old = read_values(files)
    names = [name for name in old if options.only in name]
    if not names:
        parser.error(f"--only matches none of {', '.join(old)}")
    group = GROUPS[options.group]
    new = fit(old, names, lambda values: evaluate(group, options.sets, values), options.step, options.min_gain)
    moved = {name: value for name, value in new.items() if value != old[name]}
    print(f"{len(moved)} of {len(names)} constants moved")
    for name, value in moved.items():
        print(f"{name}: {old[name]} to {value}")
    if options.write:
        write_values(files, moved)


if __name__ == "__main__":
    main()
