"""Keeps each row's latest figures in one JSON file, and prints them as a Markdown table."""

import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from .bench import Bench, digest

VERDICTS = {True: "met", False: "**missed**", None: ""}


@dataclass(frozen=True)
class Line:
    measure: str
    target: str
    measured: str
    met: bool | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    bars: dict[str, float]


@dataclass(frozen=True)
class Result:
    lines: Sequence[Line]
    raw: Mapping[str, object]
    notes: Sequence[str] = ()
    charts: Sequence[Chart] = field(default_factory=list)


class Report:
    def __init__(self, file: Path, order: Sequence[str]) -> None:
        self._file, self._order = file, order
        self._rows: dict[str, Any] = json.loads(file.read_text()) if file.exists() else {}

    def set(self, row: str, result: Result, bench: Bench, seconds: float) -> None:
        self._rows[row] = asdict(result) | {
            "machine": machine(bench),
            "binary": digest(bench.ragsplice),
            "measured_at": datetime.now(UTC).isoformat(timespec="seconds"),
            "seconds": round(seconds, 1),
        }
        self._save()

    def drop(self, row: str) -> None:
        self._rows.pop(row, None)
        self._save()

    def charts(self) -> list[Chart]:
        return [Chart(**chart) for row in self._in_order().values() for chart in row["charts"]]

    def markdown(self) -> str:
        rows = self._in_order()
        text = ["| Measure | Target | Measured | |", "|---|---|---|---|"]
        for line in (Line(**line) for row in rows.values() for line in row["lines"]):
            text.append(f"| {line.measure} | {line.target} | {line.measured} | {VERDICTS[line.met]} |")
        text += ["", *(f"- `{name}`: {note}" for name, row in rows.items() for note in row["notes"]), ""]
        origins: dict[str, list[str]] = {}
        for name, row in rows.items():
            origins.setdefault(f"{row['machine']}; build {row['binary']}", []).append(name)
        return "\n".join([*text, *(f"{origin}: {', '.join(names)}." for origin, names in origins.items())])

    def _in_order(self) -> dict[str, Any]:
        return {name: self._rows[name] for name in self._order if name in self._rows}

    def _save(self) -> None:
        self._file.write_text(json.dumps(self._in_order(), indent=1) + "\n")


def machine(bench: Bench) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.machine())
    cores = f"{len(bench.all_cores)} cores, {len(bench.proxy_cores)} for a proxy under load"
    return f"{cpu}, {cores}; Linux {platform.release()}"


def figure(value: float) -> str:
    """About three digits, with no exponent."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def times(ratio: float) -> str:
    return f"{figure(ratio)}\N{MULTIPLICATION SIGN}"


def at_most(ratio: float) -> str:
    return f"≤ {ratio:g}\N{MULTIPLICATION SIGN}"
