"""Records what a release's binary answers, for test_releases.py to require of every later one.

To add a release, copy its settings files to releases/NAME/ under their paths in the repository, add one that sets
every setting, add requests below for what is new, and run:

    RAGSPLICE_BIN=path/to/its/ragsplice tests/clients/.venv/bin/python tests/clients/record_release.py NAME

A recording holds its own requests, so a change here leaves earlier releases as they are. Never record one again with a
later binary.
"""

import argparse
import json
import tomllib
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from replay import RELEASES, Json, Request, proxy_with, type_of, usage

from proxy import DIFY_KEY
from upstream import ASK_FOR_FAILURE, ASK_FOR_JSON, ASK_FOR_TEXT, ASK_FOR_THOUGHT, ASK_FOR_TOOL, TOOL, running_upstream

# The fields whose values programs act on. Of the others, such as ids, times, scores and messages, the type is recorded.
INTERFACE = {
    *("object", "type", "event", "data", "status", "role", "finish_reason", "model", "content-type", "location"),
    *("code", "param", "error_code", "www-authenticate", "deleted", "has_more", "purpose", "filename", "name"),
    *("content", "text", "delta", "arguments", "reasoning_content", "index", "output_index", "content_index"),
    *("n", "knowledge", "document", "title", "headings", "used", "trigger", "query", "queries", "spliced", "legs"),
    *("degraded", "prompt_tokens", "completion_tokens", "input_tokens", "output_tokens", "total_tokens"),
    *("year", "completed", "failed", "total", "document_id", "document_name", "vector_store_id"),
}
# Has the passage's words, so that the search before the answer finds it.
ASK_UP_FRONT = f"{ASK_FOR_TEXT} With the lighthouse gate code?"
STORE = "/v1/vector_stores/boats"


def chat(name: str, question: str, model: str = "llama3.2", **fields: Json) -> Request:
    body = {"model": model, "messages": [{"role": "user", "content": question}], **fields}
    return Request(name, "POST /v1/chat/completions", body)


def responses(name: str, question: str, **fields: Json) -> Request:
    return Request(name, "POST /v1/responses", {"model": "llama3.2", "input": question, **fields})


def upload(name: str, text: str) -> Request:
    parts = [('name="purpose"', "assistants"), (f'name="file"; filename="{name}.md"', text)]
    body = "".join(f"--cut\r\nContent-Disposition: form-data; {head}\r\n\r\n{value}\r\n" for head, value in parts)
    return Request(name, "POST /v1/files", f"{body}--cut--\r\n", "multipart/form-data; boundary=cut")


def dify(name: str, **fields: Json) -> Request:
    setting = {"top_k": 2, "score_threshold": 0.1}
    body = {"knowledge_id": "default", "query": "lighthouse gate", "retrieval_setting": setting, **fields}
    return Request(name, "POST /dify/retrieval", body)


