"""Dify's plugin SDK on a proxy with the settings that are shipped for Dify, and with Dify's scoped key."""

import json
from urllib.request import Request, urlopen

import openai
import pytest

from proxy import API_KEY, DIFY_KEY, TIME_LIMIT_SECONDS, strict_client
from sdks import run_program
from upstream import (
    ANSWER,
    ASK_FOR_JSON,
    ASK_FOR_THOUGHT,
    ASK_FOR_TOOL,
    JSON_ANSWER,
    PASSAGE,
    THOUGHT,
    TOOL,
    TOOL_CALL,
    embedding,
)

both_ways = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "blocking"])


@pytest.fixture(scope="module")
def site(proxy_for_dify):
    requests = []
    with proxy_for_dify(requests.append) as url:
        yield url, requests


@pytest.fixture
def base_url(site):
    return site[0]


@pytest.fixture
def upstream_requests(site):
    site[1].clear()
    return site[1]


def call(base_url, stream, **job):
    return run_program("dify", base_url=base_url, api_key=DIFY_KEY, stream=stream, **job)


def answer(base_url, stream, question, model="ragsplice", **fields):
    request = {"model": model, "messages": [{"role": "user", "content": question}], **fields}
    return call(base_url, stream, request=request)["choices"][0]["message"]


def fetch(base_url, path, key, body=None):
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    request = Request(base_url.removesuffix("/v1") + path, body and json.dumps(body).encode(), headers)
    with urlopen(request, timeout=TIME_LIMIT_SECONDS) as response:
        return response.read().decode()


def search_metrics(base_url):
    lines = fetch(base_url, "/metrics", API_KEY).splitlines()
    return sorted(line for line in lines if line.startswith(("ragsplice_search_", "ragsplice_triggers_")))


@both_ways
def test_a_credential_check_passes_with_no_search(base_url, upstream_requests, stream):
    before = search_metrics(base_url)

    assert call(base_url, stream, model="ragsplice") == "accepted"

    assert [request["messages"] for request in upstream_requests] == [[{"role": "user", "content": "ping"}]]
    assert search_metrics(base_url) == before


def test_a_tool_is_offered_on_both_legs_and_called_with_what_was_found(base_url, upstream_requests):
    [made] = answer(base_url, True, ASK_FOR_TOOL, tools=[{"function": TOOL}])["tool_calls"]

    assert {"id": made["id"], **made["function"]} == TOOL_CALL
    assert [request["tools"] for request in upstream_requests] == 2 * [[{"type": "function", "function": TOOL}]]


def test_thinking_is_one_block_before_the_spliced_answer(base_url):
    assert answer(base_url, True, ASK_FOR_THOUGHT)["content"] == f"<think>\n{THOUGHT}\n</think>{ANSWER}"


@both_ways
def test_json_mode_gets_passages_up_front_and_its_text_is_left_alone(base_url, upstream_requests, stream):
    message = answer(base_url, stream, ASK_FOR_JSON, parameters={"response_format": "json_object"})

    assert message["content"] == JSON_ANSWER
    assert [request["response_format"] for request in upstream_requests] == [{"type": "json_object"}]


def test_the_plain_profile_neither_searches_nor_changes_the_prompt(base_url, upstream_requests):
    before = search_metrics(base_url)

    assert answer(base_url, False, ASK_FOR_JSON, model="ragsplice-plain")["content"] == "{}"

    [request] = upstream_requests
    assert (request["model"], request["messages"]) == ("llama3.2", [{"role": "user", "content": ASK_FOR_JSON}])
    assert search_metrics(base_url) == before
    assert answer(base_url, False, ASK_FOR_JSON)["content"] == JSON_ANSWER
    assert search_metrics(base_url) != before


def test_embeddings_are_relayed(base_url, upstream_requests):
    texts = ["ferry", "lighthouse 灯塔"]

    result = call(base_url, False, model="ragsplice-embedding", texts=texts)

    assert result["embeddings"] == [embedding(text) for text in texts]
    assert result["usage"]["total_tokens"] == len(texts)
    assert {request["model"] for request in upstream_requests} == {"nomic-embed-text"}


def test_difys_key_opens_the_documents_as_external_knowledge(base_url):
    def records(knowledge, query):
        setting = {"top_k": 1, "score_threshold": 0.0}
        body = {"knowledge_id": knowledge, "query": query, "retrieval_setting": setting, "metadata_condition": None}
        return json.loads(fetch(base_url, "/dify/retrieval", DIFY_KEY, body))["records"]

    assert records("", "") == []
    assert [record["content"] for record in records("default", "lighthouse gate code")] == [PASSAGE]


def test_difys_key_cannot_add_a_document(base_url):
    with strict_client(base_url, DIFY_KEY) as client, pytest.raises(openai.PermissionDeniedError):
        client.files.create(file=("note.md", b"# Note"), purpose="assistants")
