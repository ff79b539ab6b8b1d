"""Vercel's AI SDK, whose default OpenAI provider calls the Responses API."""

import pytest
from responses_sdks import of_type, staged
from responses_upstream import AFTER_THE_TOOL, ASK_FOR_TOO_MUCH, CUT_ANSWER, TOOL_OUTPUT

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
    TOOL,
    TOOL_CALL,
)

both_ways = pytest.mark.parametrize("stream", [True, False], ids=["streamText", "generateText"])


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("vercel")) as stage:
        yield stage


@both_ways
def test_a_spliced_answer_comes_with_its_searches_and_source(stage, stream):
    [step] = stage.vercel(stream, ASK_FOR_TEXT)

    assert (step["text"], step["finishReason"], step["usage"]["totalTokens"]) == (ANSWER, "stop", 146)
    queries = [result["output"]["queries"] for result in of_type(step["content"], "tool-result")]
    assert queries == [[ASK_FOR_TEXT], ["lighthouse gate code"]]
    [source] = of_type(step["content"], "source")
    assert (source["filename"], source["providerMetadata"]["openai"]["type"]) == ("gate.md", "file_citation")


@both_ways
def test_a_declared_search_tool_gets_valid_calls_and_their_passages(stage, stream):
    [step] = stage.vercel(stream, ASK_FOR_TEXT, stores=["default"], options={"include": ["file_search_call.results"]})

    calls = of_type(step["content"], "tool-call")
    assert [(call["toolName"], call.get("invalid")) for call in calls] == [("file_search", None)] * 2
    results = [result["output"]["results"] for result in of_type(step["content"], "tool-result")]
    assert [[passage["text"] for passage in passages] for passages in results] == [[], [PASSAGE]]


@both_ways
def test_a_tool_call_after_a_splice_arrives_whole(stage, stream):
    [step] = stage.vercel(stream, ASK_FOR_TOOL, tool=TOOL)

    [call] = [call for call in of_type(step["content"], "tool-call") if not call.get("providerExecuted")]
    assert (call["toolCallId"], call["toolName"], call["input"]) == (TOOL_CALL["id"], TOOL["name"], {"code": "4821"})
    assert (step["text"].strip(), step["finishReason"]) == (OPENING, "tool-calls")


@both_ways
@pytest.mark.parametrize(
    ("options", "preamble"),
    # By default the SDK sends only the id of the text before the call, which the proxy has not kept.
    [({"store": False}, OPENING), ({}, None)],
    ids=["store-false", "default"],
)
def test_a_tool_loop_takes_two_steps(stage, stream, options, preamble):
    steps = stage.vercel(stream, ASK_FOR_TOOL, tool=TOOL, tool_output=TOOL_OUTPUT, options=options)

    assert [(step["text"], step["finishReason"]) for step in steps] == [
        (OPENING, "tool-calls"),
        (AFTER_THE_TOOL, "stop"),
    ]
    *_, assistant, output = stage.last_sent()["messages"]
    assert (assistant["content"], [call["id"] for call in assistant["tool_calls"]]) == (preamble, [TOOL_CALL["id"]])
    assert output == {"role": "tool", "tool_call_id": TOOL_CALL["id"], "content": TOOL_OUTPUT}


def test_a_second_turn_has_the_first_answer_with_store_false(stage):
    stage.vercel(True, ASK_FOR_THOUGHT, follow_up="Thanks!", options={"store": False})

    *_, answer, thanks = stage.last_sent()["messages"]
    assert answer == {"role": "assistant", "content": ANSWER.replace(" [1]", "")}
    assert thanks["content"].endswith("Thanks!")


def test_a_second_turn_that_only_refers_to_the_first_answer_is_told_what_to_set(stage):
    with pytest.raises(ReportedError, match="store: false"):
        stage.vercel(True, ASK_FOR_TEXT, follow_up="Thanks!")


@both_ways
def test_reasoning_is_kept_apart_from_the_text(stage, stream):
    [step] = stage.vercel(stream, ASK_FOR_THOUGHT)

    assert ([part["text"] for part in of_type(step["content"], "reasoning")], step["text"]) == ([THOUGHT], ANSWER)


@both_ways
def test_an_answer_that_reaches_max_output_tokens_finishes_with_length(stage, stream):
    [step] = stage.vercel(stream, ASK_FOR_TOO_MUCH, max_output_tokens=16)

    assert (step["text"], step["finishReason"]) == (CUT_ANSWER, "length")


@both_ways
def test_an_upstream_failure_after_a_splice_is_an_error(stage, stream):
    with pytest.raises(ReportedError, match=FAILURE):
        stage.vercel(stream, ASK_FOR_FAILURE)
