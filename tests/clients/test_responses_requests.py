"""What a Responses request becomes upstream, and which requests are refused."""

import json

import openai
import pytest
from pydantic import BaseModel
from responses_sdks import FUNCTION, MODEL, staged
from responses_upstream import TOOL_OUTPUT

from upstream import ASK_FOR_JSON, TOOL

IMAGE = "data:image/png;base64,iVBORw0KGgo="
IMAGE_PART = {"type": "input_image", "image_url": IMAGE, "detail": "low"}
SEARCH = {"type": "file_search", "vector_store_ids": ["default"]}
HELLO = {"role": "user", "content": "Hello"}
CALL = {"type": "function_call", "call_id": "call_1", "name": "open_gate", "arguments": "{}"}
CALL_OUTPUT = {"type": "function_call_output", "call_id": "call_1", "output": TOOL_OUTPUT}
# Leaves the prompt as the client wrote it.
PLAIN_MODEL = {"ragsplice": {"enabled": False}}


class Gate(BaseModel):
    code: str
    digits: list[int]


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("requests")) as stage:
        yield stage


def post(stage, body):
    """The status and the body, without the SDK's checks."""
    try:
        return 200, stage.client.post("/responses", body=body, cast_to=str)
    except openai.APIStatusError as error:
        return error.status_code, error.body


def saying(*parts):
    return [{"role": "user", "content": list(parts)}]


def test_instructions_messages_and_images_reach_the_upstream_as_chat_messages(stage):
    items = [
        {"role": "developer", "content": [{"type": "input_text", "text": "Be kind."}]},
        HELLO,
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi", "annotations": []}]},
        *saying({"type": "input_text", "text": "What is this?"}, IMAGE_PART),
    ]

    response = stage.create(items, instructions="Be brief.", extra_body=PLAIN_MODEL)

    image = {"type": "image_url", "image_url": {"url": IMAGE, "detail": "low"}}
    assert stage.last_sent()["messages"] == [
        {"role": "system", "content": "Be brief.\n\nBe kind."},
        HELLO,
        {"role": "assistant", "content": "Hi"},
        {"role": "user", "content": [{"type": "text", "text": "What is this?"}, image]},
    ]
    assert (response.instructions, response.output_text) == ("Be brief.", "pong")


def test_settings_reach_the_upstream_under_chats_names_and_nothing_else_does(stage):
    alike = {"temperature": 0.5, "top_p": 0.9, "user": "ada", "parallel_tool_calls": False}

    response = stage.create(
        "Hello",
        **alike,
        max_output_tokens=50,
        reasoning={"effort": "low", "summary": "auto"},
        text={"format": {"type": "json_object"}, "verbosity": "low"},
        tools=[FUNCTION, SEARCH],
        tool_choice={"type": "function", "name": TOOL["name"]},
        metadata={"ticket": "7"},
        include=["reasoning.encrypted_content"],
        store=False,
        truncation="disabled",
        previous_response_id=None,
        extra_body=PLAIN_MODEL,
    )

    assert stage.last_sent() == {
        **alike,
        "model": MODEL,
        "messages": [HELLO],
        "max_tokens": 50,
        "reasoning_effort": "low",
        "response_format": {"type": "json_object"},
        "verbosity": "low",
        "tools": [{"type": "function", "function": TOOL}],
        "tool_choice": {"type": "function", "function": {"name": TOOL["name"]}},
    }
    assert (response.metadata, response.temperature, response.max_output_tokens) == ({"ticket": "7"}, 0.5, 50)


def test_openai_gets_the_token_limit_under_its_newer_name(tmp_path):
    with staged(tmp_path, "--dialect", "openai") as stage:
        stage.create("Hello", max_output_tokens=50)

        assert (stage.last_sent()["max_completion_tokens"], stage.last_sent().get("max_tokens")) == (50, None)


def test_text_that_followed_a_call_does_not_come_between_it_and_its_output(stage):
    stage.create([HELLO, CALL, {"role": "assistant", "content": "One moment."}, CALL_OUTPUT], extra_body=PLAIN_MODEL)

    _, assistant, output = stage.last_sent()["messages"]
    assert (assistant["content"], len(assistant["tool_calls"]), output["role"]) == ("One moment.", 1, "tool")


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "blocking"])
def test_structured_output_is_grounded_and_parsed(stage, stream):
    request = {"model": MODEL, "input": ASK_FOR_JSON, "text_format": Gate}
    if stream:
        with stage.client.responses.stream(**request) as events:
            response = events.get_final_response()
    else:
        response = stage.client.responses.parse(**request)

    assert response.output_parsed == Gate(code="4821", digits=[4])
    schema = {**Gate.model_json_schema(), "additionalProperties": False}
    expected = {"type": "json_schema", "json_schema": {"name": "Gate", "strict": True, "schema": schema}}
    assert stage.last_sent()["response_format"] == expected


