"""OpenAI's Python and Node SDKs read a spliced answer and tool calls from the Responses API."""

import json

import pytest
from responses_sdks import FUNCTION, MODEL, of_type, staged
from responses_upstream import (
    AFTER_THE_TOOL,
    ASK_FOR_BARE_CALL,
    ASK_FOR_REFUSAL,
    ASK_FOR_TOO_MUCH,
    ASK_FOR_TWO_CALLS,
    ASK_WHILE_BUSY,
    BUSY,
    CUT_ANSWER,
    REFUSAL,
    TOOL_OUTPUT,
)

from sdks import ReportedError
from upstream import (
    ANSWER,
    ASK_FOR_FAILURE,
    ASK_FOR_TEXT,
    ASK_FOR_THOUGHT,
    ASK_FOR_TOOL,
    FAILURE,
    OPENING,
    PASSAGE,
    THOUGHT,
    TOOL_CALL,
)

every_sdk = pytest.mark.parametrize("sdk", ["python", "node"])
both_ways = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "blocking"])


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("responses")) as stage:
        yield stage


def raw_events(stage, question, **fields):
    """As they were sent, without an SDK's additions."""
    create = stage.client.responses.with_streaming_response.create
    with create(model=MODEL, input=question, stream=True, **fields) as response:
        lines = [line.split(": ", 1) for line in response.iter_lines() if line and not line.startswith(":")]
    events = [json.loads(data) for field, data in lines if field == "data"]
    assert [name for field, name in lines if field == "event"] == [event["type"] for event in events]
    return events


@both_ways
@every_sdk
def test_a_spliced_answer_is_one_message_with_its_searches_and_citation(stage, sdk, stream):
    response = stage.respond(sdk, stream, ASK_FOR_TEXT)

    assert (response["status"], response["output_text"]) == ("completed", ANSWER)
    searches = [(item["queries"], item["status"]) for item in of_type(response["output"], "file_search_call")]
    assert searches == [([ASK_FOR_TEXT], "completed"), (["lighthouse gate code"], "completed")]
    [message] = of_type(response["output"], "message")
    [cited] = message["content"][0]["annotations"]
    after_the_marker = ANSWER.index("[1]") + 3
    assert cited == {"type": "file_citation", "file_id": "gate.md", "filename": "gate.md", "index": after_the_marker}
    assert [response["usage"][f"{kind}_tokens"] for kind in ("input", "output", "total")] == [130, 16, 146]
    assert [(passage["text"], passage["used"]) for passage in response["ragsplice"]["citations"]] == [(PASSAGE, True)]


def test_the_python_helper_gives_growing_snapshots_and_a_final_response(stage):
    with stage.client.responses.stream(model=MODEL, input=ASK_FOR_TEXT) as events:
        snapshots = [event.snapshot for event in events if event.type == "response.output_text.delta"]
        final = events.get_final_response()

    assert len(snapshots) > 1
    assert all(ANSWER.startswith(snapshot) for snapshot in snapshots)
    assert snapshots[-1] == final.output_text == ANSWER


@both_ways
@every_sdk
def test_a_tool_call_after_a_splice_arrives_whole(stage, sdk, stream):
    response = stage.respond(sdk, stream, ASK_FOR_TOOL, tools=[FUNCTION])

    [call] = of_type(response["output"], "function_call")
    assert {"id": call["call_id"], "name": call["name"], "arguments": call["arguments"]} == TOOL_CALL
    assert (response["status"], call["status"], response["output_text"].strip()) == ("completed", "completed", OPENING)


