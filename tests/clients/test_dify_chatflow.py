"""The shipped chatflow, on Dify's workflow engine, puts a passage found in mid-stream in the Citations panel."""

import json
from dataclasses import dataclass, field
from threading import Event

import pytest
from dify_engine import Caller, run_chatflow, running_plugin
from graphon.engine_events import (
    GraphRunPartialSucceededEvent,
    GraphRunSucceededEvent,
    NodeRunExceptionEvent,
    NodeRunRetrieverResourceEvent,
    NodeRunStreamChunkEvent,
    NodeRunSucceededEvent,
)

from proxy import API_KEY, TIME_LIMIT_SECONDS
from upstream import ANSWER, ASK_FOR_TEXT, OPENING, PASSAGE, USAGE_OF_BOTH_LEGS

ADA = Caller("ada")


@dataclass
class Run:
    """What the upstream and Dify's chat app saw of one question."""

    requests: list[dict] = field(default_factory=list)
    events: list[object] = field(default_factory=list)
    opening_shown: Event = field(default_factory=Event)
    shown_before_second_leg: str = ""

    def on_request(self, request):
        self.requests.append(request)
        if PASSAGE in json.dumps(request):
            self.opening_shown.wait(TIME_LIMIT_SECONDS)
            self.shown_before_second_leg = self.shown

    def all(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def shown(self):
        return "".join(event.chunk for event in self.all(NodeRunStreamChunkEvent))

    @property
    def cited(self):
        return [item for event in self.all(NodeRunRetrieverResourceEvent) for item in event.retriever_resources]

    def output(self, node):
        [event] = [event for event in self.all(NodeRunSucceededEvent) if event.node_id == node]
        return event.node_run_result.outputs


@pytest.fixture(scope="module")
def ask(proxy_for_dify):
    runs = []

    def ask(question, collector=ADA):
        runs.append(run := Run())
        for event in run_chatflow(plugin, question, ADA, collector):
            run.events.append(event)
            if OPENING in run.shown:
                run.opening_shown.set()
        return run

    with proxy_for_dify(lambda request: runs[-1].on_request(request)) as url, running_plugin(url) as plugin:
        yield ask


@pytest.fixture(scope="module")
def spliced(ask):
    return ask(ASK_FOR_TEXT)


def test_the_opening_reaches_the_user_before_the_model_has_written_the_rest(spliced):
    assert spliced.shown_before_second_leg.strip() == OPENING


def test_the_user_gets_the_answer_and_none_of_the_json(spliced):
    assert PASSAGE in spliced.output("collect")["text"]
    assert spliced.shown == ANSWER
    [ending] = spliced.all(GraphRunSucceededEvent)
    assert ending.outputs["answer"] == ANSWER


def test_the_passage_found_in_mid_stream_is_a_retriever_resource(spliced):
    [cited] = spliced.cited

    assert PASSAGE not in json.dumps(spliced.requests[0])
    assert (cited["content"], cited["doc_metadata"]["trigger"]) == (PASSAGE, "tag")
    assert (cited["position"], cited["segment_position"], cited["data_source_type"]) == (1, 1, "external")
    assert 0 < cited["score"] <= 1
    # Dify groups passages by these and labels them with these, and its model of a citation takes only strings.
    for name in ["dataset_id", "dataset_name", "document_id", "document_name"]:
        assert isinstance(cited[name], str), name
        assert cited[name], name


def test_the_markers_reach_no_model_and_cost_no_tokens(spliced):
    assert len(spliced.requests) == 2
    assert "[[ragsplice" not in json.dumps(spliced.requests)
    tokens = [spliced.output(node)["usage"]["total_tokens"] for node in ["write", "collect", "cite"]]
    assert tokens == [USAGE_OF_BOTH_LEGS["total_tokens"], 0, 0]


@pytest.mark.usefixtures("spliced")
def test_a_later_run_with_no_passages_succeeds_and_cites_nothing(ask):
    run = ask("Hello!")

    assert (run.shown, run.cited) == ("pong", [])
    assert run.all(GraphRunSucceededEvent)


@pytest.mark.parametrize("collector", [Caller("bob"), Caller("ada", API_KEY)], ids=["another user", "another key"])
def test_someone_else_who_knows_the_run_id_gets_no_passages(ask, collector):
    run = ask(ASK_FOR_TEXT, collector)

    assert json.loads(run.output("collect")["text"]) == {"passages": []}
    assert (run.shown, run.cited) == (ANSWER, [])


def test_a_refusal_after_the_answer_costs_only_the_citations(ask):
    run = ask(ASK_FOR_TEXT, Caller("ada", "a-withdrawn-key"))

    assert (run.shown, run.cited) == (ANSWER, [])
    refused = [event.node_id for event in run.all(NodeRunExceptionEvent) if "401" in event.error]
    assert refused == ["collect", "cite"]
    assert run.all(GraphRunPartialSucceededEvent)
