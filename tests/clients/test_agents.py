"""Agent frameworks run a loop with a tool of their own, while the model searches unseen."""

import json

import agents
import pydantic_ai
import pytest
from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from proxy import API_KEY, running_proxy
from upstream import ASK_FOR_TOOL, PASSAGE, chunk, plain, running_upstream, tool_piece, usage

OPENED = "The gate is open."
ANSWER = "The lighthouse gate opens with code 4821 [1]."


def calling(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return [tool_piece(id=f"call_{name}", type="function", function=function), chunk({}, "tool_calls"), usage(9, 3)]


def script(messages):
    """Searches, opens the gate, and answers. It searches only once, so the last round needs the first one's passage."""
    prompt = "\n".join(message["content"] or "" for message in messages)
    has_passage = '<document id="1"' in prompt and PASSAGE in prompt
    if OPENED in prompt:
        return plain(ANSWER if has_passage else "The passage is gone.")
    return calling("open_gate", code="4821") if has_passage else calling("search_documents", query="lighthouse gate")


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    home = tmp_path_factory.mktemp("agents")
    docs, config = home / "docs", home / "ragsplice.toml"
    docs.mkdir()
    (docs / "gate.md").write_text(f"# Lighthouse gate\n\n{PASSAGE}\n")
    config.write_text('[profiles.agent]\ntriggers = ["tool"]\n')
    with (
        running_upstream(script=script) as upstream,
        running_proxy(home, upstream, "--docs", docs, "--config", config) as url,
    ):
        yield url


async def run_agents_sdk(client, api, stream, tool):
    kind = agents.OpenAIChatCompletionsModel if api == "chat" else agents.OpenAIResponsesModel
    agent = agents.Agent(name="porter", model=kind("agent", client), tools=[agents.function_tool(tool)])
    agents.set_tracing_disabled(True)
    if not stream:
        return (await agents.Runner.run(agent, ASK_FOR_TOOL)).final_output
    run = agents.Runner.run_streamed(agent, ASK_FOR_TOOL)
    async for _ in run.stream_events():
        pass
    return run.final_output


async def run_pydantic_ai(client, api, stream, tool):
    kind = OpenAIChatModel if api == "chat" else OpenAIResponsesModel
    agent = pydantic_ai.Agent(kind("agent", provider=OpenAIProvider(openai_client=client)), tools=[tool])
    if not stream:
        return (await agent.run(ASK_FOR_TOOL)).output
    async with agent.run_stream(ASK_FOR_TOOL) as run:
        return await run.get_output()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.mark.anyio
@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "blocking"])
@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("run", [run_agents_sdk, run_pydantic_ai])
async def test_an_agent_calls_its_own_tool_and_cites_a_passage_from_an_earlier_round(base_url, run, api, stream):
    codes = []

    def open_gate(code: str) -> str:
        codes.append(code)
        return OPENED

    async with AsyncOpenAI(base_url=base_url, api_key=API_KEY, max_retries=0) as client:
        assert await run(client, api, stream, open_gate) == ANSWER
    assert codes == ["4821"]
