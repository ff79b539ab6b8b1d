"""Starts the real binary."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

from openai import OpenAI

API_KEY = "client-test-key"
DIFY_KEY = "dify-test-key"
ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("RAGSPLICE_BIN") or ROOT / "target/debug/ragsplice").absolute()
TIME_LIMIT_SECONDS = 60
# The developer's own settings must not reach the binary under test.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("RAGSPLICE_")}


def strict_client(base_url: str, api_key: str = API_KEY) -> OpenAI:
    """Checks every response against the SDK's types, and hides no failure behind a retry."""
    return OpenAI(
        base_url=base_url, api_key=api_key, max_retries=0, timeout=TIME_LIMIT_SECONDS, _strict_response_validation=True
    )


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + TIME_LIMIT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.05)


def is_ready(base_url: str) -> bool:
    try:
        with urlopen(base_url.removesuffix("/v1") + "/readyz", timeout=TIME_LIMIT_SECONDS):
            return True
    except HTTPError as error:
        if error.code != 503:
            raise
        return False


@contextmanager
def serving(arguments: Sequence[str | Path], variables: Mapping[str, str]) -> Iterator[str]:
    """Yields the base URL once the documents can be found. The log goes to pytest's captured stderr."""
    assert BINARY.is_file(), f"there is no binary at {BINARY}; use tests/run, or set RAGSPLICE_BIN"
    environment = {**ENVIRONMENT, **variables}
    with subprocess.Popen([BINARY, *arguments], env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("listening on "), f"the proxy did not start; it printed {line!r}"
            base_url = line.split()[-1]
            wait_until(lambda: is_ready(base_url), "the proxy is ready")
            yield base_url
        finally:
            process.kill()


def running_proxy(
    home: Path, upstream_url: str, *flags: str | Path, variables: Mapping[str, str] | None = None
) -> AbstractContextManager[str]:
    """A proxy with a key and no embedding model, on a free port."""
    arguments = ["serve", "--listen", "127.0.0.1:0", "--embedding", "none", "--data-dir", home / "data"]
    return serving([*arguments, "--upstream", upstream_url, "--api-key", API_KEY, *flags], variables or {})
