"""The Python SDK searches a vector store."""

import json
import subprocess

import openai
import pytest

from proxy import BINARY, ENVIRONMENT, running_proxy, strict_client, wait_until
from stores import add, found

STORE = "timetables"
FILES = {
    "north.txt": ("The ferry to Northport leaves at dawn.", {"line": "north", "year": 2024, "night": False}),
    "south.txt": ("The ferry to Southport leaves at noon.", {"line": "south", "year": 2025, "night": False}),
    "west.txt": ("The ferry to Westport leaves at dusk.", {"line": "west", "year": 2026, "night": True}),
}


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watched")
    (folder / "moorings.md").write_text("Moorings are rented by the month.\n")
    return folder


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("search")


@pytest.fixture(scope="module")
def client(home, upstream_url, watched):
    with running_proxy(home, upstream_url, "--docs", watched) as url, strict_client(url) as client:
        client.vector_stores.create(name=STORE)
        for name, (text, attributes) in FILES.items():
            add(client, STORE, name, text, attributes=attributes)
        yield client


def compare(key, operator, value):
    return {"type": operator, "key": key, "value": value}


def join(operator, *filters):
    return {"type": operator, "filters": list(filters)}


def test_the_best_result_comes_first_with_its_text_file_and_attributes(client):
    results = client.vector_stores.search(STORE, query="ferry to Southport").data

    best = results[0]
    assert ([part.text for part in best.content], best.attributes) == ([FILES["south.txt"][0]], FILES["south.txt"][1])
    assert best.filename == client.files.retrieve(best.file_id).filename == "south.txt"
    assert 1 >= best.score > results[1].score >= results[2].score > 0


def test_results_are_ranked_as_the_search_command_ranks_them(client, home):
    store, query = client.vector_stores.create(name="ranking").id, "anchor chain depth"
    # The log has more of the query's words, and the guide has the better BM25 score.
    add(client, store, "log.txt", "Anchor, chain, depth. " + "The wind was light all day. " * 12)
    add(client, store, "guide.txt", "Anchor chain: check the anchor chain.")
    add(client, store, "chart.txt", "Depth in metres.")

    command = [BINARY, "search", query, "--knowledge", store, "--data-dir", home / "data", "--json"]
    ranked = [passage["document"] for passage in json.loads(subprocess.check_output(command, env=ENVIRONMENT))]
    assert len(ranked) == 3
    assert found(client, store, query) == ranked


@pytest.mark.parametrize("limit", [1, 2, 50])
def test_max_num_results_keeps_the_best(client, limit):
    names = found(client, STORE, "ferry to Westport", max_num_results=limit)

    assert (names[0], len(names)) == ("west.txt", min(limit, len(FILES)))


def test_weak_results_are_dropped_only_by_the_callers_threshold(client):
    query = "ferry Westport dusk"
    best, *weak = client.vector_stores.search(STORE, query=query).data
    assert len(weak) == 2

    between = (best.score + weak[0].score) / 2
    assert found(client, STORE, query, ranking_options={"score_threshold": between}) == ["west.txt"]


FILTERS = {
    "eq": (compare("line", "eq", "south"), "south"),
    "eq-boolean": (compare("night", "eq", True), "west"),
    "eq-float-and-integer": (compare("year", "eq", 2025.0), "south"),
    "eq-unknown-key": (compare("colour", "eq", "red"), ""),
    "ne": (compare("line", "ne", "south"), "north west"),
    "gt": (compare("year", "gt", 2025), "west"),
    "gte": (compare("year", "gte", 2025), "south west"),
    "lt": (compare("year", "lt", 2025), "north"),
    "lte": (compare("year", "lte", 2025), "north south"),
    "in": (compare("line", "in", ["north", "west", "east"]), "north west"),
    "nin": (compare("year", "nin", [2024, 2026]), "south"),
    "and": (join("and", compare("year", "gt", 2024), compare("night", "eq", False)), "south"),
    "or": (join("or", compare("year", "lt", 2025), compare("night", "eq", True)), "north west"),
    "nested": (
        join("and", compare("night", "eq", False), join("or", compare("year", "gt", 2024), compare("line", "eq", "x"))),
        "south",
    ),
}


@pytest.mark.parametrize(("filters", "lines"), FILTERS.values(), ids=FILTERS)
def test_a_filter_keeps_exactly_the_files_whose_attributes_match(client, filters, lines):
    assert sorted(found(client, STORE, "ferry", filters=filters)) == [f"{line}.txt" for line in lines.split()]


def test_a_filter_applies_before_the_limit(client):
    filters = compare("line", "eq", "north")

    assert found(client, STORE, "ferry to Westport", filters=filters, max_num_results=1) == ["north.txt"]


@pytest.mark.parametrize(
    ("field", "value"),
    [("max_num_results", 0), ("max_num_results", 51), ("filters", compare("year", "about", 2025))],
    ids=["no-results", "too-many-results", "unknown-operator"],
)
def test_a_bad_option_is_refused_by_name(client, field, value):
    with pytest.raises(openai.BadRequestError, match=field):
        found(client, STORE, "ferry", **{field: value})


def test_a_watched_folder_is_searched_along_with_uploads_in_its_own_store_only(client):
    add(client, "default", "fees.txt", "Moorings cost forty a month.")

    assert sorted(found(client, "default", "moorings")) == ["fees.txt", "moorings.md"]
    assert found(client, STORE, "moorings") == []


def test_a_file_saved_into_the_watched_folder_is_found(client, watched):
    assert found(client, "default", "crane") == []

    (watched / "crane.md").write_text("The crane lifts nine tonnes.\n")

    wait_until(lambda: found(client, "default", "crane") == ["crane.md"], "the new file is found")