def requests_without_settings() -> list[Request]:
    options = {"enabled": True, "knowledge": ["default"], "upfront": "never", "triggers": ["tag"], "max_splices": 1}
    file_search = {"tools": [{"type": "file_search", "vector_store_ids": ["default"]}]}
    file_search["include"] = ["file_search_call.results"]
    turn = [{"role": "system", "content": "[[ragsplice:turn t1]]"}, {"role": "user", "content": ASK_FOR_TEXT}]
    of_2024 = {"conditions": [{"name": "year", "comparison_operator": "=", "value": 2024}]}
    since_2025 = {"type": "gte", "key": "year", "value": 2025}
    progress = ["status", "usage_bytes", "file_counts"]
    return [
        Request("health", "GET /healthz", key=None),
        Request("readiness", "GET /readyz", key=None),
        chat("chat", ASK_FOR_TEXT),
        Request("turns", "GET /ragsplice/turns"),
        chat("chat streamed", ASK_FOR_TEXT, stream=True),
        chat("chat with usage", ASK_FOR_THOUGHT, stream=True, stream_options={"include_usage": True}),
        chat("chat with options", ASK_FOR_TEXT, ragsplice={**options, "citations": "none"}),
        chat("chat with progress", ASK_FOR_TEXT, stream=True, ragsplice={"progress": True}),
        chat("chat without retrieval", ASK_FOR_JSON, ragsplice={"enabled": False}),
        chat("chat as JSON", ASK_FOR_JSON, response_format={"type": "json_object"}),
        chat("chat with a tool", ASK_FOR_TOOL, tools=[{"type": "function", "function": TOOL}]),
        chat("chat with a tool, streamed", ASK_FOR_TOOL, tools=[{"type": "function", "function": TOOL}], stream=True),
        chat("Dify's credential check", "ping", max_tokens=5),
        chat("Dify's turn marker", "", messages=turn),
        replace(chat("Dify's citations marker", "[[ragsplice:citations t1]]"), unsteady=["content"]),
        chat("Dify's idle marker", "[[ragsplice:noop]]"),
        responses("response", ASK_FOR_TEXT, **file_search),
        responses("response streamed", ASK_FOR_TEXT, stream=True, **file_search),
        responses("response with a tool", ASK_FOR_TOOL, tools=[{"type": "function", **TOOL}], ragsplice=options),
        Request("embeddings", "POST /v1/embeddings", {"model": "embedder", "input": ["gate"]}),
        Request("any model", "GET /v1/models/llama3.2"),
        Request("document", "GET /documents/default/gate.md"),
        Request("documents", "GET /ragsplice/knowledge/default"),
        Request("playground", "GET /ui"),
        Request("playground's page", "GET /ui/", unsteady=["text"]),
        dify("Dify retrieval"),
        dify("Dify retrieval by metadata", metadata_condition=of_2024),
        Request("Dify's endpoint check", "POST /dify//retrieval", ""),
        upload("ferry", "# Ferry\n\nThe ferry leaves at noon."),
        upload("tug", "# Tug\n\nThe tug is red."),
        Request("files", "GET /v1/files?limit=1&order=asc"),
        Request("file", "GET /v1/files/$ferry"),
        Request("file's content", "GET /v1/files/$ferry/content"),
        Request("new store", "POST /v1/vector_stores", {"name": "boats"}),
        Request("changed store", f"POST {STORE}", {"metadata": {"year": "2026"}, "description": "Boats"}),
        Request("attach", f"POST {STORE}/files", {"file_id": "$ferry"}, unsteady=progress),
        Request("attached file", f"GET {STORE}/files/$ferry", polls=True),
        Request("attributes", f"POST {STORE}/files/$ferry", {"attributes": {"year": 2026}}),
        Request("attached file again", f"GET {STORE}/files/$ferry", polls=True),
        Request("passages", f"GET {STORE}/files/$ferry/content"),
        Request("batch", f"POST {STORE}/file_batches", {"file_ids": ["$tug"]}, unsteady=progress),
        Request("finished batch", f"GET {STORE}/file_batches/$batch", polls=True),
        Request("batch's files", f"GET {STORE}/file_batches/$batch/files"),
        Request("cancel", f"POST {STORE}/file_batches/$batch/cancel"),
        Request("attached files", f"GET {STORE}/files?order=asc"),
        Request("store", f"GET {STORE}"),
        Request("stores", "GET /v1/vector_stores"),
        Request("search", f"POST {STORE}/search", {"query": "ferry", "filters": since_2025, "max_num_results": 3}),
        Request("status", "GET /ragsplice/status", unsteady=["used"]),
        Request("detach", f"DELETE {STORE}/files/$ferry"),
        Request("delete file", "DELETE /v1/files/$ferry"),
        Request("delete store", f"DELETE {STORE}"),
        Request("no key", "GET /v1/models", key=None),
        Request("wrong key", "GET /v1/models", key="wrong"),
        Request("unknown route", "GET /v1/nothing"),
        Request("wrong method", "GET /v1/chat/completions"),
        Request("not JSON", "POST /v1/chat/completions", "{"),
        Request("no messages", "POST /v1/chat/completions", {"model": "llama3.2"}),
        chat("bad option", ASK_FOR_TEXT, ragsplice={"max_splices": 33}),
        responses("stored response", ASK_FOR_TEXT, previous_response_id="resp_1"),
        Request("unknown file", "GET /v1/files/$ferry"),
        Request("unknown store", f"GET {STORE}"),
        Request("unknown document", "GET /documents/default/nothing.md"),
        Request("watched store", "DELETE /v1/vector_stores/default"),
        dify("Dify's unknown knowledge", knowledge_id="nothing"),
        dify("Dify's bad setting", retrieval_setting={"top_k": 0}),
        Request("Dify without a key", "POST /dify/retrieval", {}, key=None),
        Request("Dify with a wrong key", "POST /dify/retrieval", {}, key="wrong"),
        chat("upstream fails", ASK_FOR_FAILURE),
        chat("upstream fails in a stream", ASK_FOR_FAILURE, stream=True),
        responses("upstream fails in a response", ASK_FOR_FAILURE, stream=True),
        Request("metrics", "GET /metrics"),
    ]