@both_ways
@every_sdk
def test_a_tool_loop_sends_the_output_back_as_it_came(stage, sdk, stream):
    response = stage.respond(sdk, stream, ASK_FOR_TOOL, tool_output=TOOL_OUTPUT, tools=[FUNCTION])

    assert response["output_text"] == AFTER_THE_TOOL
    function = {"name": TOOL_CALL["name"], "arguments": TOOL_CALL["arguments"]}
    call = {"id": TOOL_CALL["id"], "type": "function", "function": function}
    question, *rest = stage.last_sent()["messages"]
    # The result of the up-front search follows the question.
    assert (question["role"], question["content"].split("\n\n")[0]) == ("user", ASK_FOR_TOOL)
    assert rest == [
        {"role": "assistant", "content": OPENING, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": TOOL_CALL["id"], "content": TOOL_OUTPUT},
    ]


@every_sdk
def test_interleaved_calls_stay_apart_and_go_back_in_one_message(stage, sdk):
    stage.respond(sdk, True, ASK_FOR_TWO_CALLS, tool_output=TOOL_OUTPUT, tools=[FUNCTION])

    *_, assistant, first, second = stage.last_sent()["messages"]
    calls = [(call["id"], call["function"]["arguments"]) for call in assistant["tool_calls"]]
    assert calls == [("call_1", '{"code":"1"}'), ("call_2", '{"code":"2"}')]
    assert (first["tool_call_id"], second["tool_call_id"]) == ("call_1", "call_2")


def test_the_calls_of_an_upstream_that_was_not_asked_to_stream_stay_apart(stage):
    response = stage.create(ASK_FOR_TWO_CALLS, tools=[FUNCTION], tool_choice="required")

    assert not stage.last_sent().get("stream")
    calls = [(item.call_id, item.arguments) for item in response.output if item.type == "function_call"]
    assert calls == [("call_1", '{"code":"1"}'), ("call_2", '{"code":"2"}')]


def test_a_call_with_no_id_and_no_arguments_gets_both(stage):
    nothing = {"type": "object", "properties": {}, "additionalProperties": False}
    ring = {"type": "function", "name": "ring", "parameters": nothing, "strict": True}

    [call] = of_type(stage.respond("python", True, ASK_FOR_BARE_CALL, tools=[ring])["output"], "function_call")

    assert call["call_id"]
    assert call["parsed_arguments"] == {}


@pytest.mark.parametrize("question", [ASK_FOR_THOUGHT, ASK_FOR_TOOL, ASK_FOR_REFUSAL, ASK_FOR_TOO_MUCH])
def test_a_blocking_response_equals_the_streams_last(stage, question):
    def comparable(response):
        report = response.pop("ragsplice")
        text = json.dumps({**response, "created_at": 0, "citations": report["citations"]})
        return json.loads(text.replace(report["turn_id"], ""))

    fields = {"tools": [FUNCTION], "include": ["file_search_call.results"]}
    blocking = stage.create(question, **fields).to_dict()

    assert comparable(blocking) == comparable(raw_events(stage, question, **fields)[-1]["response"])


@pytest.mark.parametrize("question", [ASK_FOR_THOUGHT, ASK_FOR_TOOL, ASK_FOR_REFUSAL, ASK_FOR_TWO_CALLS])
def test_events_are_numbered_and_each_item_is_added_filled_and_done(stage, question):
    events = raw_events(stage, question, tools=[FUNCTION])

    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    lifecycle = [event["type"] for event in events if "output_index" not in event]
    assert lifecycle == ["response.created", "response.in_progress", "response.completed"]
    for index, item in enumerate(events[-1]["response"]["output"]):
        added, *filling, done = [event for event in events if event.get("output_index") == index]
        assert (added["type"], added["item"]["id"]) == ("response.output_item.added", item["id"])
        assert {event["item_id"] for event in filling} == {item["id"]}
        assert (done["type"], done["item"]) == ("response.output_item.done", item)


def test_reasoning_streams_as_a_summary_that_ends_before_the_text_begins(stage):
    events = stage.events(ASK_FOR_THOUGHT)

    kinds = [event.type for event in events]
    assert "".join(event.delta for event in events if event.type == "response.reasoning_summary_text.delta") == THOUGHT
    assert kinds.index("response.reasoning_summary_part.done") < kinds.index("response.output_text.delta")


@both_ways
@every_sdk
def test_reasoning_is_an_item_of_its_own(stage, sdk, stream):
    response = stage.respond(sdk, stream, ASK_FOR_THOUGHT)

    [reasoning] = of_type(response["output"], "reasoning")
    assert (reasoning["summary"], response["output_text"]) == ([{"type": "summary_text", "text": THOUGHT}], ANSWER)


@every_sdk
def test_a_refusal_is_a_part_of_its_own_kind(stage, sdk):
    [message] = of_type(stage.respond(sdk, True, ASK_FOR_REFUSAL)["output"], "message")

    assert [(part["type"], part["refusal"]) for part in message["content"]] == [("refusal", REFUSAL)]


@both_ways
@every_sdk
def test_an_answer_that_reaches_max_output_tokens_is_incomplete(stage, sdk, stream):
    response = stage.respond(sdk, stream, ASK_FOR_TOO_MUCH, max_output_tokens=16)

    assert stage.last_sent()["max_tokens"] == 16
    assert (response["status"], response["incomplete_details"]) == ("incomplete", {"reason": "max_output_tokens"})
    [message] = of_type(response["output"], "message")
    assert (message["status"], message["content"][0]["text"]) == ("incomplete", CUT_ANSWER)


@both_ways
@every_sdk
@pytest.mark.parametrize(("question", "cause"), [(ASK_FOR_FAILURE, FAILURE), (ASK_WHILE_BUSY, f"429.*{BUSY}")])
def test_an_upstream_failure_is_an_error_and_not_a_short_answer(stage, sdk, stream, question, cause):
    with pytest.raises(ReportedError, match=cause):
        stage.respond(sdk, stream, question)


def test_a_failed_stream_ends_with_an_error_and_the_text_so_far(stage):
    *_, error, failed = raw_events(stage, ASK_FOR_FAILURE)

    assert (error["type"], error["message"], failed["type"]) == ("error", FAILURE, "response.failed")
    assert failed["response"]["status"] == "failed"
    assert failed["response"]["error"] == {"code": "server_error", "message": FAILURE}
    [message] = of_type(failed["response"]["output"], "message")
    assert (message["status"], message["content"][0]["text"]) == ("incomplete", f"{OPENING} The code is")
