"""The other proxies, each in front of the mock, on loopback, with one worker and no remote fetches."""

import grp
import json
import os
import pwd
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from .bench import Bench, require
from .load import Load
from .processes import HOST, Server, free_port, running

NGINX_CONFIG = """
{user}
daemon off;
worker_processes 1;
pid nginx.pid;
events {{ worker_connections 4096; }}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    client_body_buffer_size 256k;
    keepalive_requests 100000;
    upstream mock {{ server {host}:{upstream}; keepalive 256; keepalive_requests 100000; }}
    server {{
        listen {host}:{port};
        location / {{
            proxy_pass http://mock;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_buffering off;
        }}
    }}
}}
"""
LITELLM_FETCHES = ["MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES"]


def nginx(bench: Bench, load: Load) -> AbstractContextManager[Server]:
    require(shutil.which("nginx"), "nginx is not on PATH; install it")
    port, config = free_port(), bench.work / "nginx.conf"
    user = f"user nobody {grp.getgrgid(pwd.getpwnam('nobody').pw_gid).gr_name};" if os.geteuid() == 0 else ""
    config.write_text(NGINX_CONFIG.format(user=user, host=HOST, upstream=load.port, port=port))
    return peer(bench, "nginx", port, ["nginx", "-p", bench.work, "-c", config, "-e", "stderr"], "/health", {})


def vllm_router(bench: Bench, load: Load) -> AbstractContextManager[Server]:
    port = free_port()
    command = ["vllm-router", "--worker-urls", load.url, "--policy", "round_robin", "--disable-retries"]
    command += ["--host", HOST, "--port", str(port), "--log-level", "error"]
    command += ["--prometheus-host", HOST, "--prometheus-port", str(free_port())]
    return peer(bench, "vllm-router", port, command, "/health", {"HF_HUB_OFFLINE": "1"})


def litellm(bench: Bench, load: Load, model: str) -> AbstractContextManager[Server]:
    port, config = free_port(), bench.work / "litellm.yaml"
    route = {"model": f"openai/{model}", "api_base": f"{load.url}/v1", "api_key": "unused"}
    config.write_text(json.dumps({"model_list": [{"model_name": model, "litellm_params": route}]}))
    command = ["litellm", "--config", str(config), "--host", HOST, "--port", str(port), "--num_workers", "1"]
    offline = {"HF_HUB_OFFLINE": "1"} | {f"LITELLM_LOCAL_{fetch}": "True" for fetch in LITELLM_FETCHES}
    return peer(bench, "LiteLLM", port, command, "/health/liveliness", offline | {"LITELLM_MASTER_KEY": load.key})


@contextmanager
def peer(
    bench: Bench, name: str, port: int, command: Sequence[str | Path], health: str, variables: Mapping[str, str]
) -> Iterator[Server]:
    with running(bench, name, command, bench.proxy_cores, variables) as process:
        server = Server(name, port, process)
        server.wait_until("readiness", lambda: server.answers(health))
        yield server
