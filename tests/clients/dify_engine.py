"""Runs the shipped chatflow on Dify's workflow engine.

Two services of a full Dify are replaced by child processes: the plugin daemon by dify_client.py, which calls the proxy
with Dify's SDK, and the sandbox by a Python interpreter.
"""

import json
import subprocess
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from unittest.mock import patch

from graphon import dsl
from graphon.engine.filter import EngineEventFilterContext, ResponseStreamFilter, filter_engine_events
from graphon.engine_events.base import EngineEvent
from graphon.model_runtime.entities.llm_entities import LLMResultChunk
from graphon.model_runtime.entities.message_entities import PromptMessage
from graphon.model_runtime.entities.model_entities import AIModelEntity

from proxy import DIFY_KEY, ROOT
from sdks import PROGRAMS, ReportedError

CHATFLOW = ROOT / "config/dify/chatflow.yml"


@dataclass(frozen=True)
class Caller:
    user: str
    key: str = DIFY_KEY


@dataclass
class Plugin:
    process: subprocess.Popen
    base_url: str

    def chunks(self, caller: Caller, request: dict) -> Iterator[LLMResultChunk]:
        relay = {**request, "user": caller.user}
        job = {"base_url": self.base_url, "api_key": caller.key, "stream": True, "relay": relay}
        print(json.dumps(job), file=self.process.stdin, flush=True)
        # Lines with none of these keys are the SDK's log.
        for line in map(json.loads, self.process.stdout):
            if "chunk" in line:
                yield LLMResultChunk.model_validate(line["chunk"])
            elif "error" in line:
                raise ReportedError(line["error"])
            elif "result" in line:
                return
        raise AssertionError("dify_client.py ended in the middle of a call")


@contextmanager
def running_plugin(base_url: str) -> Iterator[Plugin]:
    with subprocess.Popen(PROGRAMS["dify"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Plugin(process, base_url)
        finally:
            process.kill()


@dataclass
class Model:
    """As much of the engine's model protocol as a streaming LLM node uses."""

    plugin: Plugin
    callers: Iterator[Caller]
    provider: str
    model_name: str
    parameters: Mapping[str, object]
    stop: None = None

    def get_model_schema(self) -> AIModelEntity:
        return AIModelEntity(
            model=self.model_name,
            label={"en_US": self.model_name},
            model_type="llm",
            fetch_from="customizable-model",
            model_properties={"mode": "chat"},
        )

    def invoke_llm(
        self, *, prompt_messages: Sequence[PromptMessage], model_parameters: Mapping[str, object], **_: object
    ) -> Iterator[LLMResultChunk]:
        messages = [{"role": message.role.value, "content": message.content} for message in prompt_messages]
        request = {"model": self.model_name, "messages": messages, "parameters": model_parameters}
        return self.plugin.chunks(next(self.callers), request)

    def is_structured_output_parse_error(self, _: Exception) -> bool:
        return False


def run_code(_client: object, program: dsl.code_runtime._SandboxProgram) -> str:
    command = [sys.executable, "-I", "-"]
    return subprocess.run(command, input=program.code, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def run_chatflow(plugin: Plugin, question: str, asker: Caller, collector: Caller) -> Iterator[EngineEvent]:
    """The events that Dify's chat app gets. `asker` makes the first model call, and `collector` the other two."""
    callers = iter([asker, collector, collector])

    def model(*, provider: str, model_name: str, parameters: Mapping[str, object], **_: object) -> Model:
        return Model(plugin, callers, provider, model_name, parameters)

    with (
        patch("graphon.dsl.node_factory.SlimLLM", model),
        patch("graphon.dsl.code_runtime._DifySandboxClient.run", run_code),
    ):
        system_variables = {"query": question, "workflow_run_id": str(uuid.uuid4())}
        engine = dsl.loads(CHATFLOW.read_text(encoding="utf-8"), run_context=system_variables)
        context = EngineEventFilterContext.from_engine(engine)
        yield from filter_engine_events(engine.run(), context=context, filters=[ResponseStreamFilter()])
