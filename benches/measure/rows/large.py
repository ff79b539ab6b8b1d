"""The largest request of each shape on each route, eight at a time, under a limit on memory."""

import json
import socket
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import Event, Process, Value
from typing import Any

from ..bench import Bench, log, require
from ..processes import HOST, free_port, memory_bytes
from ..proxy import Proxy, Settings, ragsplice
from ..report import Line, Result, figure
from ..scripted import scripted
from ..uploads import FORM, JSON, fill_store, form, send, upload

MEMORY_BYTES, MAX_PAUSE_MS, AT_ONCE = 512 << 20, 250, 8
CHAT = "/v1/chat/completions"
METHOD = "The limit is RLIMIT_DATA, with `--embedding none`. The small stream has a word every 10 ms."
Request = tuple[str, str, bytes | None, str]


def measure(bench: Bench) -> Result:
    (bench.work / "kiln.md").write_text("The kiln is fired on Mondays.")
    outcomes: dict[str, Any] = {}
    with scripted(lambda _: ["Fine."]) as url, Ticker() as ticker:
        settings: Settings = {
            "embedding": {"model": "none"},
            "knowledge.default": {"paths": [str(bench.work / "kiln.md")]},
            "upstreams.mock": {"url": url},
            "upstreams.ticker": {"url": f"http://{HOST}:{ticker.port}/v1"},
            "profiles.m": {"upstream": "mock"},
            "profiles.ticker": {"upstream": "ticker", "upfront": "never", "grounding": "off", "triggers": ["tag"]},
        }
        with ragsplice(bench, settings, bench.all_cores, prefix=["prlimit", f"--data={MEMORY_BYTES}"]) as proxy:
            ticker.listen(proxy.port)
            for name, path, body, kind in requests(proxy, bench.sizes.large_request_bytes):
                with ThreadPoolExecutor(AT_ONCE) as pool:
                    answers = [pool.submit(outcome, proxy, path, body, kind) for _ in range(AT_ONCE)]
                counts = Counter(answer.result() for answer in answers)
                outcomes[name] = {"answers": counts, "pause_ms": ticker.take_pause_ms()}
                log(f"{name}: {outcomes[name]}")
            peak = memory_bytes(proxy.process.pid, "VmHWM") >> 20
    worst, pause = max(((name, one["pause_ms"]) for name, one in outcomes.items()), key=lambda pair: pair[1])
    totals = sum((one["answers"] for one in outcomes.values()), Counter[str]())
    answered = ", ".join(f"{count} {kind}" for kind, count in totals.most_common())
    lines = [
        Line(f"{len(outcomes)} large requests, {AT_ONCE} of each", "Served, or refused by name", answered, True),
        Line("The most memory in use", f"≤ {MEMORY_BYTES >> 20} MiB", f"{peak} MiB", True),
        Line(
            "A small stream's longest pause",
            f"< {MAX_PAUSE_MS} ms",
            f"{figure(pause)} ms, beside {worst}",
            pause < MAX_PAUSE_MS,
        ),
    ]
    return Result(lines, raw=outcomes, notes=[METHOD])


def outcome(proxy: Proxy, path: str, body: bytes | None, kind: str) -> str:
    status, reply = send(proxy, path, body, kind)
    if status == 200:
        return "served"
    error = json.loads(reply)
    require(status < 500 and (error.get("error_msg") or error["error"]["message"]), f"{path}: {status} {error}")
    return f"refused with {status}"


