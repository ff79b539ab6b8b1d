"""An upstream that writes given sentences, and clients that note how long the proxy keeps each one."""

import asyncio
import json
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from types import TracebackType
from typing import Self

from .bench import require
from .processes import HOST

CUE = "Next?"
"""Follows each sentence. It states no fact, so that every mode sends it, and only after that sentence."""
STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n"
MAX_EVENT_BYTES = 8 << 20
TIME_LIMIT_SECONDS = 0.5


@dataclass(frozen=True)
class Script:
    question: str
    sentences: Sequence[str]
    interval: float
    """The seconds between sentences. With 0, each follows when the client has the one before."""
    is_unsure: bool = False


@dataclass
class Heard:
    delays_ms: list[float] = field(default_factory=list)
    degraded: list[str] = field(default_factory=list)


@dataclass
class Take:
    script: Script
    written: list[float] = field(default_factory=list)
    arrived: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(0))


class Dictation:
    """Both ends run in one event loop, and so share a clock."""

    def __enter__(self) -> Self:
        self._runner, self._takes = asyncio.Runner(), list[Take]()
        self._server = self._runner.run(asyncio.start_server(self._dictate, HOST, 0, backlog=4096))
        self.url = f"http://{HOST}:{self._server.sockets[0].getsockname()[1]}/v1"
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self._server.close()
        self._runner.close()

    def run(self, port: int, model: str, scripts: Sequence[Script]) -> list[Heard]:
        """Plays the scripts at once, their starts spread over one interval."""

        async def listen_to_all() -> list[Heard]:
            return await asyncio.gather(*(self._listen(port, model, number) for number in range(len(scripts))))

        self._takes = [Take(script) for script in scripts]
        return self._runner.run(listen_to_all())

    async def _dictate(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        length = re.search(rb"content-length: (\d+)", (await reader.readuntil(b"\r\n\r\n")).lower())
        request = json.loads(await reader.readexactly(int(length[1]))) if length else {}
        if "user" not in request:
            # The proxy's probes.
            writer.write(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
            return writer.close()
        take = self._takes[int(request["user"])]
        writer.write(STREAM_HEAD)
        # A later leg has nothing to add.
        for sentence in [] if take.written else take.script.sentences:
            choices = [word_choice(word, take.script.is_unsure) for word in re.findall(r"\s*\S+", f"\n{sentence}")]
            writer.writelines(event(choice) for choice in choices)
            # The proxy has taken the words in by the time that the clock starts.
            await asyncio.sleep(take.script.interval or 0.02)
            take.written.append(time.perf_counter())
            writer.write(event(word_choice(f"\n{CUE}\n-", is_unsure=False)))
            if not take.script.interval:
                # `strict` sends nothing before its first supported sentence, and may get none.
                with suppress(TimeoutError):
                    await asyncio.wait_for(take.arrived.acquire(), TIME_LIMIT_SECONDS)
        writer.write(event({"delta": {}, "finish_reason": "stop"}) + b"data: [DONE]\n\n")
        return writer.close()

    async def _listen(self, port: int, model: str, number: int) -> Heard:
        take, heard = self._takes[number], Heard()
        await asyncio.sleep(take.script.interval * number / len(self._takes))
        messages = [{"role": "user", "content": take.script.question}]
        body = json.dumps({"model": model, "messages": messages, "stream": True, "user": str(number)}).encode()
        reader, writer = await asyncio.open_connection(HOST, port, limit=MAX_EVENT_BYTES)
        head = f"POST /v1/chat/completions HTTP/1.0\r\nhost: {HOST}:{port}\r\ncontent-type: application/json\r\n"
        writer.write(f"{head}content-length: {len(body)}\r\n\r\n".encode() + body)
        async for line in reader:
            if line.startswith(b"data: {"):
                now, chunk = time.perf_counter(), json.loads(line.removeprefix(b"data: "))
                require("error" not in chunk, f"the stream failed: {chunk}")
                heard.degraded += chunk.get("ragsplice", {}).get("degraded", [])
                for _ in range("".join(it["delta"].get("content") or "" for it in chunk["choices"]).count(CUE)):
                    heard.delays_ms.append((now - take.written[len(heard.delays_ms)]) * 1000)
                    take.arrived.release()
        writer.close()
        return heard


def word_choice(word: str, is_unsure: bool) -> dict[str, object]:
    token = {"token": word, "logprob": -3.0 if is_unsure else -0.01}
    return {"delta": {"content": word}, "logprobs": {"content": [token]}}


def event(choice: dict[str, object]) -> bytes:
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()
