"""Each SDK reads an answer that the proxy has spliced from two upstream responses."""

import re

import pytest

from proxy import API_KEY, running_proxy
from sdks import ReportedError, complete, run_program
from upstream import (
    ANSWER,
    ASK_FOR_FAILURE,
    ASK_FOR_TEXT,
    ASK_FOR_TOOL,
    FAILURE,
    OPENING,
    PASSAGE,
    TOOL,
    TOOL_CALL,
    USAGE_OF_BOTH_LEGS,
)

PROFILES = """
[profiles.plain]

[profiles.listing]
citations = "list"
"""

every_sdk = pytest.mark.parametrize("sdk", ["python", "node", "dify"])
both_ways = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "blocking"])


@pytest.fixture(scope="module")
def base_url(tmp_path_factory, upstream_url):
    home = tmp_path_factory.mktemp("chat")
    docs, config = home / "docs", home / "ragsplice.toml"
    docs.mkdir()
    (docs / "gate.md").write_text(f"# Lighthouse gate\n\n{PASSAGE}\n")
    (docs / "canteen.md").write_text("# Canteen\n\nLunch is served from noon.\n")
    config.write_text(PROFILES)
    with running_proxy(home, upstream_url, "--docs", docs, "--config", config) as url:
        yield url


def gate_url(base_url):
    return base_url.removesuffix("/v1") + "/documents/default/gate.md?expires="


def finish_reason(sdk, stream, sent):
    """Dify's SDK discards the finish reason of a blocking answer."""
    return None if (sdk, stream) == ("dify", False) else sent


@both_ways
@every_sdk
def test_a_spliced_answer_arrives_whole_with_the_usage_of_both_legs(base_url, sdk, stream):
    completion = complete(sdk, stream, base_url, ASK_FOR_TEXT)

    [choice] = completion["choices"]
    assert (choice["message"]["role"], choice["message"]["content"]) == ("assistant", ANSWER)
    assert choice["finish_reason"] == finish_reason(sdk, stream, "stop")
    assert {name: completion["usage"][name] for name in USAGE_OF_BOTH_LEGS} == USAGE_OF_BOTH_LEGS


@both_ways
@pytest.mark.parametrize("sdk", ["python", "node"])
def test_an_annotation_links_the_marker_to_its_document(base_url, sdk, stream):
    [annotation] = complete(sdk, stream, base_url, ASK_FOR_TEXT)["choices"][0]["message"]["annotations"]

    link = annotation["url_citation"]
    assert (annotation["type"], link["title"]) == ("url_citation", "Lighthouse gate")
    assert link["url"].startswith(gate_url(base_url))
    assert ANSWER[link["start_index"] : link["end_index"]].strip() == "[1]"


@both_ways
@pytest.mark.parametrize("sdk", ["python", "node"])
def test_the_report_names_the_passage_and_the_tag_that_found_it(base_url, sdk, stream):
    report = complete(sdk, stream, base_url, ASK_FOR_TEXT)["ragsplice"]

    [cited] = report["citations"]
    assert (cited["n"], cited["document"], cited["text"], cited["used"]) == (1, "gate.md", PASSAGE, True)
    spliced = [(search["trigger"], search["query"]) for search in report["retrievals"] if search["spliced"]]
    assert spliced == [("tag", "lighthouse gate code")]


@both_ways
def test_dify_which_drops_annotations_gets_the_sources_as_text(base_url, stream):
    message = complete("dify", stream, base_url, ASK_FOR_TEXT, model="listing")["choices"][0]["message"]

    listed = f"{ANSWER}\n\n**Sources**\n\n- [1] [Lighthouse gate]({gate_url(base_url)}"
    assert re.fullmatch(re.escape(listed) + r"\d+&signature=[\w-]+\)", message["content"])


@both_ways
@every_sdk
def test_a_tool_call_after_a_splice_arrives_whole(base_url, sdk, stream):
    completion = complete(sdk, stream, base_url, ASK_FOR_TOOL, tools=[{"type": "function", "function": TOOL}])

    [choice] = completion["choices"]
    [call] = choice["message"]["tool_calls"]
    assert {"id": call["id"], "name": call["function"]["name"], "arguments": call["function"]["arguments"]} == TOOL_CALL
    assert choice["message"]["content"].strip() == OPENING
    assert choice["finish_reason"] == finish_reason(sdk, stream, "tool_calls")


@both_ways
@every_sdk
def test_an_upstream_failure_after_a_splice_is_an_error_and_not_a_short_answer(base_url, sdk, stream):
    with pytest.raises(ReportedError, match=FAILURE):
        complete(sdk, stream, base_url, ASK_FOR_FAILURE)


@both_ways
def test_difys_credential_check_accepts_the_key(base_url, stream):
    assert run_program("dify", base_url=base_url, api_key=API_KEY, stream=stream, model="plain") == "accepted"


@both_ways
def test_difys_credential_check_refuses_a_wrong_key(base_url, stream):
    with pytest.raises(ReportedError, match="401"):
        run_program("dify", base_url=base_url, api_key="wrong", stream=stream, model="plain")
