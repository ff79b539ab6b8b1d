"""Fixtures that several test files use."""

import os

import pytest

from proxy import running_proxy, strict_client
from upstream import running_upstream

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