def requests(proxy: Proxy, size: int) -> Iterator[Request]:
    def filled(template: str, item: str, share: int = 1) -> bytes:
        return template.replace("…", item * (size // share // len(item.encode()))).encode()

    prose, chat = "The Kiln K7 fired 12 pots today. ", '{"model":"m","stream":true,"messages":[…]}'
    asked = '{"role":"user","content":"kiln"}'
    texts = {
        CHAT: chat.replace("…", '{"role":"user","content":"…"}'),
        "/v1/responses": '{"model":"m","input":"…"}',
        "/v1/embeddings": '{"model":"m","input":"…"}',
        "/v1/vector_stores/default/search": '{"query":"…"}',
        "/v1/vector_stores": '{"name":"…"}',
        "/v1/vector_stores/default/files": '{"file_id":"…"}',
        "/v1/vector_stores/default/file_batches": '{"file_ids":["…"]}',
        "/ragsplice/replication/vectors": '{"space":"…","hashes":[]}',
        "/dify/retrieval": '{"knowledge_id":"default","query":"…"}',
    }
    for path, template in texts.items():
        yield f"prose at {path}", path, filled(template, prose), JSON
        yield f"numbers at {path}", path, filled(template.replace("…", "kiln")[:-1] + ',"x":[…0]}', "0,"), JSON
    # The largest tree that is still served costs most.
    for share in (1, 32):
        lists = {
            "messages": (CHAT, chat.replace("…", f"…{asked}"), f"{asked},"),
            "tools": (CHAT, chat.replace("…", asked)[:-1] + ',"tools":[…{}]}', '{"function":{"name":"f"}},'),
            "items": ("/v1/responses", f'{{"model":"m","input":[…{asked}]}}', f"{asked},"),
            "filter values": (
                "/v1/vector_stores/default/search",
                '{"query":"kiln","filters":{"type":"in","key":"k","value":[…0]}}',
                "1234,",
            ),
            "file ids": ("/v1/vector_stores", '{"name":"default","file_ids":[…"f"]}', '"file",'),
        }
        for name, (path, template, item) in lists.items():
            yield f"{size // share >> 10} KiB of {name}", path, filled(template, item, share), JSON
    yield "Chinese", CHAT, filled(texts[CHAT], "窑炉今天很热。"), JSON
    yield "one word", CHAT, filled(texts[CHAT], "a"), JSON
    yield (
        "a picture",
        CHAT,
        filled(chat.replace("…", '{"role":"user","content":[{"image_url":{"url":"…"}}]}'), "QUJD"),
        JSON,
    )
    text = filled("…", prose * 30 + "\n\n")
    yield "uploads", "/v1/files", form("a.txt", text), FORM
    file = upload(proxy, "a.txt", text)
    require(fill_store(proxy, "large", [file])["file_counts"]["completed"], "the large file was not read")
    yield "downloads", f"/v1/files/{file}/content", None, JSON
    yield "its passages", f"/v1/vector_stores/large/files/{file}/content", None, JSON
    yield "its text", "/documents/large/a.txt", None, JSON


class Ticker:
    """A slow stream and its client, in a process of their own, so that this one's work does not pause them."""

    def __init__(self) -> None:
        self.port, self._pause_ms, self._has_begun = free_port(), Value("d", 0.0), Event()
        self._process: Process | None = None

    def __enter__(self) -> "Ticker":
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.kill()

    def listen(self, proxy_port: int) -> None:
        self._process = Process(target=self._run, args=(proxy_port,))
        self._process.start()
        require(self._has_begun.wait(30), "the small stream did not begin")

    def take_pause_ms(self) -> float:
        time.sleep(0.05)
        require(self._process and self._process.is_alive(), "the small stream broke off")
        pause, self._pause_ms.value = self._pause_ms.value, 0.0
        return float(pause)

    def _run(self, proxy_port: int) -> None:
        def ticks(_: bytes) -> Iterator[str]:
            while True:
                time.sleep(0.01)
                yield "tick "

        body = json.dumps({"model": "ticker", "stream": True, "messages": [{"role": "user", "content": "Hello"}]})
        with scripted(ticks, self.port), socket.create_connection((HOST, proxy_port)) as client:
            client.sendall(
                f"POST {CHAT} HTTP/1.1\r\nhost: {HOST}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
            )
            client.recv(4096)
            self._has_begun.set()
            last = time.monotonic()
            while client.recv(65536):
                self._pause_ms.value = max(self._pause_ms.value, (time.monotonic() - last) * 1000)
                last = time.monotonic()