UNSUPPORTED = [
    ("previous_response_id", {"previous_response_id": "resp_1"}),
    ("conversation", {"conversation": "conv_1"}),
    ("prompt", {"prompt": {"id": "pmpt_1"}}),
    ("store", {"store": True}),
    ("background", {"background": True}),
    ("truncation", {"truncation": "auto"}),
    ("top_logprobs", {"top_logprobs": 2}),
    ("max_tool_calls", {"max_tool_calls": 2}),
    ("messages", {"messages": [HELLO]}),
    ("include", {"include": ["message.output_text.logprobs"]}),
    ("tools[1].type", {"tools": [FUNCTION, {"type": "web_search"}]}),
    ("tools[1]", {"tools": [SEARCH, SEARCH]}),
    ("tool_choice", {"tool_choice": "banana"}),
    ("tool_choice", {"tools": [FUNCTION], "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": []}}),
    ("input[0].type", {"input": [{"type": "item_reference", "id": "msg_1"}, HELLO]}),
    ("input[0].type", {"input": [{"type": "computer_call"}]}),
    ("input[0].content[0].type", {"input": saying({"type": "input_file", "file_id": "file-1"})}),
    ("input[0].content[0].file_id", {"input": saying({"type": "input_image", "file_id": "file-1"})}),
    ("input[2].output", {"input": [HELLO, CALL, {**CALL_OUTPUT, "output": [IMAGE_PART]}]}),
]
INVALID = [
    ("model", {"model": None}),
    ("input", {"input": None}),
    ("input", {"input": []}),
    ("input", {"input": [{"type": "reasoning", "summary": []}]}),
    ("input[0].role", {"input": [{"role": "tool", "content": "x"}]}),
    ("input[0].content", {"input": [{"role": "user"}]}),
    ("input[0].content[0].text", {"input": saying({"type": "input_text"})}),
    ("input[1].call_id", {"input": [HELLO, {**CALL, "call_id": 1}]}),
    ("instructions", {"instructions": ["x"]}),
    ("temperature", {"temperature": "hot"}),
    ("metadata.ticket", {"metadata": {"ticket": 7}}),
    ("reasoning.effort", {"reasoning": {"effort": 7}}),
    ("max_output_tokens", {"max_output_tokens": 0}),
    ("max_output_tokens", {"max_output_tokens": -1}),
    ("text.format.type", {"text": {"format": {"type": "yaml"}}}),
    ("text.format.schema", {"text": {"format": {"type": "json_schema", "name": "x"}}}),
    ("tools[0].name", {"tools": [{"type": "function", "function": TOOL}]}),
    ("tool_choice", {"tool_choice": "required"}),
    ("tool_choice", {"tool_choice": {"type": "function", "name": TOOL["name"]}}),
    ("tool_choice", {"tools": [FUNCTION], "tool_choice": {"type": "function"}}),
    ("tool_choice", {"tools": [FUNCTION], "tool_choice": {"type": "file_search"}}),
    ("tools[0].vector_store_ids", {"tools": [{**SEARCH, "vector_store_ids": []}]}),
    ("tools[0].max_num_results", {"tools": [{**SEARCH, "max_num_results": 51}]}),
    ("tools[0].ranking_options.score_threshold", {"tools": [{**SEARCH, "ranking_options": {"score_threshold": 2}}]}),
    ("tools[0].filters", {"tools": [{**SEARCH, "filters": "x"}]}),
]


@pytest.mark.parametrize(
    ("code", "param", "fields"),
    [
        pytest.param(code, param, fields, id=f"{code}-{param}")
        for code, cases in [("unsupported_parameter", UNSUPPORTED), ("invalid_request", INVALID)]
        for param, fields in cases
    ],
)
def test_a_refusal_names_the_parameter_and_asks_no_model(stage, code, param, fields):
    sent_before = len(stage.upstream_requests)

    for stream in (True, False):
        status, error = post(stage, {"model": MODEL, "input": "Hello", "stream": stream, **fields})

        assert status == 400
        assert (error["code"], error["param"]) == (code, param)
        assert param in error["message"]
    assert len(stage.upstream_requests) == sent_before


def with_one_replaced(value, replacement):
    """Every copy of a JSON value in which one node is replaced."""
    if isinstance(value, dict):
        for name, child in value.items():
            yield from ({**value, name: new} for new in [replacement, *with_one_replaced(child, replacement)])
    elif isinstance(value, list):
        for at, child in enumerate(value):
            news = [replacement, *with_one_replaced(child, replacement)]
            yield from ([*value[:at], new, *value[at + 1 :]] for new in news)


@pytest.mark.parametrize(
    "wrong", [None, True, -1, 1e300, 2**64, "", "é" * 300, [], [None], {}], ids=lambda v: repr(v)[:9]
)
def test_a_wrong_value_anywhere_is_never_a_server_error(stage, wrong):
    filters = {"type": "and", "filters": [{"type": "eq", "key": "year", "value": 1}]}
    request = {
        "model": MODEL,
        "instructions": "Be brief.",
        "input": [*saying({"type": "input_text", "text": "Hello"}, IMAGE_PART), CALL, CALL_OUTPUT],
        "tools": [
            {"type": "function", "name": "open_gate", "parameters": {}},
            {**SEARCH, "max_num_results": 2, "filters": filters, "ranking_options": {"score_threshold": 0.5}},
        ],
        "tool_choice": {"type": "function", "name": "open_gate"},
        "text": {"format": {"type": "json_schema", "name": "x", "schema": {}}},
        "reasoning": {"effort": "low"},
        "include": ["file_search_call.results"],
        "max_output_tokens": 50,
        "metadata": {},
        "stream": False,
        "ragsplice": {"max_splices": 1},
    }
    assert post(stage, request)[0] == 200

    for body in with_one_replaced(request, wrong):
        status, answer = post(stage, body)
        assert status in (200, 400, 404), f"{json.dumps(body)} got {status}: {answer}"


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b"\xff", b"[" * 10_000], ids=lambda content: repr(content[:3]))
def test_a_body_that_is_no_json_object_is_refused(stage, content):
    with pytest.raises(openai.BadRequestError, match="JSON"):
        stage.client.post("/responses", content=content, cast_to=str)
