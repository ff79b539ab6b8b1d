"""Makes calls with Dify's plugin SDK. Reads one job a line as JSON on stdin, and writes each outcome on stdout.

This is a program of its own because importing the SDK patches the whole process for gevent.
"""

import json
import sys
from collections.abc import Iterator

from dify_plugin import OAICompatEmbeddingModel, OAICompatLargeLanguageModel
from dify_plugin.entities import I18nObject
from dify_plugin.entities.model import AIModelEntity, ParameterRule, ParameterType
from dify_plugin.entities.model.llm import LLMResultChunk
from dify_plugin.entities.model.message import PromptMessageTool, SystemPromptMessage, UserPromptMessage
from dify_plugin.errors.model import CredentialsValidateFailedError, InvokeError

MESSAGES = {"system": SystemPromptMessage, "user": UserPromptMessage}


class ChatModel(OAICompatLargeLanguageModel):
    # The SDK takes the name in its error messages from the module's path, and fails on a short one.
    __module__ = OAICompatLargeLanguageModel.__module__

    def get_customizable_model_schema(self, model: str, credentials: dict) -> AIModelEntity:
        """The SDK drops a parameter that is not declared. Dify's plugin declares this one for JSON mode."""
        schema = super().get_customizable_model_schema(model, credentials)
        label = I18nObject(en_us="Response format")
        schema.parameter_rules.append(ParameterRule(name="response_format", label=label, type=ParameterType.STRING))
        return schema

    def _get_num_tokens_by_gpt2(self, text: str) -> int:
        raise AssertionError("the proxy sent no usage, so the SDK would download a tokenizer and guess it")


class EmbeddingModel(OAICompatEmbeddingModel):
    __module__ = OAICompatEmbeddingModel.__module__

    def _get_num_tokens_by_gpt2(self, text: str) -> int:
        """The SDK would download a tokenizer, only to cut long texts."""
        return len(text.split())


def invoke(credentials: dict, request: dict, stream: bool) -> Iterator[LLMResultChunk]:
    return ChatModel([]).invoke(
        request["model"],
        credentials,
        [MESSAGES[message["role"]](content=message["content"]) for message in request["messages"]],
        request.get("parameters"),
        tools=[PromptMessageTool(**tool["function"]) for tool in request.get("tools", [])],
        stream=stream,
        user=request.get("user", "tester"),
    )


def complete(chunks: list[LLMResultChunk]) -> dict:
    """Returns what Dify keeps of an answer, in the shape of a chat completion."""
    parts = [chunk.delta.message for chunk in chunks]
    message = {
        "role": parts[0].role.value,
        "content": "".join(part.content or "" for part in parts),
        "tool_calls": [call.model_dump() for part in parts for call in part.tool_calls],
    }
    ending = chunks[-1].delta
    return {
        "choices": [{"message": message, "finish_reason": ending.finish_reason}],
        "usage": ending.usage.model_dump(mode="json"),
    }


def run(job: dict) -> object:
    credentials = {
        "mode": "chat",
        "endpoint_url": job["base_url"],
        "api_key": job["api_key"],
        "function_calling_type": "tool_call",
        "stream_mode_auth": "use" if job["stream"] else "not_use",
    }
    if "relay" in job:
        for chunk in invoke(credentials, job["relay"], job["stream"]):
            print(json.dumps({"chunk": chunk.model_dump(mode="json")}), flush=True)
        return "relayed"
    if "request" in job:
        return complete(list(invoke(credentials, job["request"], job["stream"])))
    if "texts" in job:
        embedder = EmbeddingModel([])
        embedder.validate_credentials(job["model"], credentials)
        return embedder.invoke(job["model"], credentials, job["texts"]).model_dump(mode="json")
    ChatModel([]).validate_credentials(job["model"], credentials)
    return "accepted"


def outcome(job: dict) -> dict:
    try:
        return {"result": run(job)}
    except (CredentialsValidateFailedError, InvokeError) as error:
        return {"error": str(error)}
    except ValueError as error:
        # The SDK raises an error frame as a ValueError that holds the frame's object.
        if not (error.args and isinstance(error.args[0], dict)):
            raise
        return {"error": error.args[0]["message"]}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(outcome(json.loads(line))), flush=True)
