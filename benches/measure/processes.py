"""Starts servers on chosen cores, and reads the kernel's counters for them."""

import http.client
import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .bench import Bench, require

HOST = "127.0.0.1"
TIME_LIMIT_SECONDS = 600
STOP_SECONDS = 20


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    process: subprocess.Popen[bytes]

    def cpu_seconds(self) -> float:
        """The scheduler's count in nanoseconds, over the server and its children, and their ended threads too."""
        return sum(time.clock_gettime(cpu_clock(pid)) for pid in process_group(self.process.pid))

    def resident_bytes(self) -> int:
        return sum(memory_bytes(pid, "VmRSS") for pid in process_group(self.process.pid))

    def request(self, path: str, body: object = None) -> bytes:
        """A GET, or with a body a POST. Raises OSError unless the answer is a 200."""
        with closing(http.client.HTTPConnection(HOST, self.port, timeout=TIME_LIMIT_SECONDS)) as connection:
            if body is None:
                connection.request("GET", path)
            else:
                connection.request("POST", path, json.dumps(body).encode(), {"content-type": "application/json"})
            response = connection.getresponse()
            content = response.read()
        if response.status != 200:
            raise OSError(f"{self.name} answered {path} with {response.status}: {content[:300]!r}")
        return content

    def wait_until(self, what: str, condition: Callable[[], object], time_limit: int = TIME_LIMIT_SECONDS) -> None:
        deadline = time.monotonic() + time_limit
        while not condition():
            require(self.process.poll() is None, f"{self.name} ended before {what}")
            require(time.monotonic() < deadline, f"{self.name}: no {what} after {time_limit} s")
            time.sleep(0.1)

    def answers(self, path: str) -> bool:
        try:
            self.request(path)
        except OSError:
            return False
        return True


def cpu_clock(pid: int) -> int:
    """What clock_getcpuclockid(3) returns, which Python does not wrap."""
    return ~pid << 3 | 2


def process_group(leader: int) -> Iterator[int]:
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(ProcessLookupError):
            if os.getpgid(int(name)) == leader:
                yield int(name)


def memory_bytes(pid: int, field: str) -> int:
    """A field of /proc/PID/status, or 0 for a process that has just ended."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{field}:")), 0)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def pinned(cores: set[int], command: Sequence[str | Path]) -> list[str]:
    return ["taskset", "--cpu-list", ",".join(map(str, sorted(cores))), *map(str, command)]


@contextmanager
def running(
    bench: Bench, name: str, command: Sequence[str | Path], cores: set[int], variables: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a program in a process group of its own, with none of the caller's ragsplice settings."""
    inherited = {key: value for key, value in os.environ.items() if is_passed_on(key)}
    environment = {**inherited, "NO_PROXY": f"{HOST},{os.environ.get('NO_PROXY', '')}", **(variables or {})}
    with (bench.out / "logs" / f"{name}.log").open("wb") as output:
        process = subprocess.Popen(
            pinned(cores, command),
            cwd=bench.work,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def is_passed_on(variable: str) -> bool:
    return not variable.startswith("RAGSPLICE_") or variable in ("RAGSPLICE_MODEL_DIR", "RAGSPLICE_UPSTREAM_KEY")
