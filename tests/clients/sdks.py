"""One way to call each SDK, so that the same tests run on all of them."""

import json
import subprocess
import sys
from pathlib import Path

import openai

from proxy import API_KEY, strict_client

HERE = Path(__file__).parent
PROGRAMS = {"node": ["node", HERE / "node_client.js"], "dify": [sys.executable, HERE / "dify_client.py"]}


class ReportedError(Exception):
    """The SDK told its caller that the server had failed or refused."""


def run_program(sdk: str, **job: object) -> object:
    finished = subprocess.run(PROGRAMS[sdk], input=json.dumps(job).encode(), stdout=subprocess.PIPE, check=True)
    # Dify's SDK logs to stdout too.
    outcome = json.loads(finished.stdout.splitlines()[-1])
    if "error" in outcome:
        raise ReportedError(outcome["error"])
    return outcome["result"]


def stream_in_python(client: openai.OpenAI, **request: object) -> dict:
    with client.chat.completions.stream(**request, stream_options={"include_usage": True}) as events:
        chunks = [event.chunk for event in events if event.type == "chunk"]
        # The helper keeps unknown top-level keys of the first chunk only, so the report is read where it is sent.
        [finish] = [chunk for chunk in chunks if chunk.choices and chunk.choices[0].finish_reason]
        return {**events.get_final_completion().to_dict(), "ragsplice": finish.ragsplice}


def complete_in_python(base_url: str, stream: bool, request: dict) -> dict:
    with strict_client(base_url) as client:
        try:
            if stream:
                return stream_in_python(client, **request)
            return client.chat.completions.create(**request).to_dict()
        except openai.APIResponseValidationError:
            raise  # an APIError too, but about the response's shape
        except openai.APIError as error:
            raise ReportedError(error.message) from error


def complete(sdk: str, stream: bool, base_url: str, question: str, model: str = "plain", **fields: object) -> dict:
    """The chat completion as the SDK has put it together."""
    request = {"model": model, "messages": [{"role": "user", "content": question}], **fields}
    if sdk == "python":
        return complete_in_python(base_url, stream, request)
    return run_program(sdk, base_url=base_url, api_key=API_KEY, stream=stream, request=request)
