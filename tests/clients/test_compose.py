"""Compose resolves the files in docker/, and the real binary runs with what it resolves. No container is started."""

import itertools
import json
import os
import re
import shutil
import socket
import subprocess
import tomllib
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import pytest
from postgres import running_postgres

from proxy import API_KEY, BINARY, DIFY_KEY, ENVIRONMENT, ROOT, TIME_LIMIT_SECONDS, serving, strict_client, wait_until
from stores import add, found
from upstream import ANSWER, ASK_FOR_TEXT, PASSAGE

WRITER, NODE, REPLICA = (f"ragsplice-{role}" for role in ["writer", "node", "replica"])
POSTGRES, QDRANT, REDIS = (f"ragsplice-{role}" for role in ["postgres", "qdrant", "redis"])
ADDED_BY = {"": set(), "cluster": {NODE, POSTGRES, REDIS}, "replicas": {REPLICA, REDIS}}
KEYS = {"RAGSPLICE_API_KEY": API_KEY, "RAGSPLICE_DIFY_KEY": DIFY_KEY}
DEFAULT_DRAIN_MS = 30_000
DOCKERFILE = (ROOT / "docker/Dockerfile").read_text()

with_and_without_dify = pytest.mark.parametrize("dify", [False, True], ids=["alone", "dify"])


def program(name, source):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH; install {source}"
    return path


def instructions(name):
    """The arguments of each such instruction in the Dockerfile's last stage."""
    return re.findall(rf"^{name} (.*)$", DOCKERFILE.rpartition("\nFROM ")[2], re.MULTILINE)


