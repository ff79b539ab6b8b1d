"""Fixtures that several test files use."""

import os
from contextlib import contextmanager

import pytest

from proxy import DIFY_KEY, ROOT, running_proxy, strict_client
from upstream import PASSAGE, running_upstream

# Everything here is on loopback, which a configured HTTP proxy could not reach.
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"


@pytest.fixture(scope="session")
def upstream_url():
    with running_upstream() as url:
        yield url


@pytest.fixture
def client(tmp_path, upstream_url):
    """The Python SDK on a proxy of its own, which has no config file and no documents."""
    with running_proxy(tmp_path, upstream_url) as url, strict_client(url) as client:
        yield client


@pytest.fixture(scope="session")
def proxy_for_dify(tmp_path_factory):
    """Starts a proxy with the settings that are shipped for Dify, in front of an upstream that reports its requests."""

    @contextmanager
    def start(on_request):
        home = tmp_path_factory.mktemp("dify")
        docs = home / "docs"
        docs.mkdir()
        (docs / "gate.md").write_text(f"# Lighthouse gate\n\n{PASSAGE}\n")
        # What a credential check would find if it were searched for.
        (docs / "ping.md").write_text("# Ping\n\nPing pong is played at noon.\n")
        flags = ["--config", ROOT / "config/dify/ragsplice.toml", "--docs", docs]
        with (
            running_upstream(on_request) as upstream,
            running_proxy(home, upstream, *flags, variables={"RAGSPLICE_DIFY_KEY": DIFY_KEY}) as url,
        ):
            yield url

    return start
