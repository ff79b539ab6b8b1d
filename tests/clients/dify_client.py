"""Makes one call with Dify's plugin SDK. Reads a job as JSON on stdin and writes the outcome on stdout.

This is a program of its own because importing the SDK patches the whole process for gevent.
"""

import json
import sys

from dify_plugin import OAICompatLargeLanguageModel
from dify_plugin.entities.model.message import PromptMessageTool, UserPromptMessage
from dify_plugin.errors.model import CredentialsValidateFailedError, InvokeError


def complete(provider: OAICompatLargeLanguageModel, credentials: dict, request: dict, stream: bool) -> dict:
    """Returns what Dify keeps of an answer, in the shape of a chat completion."""
    messages = [UserPromptMessage(content=message["content"]) for message in request["messages"]]
    tools = [PromptMessageTool(**tool["function"]) for tool in request.get("tools", [])]
    chunks = list(provider.invoke(request["model"], credentials, messages, tools=tools, stream=stream, user="tester"))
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
    provider = OAICompatLargeLanguageModel([])
    credentials = {
        "mode": "chat",
        "endpoint_url": job["base_url"],
        "api_key": job["api_key"],
        "function_calling_type": "tool_call",
        "stream_mode_auth": "use" if job["stream"] else "not_use",
    }
    if "request" in job:
        return complete(provider, credentials, job["request"], job["stream"])
    provider.validate_credentials(job["model"], credentials)
    return "accepted"


if __name__ == "__main__":
    job = json.load(sys.stdin)
    try:
        outcome = {"result": run(job)}
    except (CredentialsValidateFailedError, InvokeError) as error:
        outcome = {"error": str(error)}
    except ValueError as error:
        # The SDK raises an error frame as a ValueError that holds the frame's object.
        if not (error.args and isinstance(error.args[0], dict)):
            raise
        outcome = {"error": error.args[0]["message"]}
    print(json.dumps(outcome))