def requests_with(settings: dict) -> list[Request]:
    """Lists the profiles and asks each, and meets the limits that the file sets."""
    found = [Request("models", "GET /v1/models")]
    for profile in settings.get("profiles", ["llama3.2"]):
        found += [chat(f"{profile}, up front", ASK_UP_FRONT, profile), chat(f"{profile}, tag", ASK_FOR_TEXT, profile)]
    if "profiles" in settings:
        found += [Request("model", f"GET /v1/models/{profile}"), chat("unknown model", "ping", "nothing")]
        found += [chat("knowledge outside the profile", "ping", profile, ragsplice={"knowledge": ["nothing"]})]
    if "keys" in settings:
        search = "POST /v1/vector_stores/default/search"
        found += [Request(f"narrow key, {n}", search, {"query": "gate"}, key=DIFY_KEY) for n in ("first", "second")]
        found += [Request("narrow key writes", "DELETE /v1/files/file-1", key=DIFY_KEY)]
    if limit := settings.get("limits", {}).get("request_bytes"):
        found += [chat("too large", "x" * limit, profile)]
    # When the triggers of doubt search in vain is a matter of tuning. The citations show the searches that counted.
    # Which of the services that are down a turn reports depends on when each was last tried.
    unsteady = ["retrievals", "degraded"] if "redis" in settings else ["retrievals"]
    return [replace(request, unsteady=unsteady) for request in found]


def masked(value: Json, unsteady: list[str], key: str = "") -> Json:
    if isinstance(value, dict) and key not in unsteady:
        fields = {name: masked(item, unsteady, name) for name, item in value.items()}
        # A model's id is the name that clients ask for.
        return fields | {"id": value["id"]} if value.get("object") == "model" else fields
    if isinstance(value, list) and key not in unsteady:
        return [masked(item, unsteady, key) for item in value]
    return value if value is None or (key in INTERFACE and key not in unsteady) else type_of(value)


def record(release: str, upstream: str) -> None:
    folder = RELEASES / release
    runs = {"": requests_without_settings()}
    for file in sorted(folder.rglob("*.toml")):
        runs[file.relative_to(folder).as_posix()] = requests_with(tomllib.loads(file.read_text()))
    defaults = asdict(Request("", ""))
    lines = []
    for settings, requests in runs.items():
        with TemporaryDirectory() as home, proxy_with(Path(home), upstream, release, settings) as caller:
            for request in requests:
                reply = caller.send(request)
                reply = {**masked(reply, request.unsteady), "status": reply["status"]}
                sent = {name: value for name, value in asdict(request).items() if value != defaults[name]}
                lines.append({"settings": settings, "request": sent, "reply": reply})
    commands = [{"command": command, "usage": terms} for command, terms in usage().items()]
    for name, rows in [("requests.jsonl", lines), ("commands.jsonl", commands)]:
        (folder / name).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("release", metavar="NAME", help="the release's folder under releases/")
    release = parser.parse_args().release
    with running_upstream() as upstream:
        record(release, upstream)
