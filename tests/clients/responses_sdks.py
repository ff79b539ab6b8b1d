"""A proxy with documents, and one way to call its Responses API with each SDK."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import openai
from openai.types.responses import Response
from responses_upstream import recording_upstream

from proxy import API_KEY, running_proxy, strict_client
from sdks import HERE, ReportedError
from upstream import PASSAGE, TOOL

MODEL = "plain"
FUNCTION = {"type": "function", **TOOL}


@dataclass
class Stage:
    url: str
    client: openai.OpenAI
    upstream_requests: list[dict]

    def events(self, question: str | list, **fields: object) -> list:
        with self.client.responses.stream(model=MODEL, input=question, **fields) as events:
            return list(events)

    def create(self, question: str | list, **fields: object) -> Response:
        return self.client.responses.create(model=MODEL, input=question, **fields)

    def respond(self, sdk: str, stream: bool, question: str, tool_output: str | None = None, **fields: object) -> dict:
        """The response as an official SDK has put it together. With `tool_output`, the one after the tool has run."""
        asked = [{"role": "user", "content": question}]
        if sdk == "node":
            request = {"model": MODEL, "input": asked, **fields}
            return self.run_node(sdk=sdk, stream=stream, request=request, tool_output=tool_output)
        response = self.respond_in_python(stream, asked, **fields)
        if tool_output:
            calls = [item for item in response.output if item.type == "function_call"]
            outputs = [{"type": "function_call_output", "call_id": c.call_id, "output": tool_output} for c in calls]
            response = self.respond_in_python(stream, [*asked, *response.output, *outputs], **fields)
        return {**response.to_dict(warnings=False), "output_text": response.output_text}

    def respond_in_python(self, stream: bool, items: list, **fields: object) -> Response:
        try:
            # Not `get_final_response`, which knows no last event but `response.completed`.
            return self.events(items, **fields)[-1].response if stream else self.create(items, **fields)
        except openai.APIResponseValidationError:
            raise  # an APIError too, but about the response's shape
        except openai.APIError as error:
            raise ReportedError(error.message) from error

    def vercel(self, stream: bool, question: str, **job: object) -> list[dict]:
        """The steps of `streamText` or `generateText`."""
        return self.run_node(sdk="vercel", stream=stream, question=question, **job)

    def run_node(self, **job: object) -> dict | list:
        stdin = json.dumps({"base_url": self.url, "api_key": API_KEY, **job}).encode()
        finished = subprocess.run(
            ["node", HERE / "responses_client.js"], input=stdin, stdout=subprocess.PIPE, check=True
        )
        outcome = json.loads(finished.stdout)
        if "error" in outcome:
            raise ReportedError(outcome["error"])
        return outcome["result"]

    def last_sent(self) -> dict:
        return self.upstream_requests[-1]


@contextmanager
def staged(home: Path, *flags: str, config: str = "") -> Iterator[Stage]:
    docs = home / "docs"
    docs.mkdir()
    (docs / "gate.md").write_text(f"# Lighthouse gate\n\n{PASSAGE}\n")
    (docs / "canteen.md").write_text("# Canteen\n\nLunch is served from noon.\n")
    (home / "ragsplice.toml").write_text(config)
    requests: list[dict] = []
    with (
        recording_upstream(requests) as upstream,
        running_proxy(home, upstream, "--docs", docs, "--config", home / "ragsplice.toml", *flags) as url,
        strict_client(url) as client,
    ):
        yield Stage(url, client, requests)


def of_type(items: list[dict], kind: str) -> list[dict]:
    return [item for item in items if item["type"] == kind]