def compose_config(home, dify, profile, keys):
    """Does as an operator does, in a copy of the repository that has none of the developer's own .env."""
    for folder in ["config", "docker", "samples"]:
        shutil.copytree(ROOT / folder, home / folder, ignore=shutil.ignore_patterns(".env"))
    variables = (home / "docker/.env.example").read_text()
    for name in itertools.compress(["COMPOSE_FILE", "COMPOSE_PROFILES"], [dify, profile]):
        variables = variables.replace(f"\n#{name}=", f"\n{name}=")
    variables = variables.replace("COMPOSE_PROFILES=cluster", f"COMPOSE_PROFILES={profile}")
    if profile == "cluster":
        variables = variables.replace("#DATABASE_PASSWORD=", "DATABASE_PASSWORD=0123abcd")
    for name, key in keys.items():
        variables = variables.replace(f"\n{name}=", f"\n{name}={key}")
    (home / "docker/.env").write_text(variables)
    command = [program("docker-compose", "Docker Compose 2 or later"), "config", "--format", "json"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
    return subprocess.run(command, cwd=home / "docker", env=environment, capture_output=True, text=True, check=False)


def resolve(home, dify, profile):
    finished = compose_config(home, dify, profile, KEYS if dify else {"RAGSPLICE_API_KEY": API_KEY})
    assert (finished.returncode, finished.stderr) == (0, "")
    return json.loads(finished.stdout)


def proxies(project):
    return [service for service in project["services"].values() if "build" in service]


def mount(service, target):
    [volume] = [volume for volume in service["volumes"] if volume["target"] == target]
    return volume


def settings(service):
    return tomllib.loads(Path(mount(service, service["environment"]["RAGSPLICE_CONFIG"])["source"]).read_text())


@contextmanager
def closed_port():
    """An address that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


@contextmanager
def running_redis(service, home):
    with closed_port() as address:
        port = address.partition(":")[2]
    name, *arguments = service["command"]
    command = [program(name, "Redis"), *arguments, "--bind", "127.0.0.1", "--port", port]
    with subprocess.Popen(command, cwd=home, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("Ready to accept connections" in line for line in process.stdout), "Redis did not start"
            yield address
        finally:
            process.kill()


def on_this_machine(service, home, addresses):
    """The container's variables. A path that is not mounted, or an address that is not in `addresses`, is an error."""

    def moved(value):
        if value.startswith("/"):
            volume = mount(service, value)
            return volume["source"] if volume["type"] == "bind" else str(home / value.lstrip("/"))
        if "://" in value:
            url = urlsplit(value)
            user, at, address = url.netloc.rpartition("@")
            return url._replace(netloc=user + at + addresses[address]).geturl()
        return value

    variables = dict(pair.split("=", 1) for pair in instructions("ENV")) | service["environment"]
    assert variables["RAGSPLICE_LISTEN"] == f"0.0.0.0:{service['ports'][0]['target']}"
    variables = {name: moved(value) for name, value in variables.items()}
    return variables | {"RAGSPLICE_LISTEN": "127.0.0.1:0", "RAGSPLICE_EMBEDDING": "none"}


def health_check(variables, address):
    [instruction] = instructions("HEALTHCHECK")
    name, *arguments = json.loads(instruction.partition(" CMD ")[2])
    assert name == "ragsplice"
    environment = ENVIRONMENT | variables | {"RAGSPLICE_LISTEN": address}
    return subprocess.run([BINARY, *arguments], env=environment, check=False).returncode


@contextmanager
def running_service(service, home, addresses):
    """Yields the base URL once the image's health check has passed."""
    entrypoint = service.get("entrypoint") or json.loads(*instructions("ENTRYPOINT"))
    name, *arguments = entrypoint + (service.get("command") or json.loads(*instructions("CMD")))
    assert name == "ragsplice"
    variables = on_this_machine(service, home, addresses)
    with serving(arguments, variables) as url:
        assert health_check(variables, urlsplit(url).netloc) == 0
        yield url


@pytest.fixture
def addresses(upstream_url):
    """Stand-ins for the hosts that the containers know. With no embedding model, nothing needs Qdrant to answer."""
    with closed_port() as nowhere:
        yield {"host.docker.internal:11434": urlsplit(upstream_url).netloc, f"{QDRANT}:6334": nowhere}


def say(url, key, *messages):
    with strict_client(url, key) as client:
        return client.chat.completions.create(model="ragsplice", messages=messages).choices[0].message.content


def status(url):
    request = Request(url.removesuffix("/v1") + "/ragsplice/status", headers={"Authorization": f"Bearer {API_KEY}"})
    with urlopen(request, timeout=TIME_LIMIT_SECONDS) as response:
        return json.load(response)


@pytest.mark.parametrize("profile", ADDED_BY)
@with_and_without_dify
def test_every_combination_resolves_and_exposes_only_the_proxy(tmp_path, dify, profile):
    project = resolve(tmp_path, dify, profile)

    services, networks = project["services"], project["networks"]
    assert set(services) == {WRITER, QDRANT} | ADDED_BY[profile]
    assert project["name"] != "docker", "that is Dify's project"
    assert networks["private"]["internal"]
    for name in services.keys() & {POSTGRES, QDRANT, REDIS}:
        assert (list(services[name]["networks"]), services[name].get("ports")) == (["private"], None)
    for proxy in proxies(project):
        assert set(proxy["networks"]) == {"default", "private"} | ({"dify"} if dify else set())
        assert proxy["networks"]["dify" if dify else "default"]["aliases"] == ["ragsplice"]
        assert [port["host_ip"] for port in proxy["ports"]] == ["127.0.0.1"]
        assert bool(proxy["environment"]["RAGSPLICE_REDIS_URL"]) == bool(profile)
        assert bool(proxy["environment"].get("RAGSPLICE_DATABASE_URL")) == (profile == "cluster")
        assert Path(proxy["build"]["context"], proxy["build"]["dockerfile"]).read_text() == DOCKERFILE
        drain_ms = settings(proxy).get("limits", {}).get("drain_ms", DEFAULT_DRAIN_MS)
        assert int(proxy["stop_grace_period"].removesuffix("s")) * 1000 > drain_ms
    assert mount(services[WRITER], "/data")["source"] in project["volumes"]
    for name in services.keys() & {NODE, REPLICA}:
        assert "source" not in mount(services[name], "/data"), "instances must not share a data folder"
    if dify:
        assert (networks["dify"]["name"], networks["dify"]["external"]) == ("docker_default", True)


@pytest.mark.parametrize("missing", KEYS)
def test_a_key_left_empty_is_named(tmp_path, missing):
    finished = compose_config(tmp_path, True, "", KEYS | {missing: ""})

    assert finished.returncode != 0
    assert missing in finished.stderr


@with_and_without_dify
def test_the_writer_answers_from_the_mounted_documents(tmp_path, addresses, dify):
    writer = resolve(tmp_path, dify, profile="")["services"][WRITER]
    Path(mount(writer, "/documents")["source"], "gate.md").write_text(f"# Lighthouse gate\n\n{PASSAGE}\n")

    with running_service(writer, tmp_path, addresses) as url:
        assert say(url, DIFY_KEY if dify else API_KEY, {"role": "user", "content": ASK_FOR_TEXT}) == ANSWER


@with_and_without_dify
def test_a_replica_follows_the_writer_and_shares_citations_with_it(tmp_path, addresses, dify):
    services = resolve(tmp_path, dify, profile="replicas")["services"]
    key = DIFY_KEY if dify else API_KEY

    with running_redis(services[REDIS], tmp_path) as redis:
        addresses[f"{REDIS}:6379"] = redis
        with running_service(services[WRITER], tmp_path / "writer", addresses) as writer:
            addresses[f"{WRITER}:8787"] = urlsplit(writer).netloc
            with running_service(services[REPLICA], tmp_path / "replica", addresses) as replica:
                assert [status(url)["role"] for url in [writer, replica]] == ["writer", "replica"]
                with strict_client(replica) as client:
                    add(client, "default", "gate.md", f"# Lighthouse gate\n\n{PASSAGE}\n")
                    wait_until(lambda: "gate.md" in found(client, "default", PASSAGE), "the replica has the upload")

                turn = {"role": "system", "content": "[[ragsplice:turn 7]]"}
                assert say(replica, key, turn, {"role": "user", "content": ASK_FOR_TEXT}) == ANSWER
                stored = json.loads(say(writer, key, {"role": "user", "content": "[[ragsplice:citations 7]]"}))
                assert [passage["content"] for passage in stored["passages"]] == [PASSAGE]


def test_a_cluster_takes_over_the_writers_store_and_goes_on_without_it(tmp_path, addresses):
    single = resolve(tmp_path / "single", False, profile="")["services"][WRITER]
    with running_service(single, tmp_path / "writer", addresses) as url, strict_client(url) as client:
        add(client, "default", "gate.md", f"# Lighthouse gate\n\n{PASSAGE}\n")

    services = resolve(tmp_path / "cluster", False, profile="cluster")["services"]
    account = [services[POSTGRES]["environment"][f"POSTGRES_{name}"] for name in ["USER", "PASSWORD"]]
    with running_redis(services[REDIS], tmp_path) as redis, running_postgres(*account) as postgres:
        addresses |= {f"{REDIS}:6379": redis, f"{POSTGRES}:5432": postgres}
        variables = on_this_machine(services[WRITER], tmp_path / "writer", addresses)
        subprocess.run([BINARY, "migrate"], env=ENVIRONMENT | variables, check=True)
        with running_service(services[NODE], tmp_path / "node", addresses) as node:
            with running_service(services[WRITER], tmp_path / "writer", addresses) as writer:
                assert [status(url)["role"] for url in [writer, node]] == ["peer", "peer"]
            assert say(node, API_KEY, {"role": "user", "content": ASK_FOR_TEXT}) == ANSWER


def test_the_health_check_fails_when_nothing_listens():
    with closed_port() as address:
        assert health_check({}, address) == 1


def test_the_image_does_not_run_as_root():
    [user] = instructions("USER")
    assert all(int(number) > 0 for number in user.split(":"))


def test_the_build_has_the_crates_compiler_and_every_file_that_it_reads():
    manifest = tomllib.loads((ROOT / "Cargo.toml").read_text())
    assert f"FROM rust:{manifest['package']['rust-version']}-" in DOCKERFILE

    # Cargo refuses a manifest whose declared targets or members are missing, even if it is not asked to build them.
    kinds = {"bench": "benches", "example": "examples", "test": "tests"}
    needed = {ROOT / target.get("path", folder) for kind, folder in kinds.items() for target in manifest.get(kind, [])}
    needed |= {ROOT / member for member in manifest.get("workspace", {}).get("members", [])}
    needed |= {*ROOT.glob("build.rs"), ROOT / "Cargo.toml", ROOT / "Cargo.lock", ROOT / "src"}
    for source in (ROOT / "src").rglob("*.rs"):
        if not any(part.startswith("tests") for part in source.relative_to(ROOT).parts):
            code = source.read_text().partition("#[cfg(test)]\nmod tests {")[0]
            needed |= {source.parent / path for path in re.findall(r'include_(?:str|bytes)!\(\s*"(.+?)"', code)}
    sent = re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert {path.resolve().relative_to(ROOT.resolve()).parts[0] for path in needed} <= set(sent)
