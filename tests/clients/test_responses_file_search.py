"""A `file_search` tool chooses and narrows what a response searches."""

import openai
import pytest
from responses_sdks import of_type, staged

from stores import add
from upstream import ANSWER, ASK_FOR_TEXT, OPENING, PASSAGE

UNKNOWING = f"{OPENING} I do not know."
RESULTS = ["file_search_call.results"]
TOPIC = "ferry timetable"


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("file_search")) as stage:
        stage.client.vector_stores.create(name="ferries")
        for name in ("north", "south", "west"):
            add(stage.client, "ferries", f"{name}.md", f"The ferry timetable for the {name} pier changes in May.")
        yield stage


@pytest.fixture(scope="module")
def upload(stage):
    store = stage.client.vector_stores.create(name="harbour").id
    return add(stage.client, store, "keys.md", f"# Keys\n\n{PASSAGE}\n", attributes={"year": 2024})


def search(*stores, **options):
    return [{"type": "file_search", "vector_store_ids": list(stores), **options}]


def results_of(response):
    return [call["results"] for call in of_type(response.to_dict()["output"], "file_search_call")]


def test_an_upload_is_cited_by_its_file_id(stage, upload):
    response = stage.create(ASK_FOR_TEXT, tools=search("harbour"))

    [message] = of_type(response.to_dict()["output"], "message")
    [cited] = message["content"][0]["annotations"]
    assert (response.output_text, cited["file_id"], cited["filename"]) == (ANSWER, upload.id, "keys.md")
    assert stage.client.files.retrieve(cited["file_id"]).filename == "keys.md"
    assert "tools" not in stage.last_sent()


@pytest.mark.usefixtures("upload")
def test_only_the_named_stores_are_searched(stage):
    assert stage.create(ASK_FOR_TEXT, tools=search("ferries")).output_text == UNKNOWING

    response = stage.create(ASK_FOR_TEXT, tools=search("ferries", "harbour"))
    assert [cited["knowledge"] for cited in response.ragsplice["citations"]] == ["harbour"]


@pytest.mark.parametrize("options", [{}, {"filters": {"type": "eq", "key": "year", "value": 2024}}])
def test_an_unknown_store_is_refused(stage, options):
    with pytest.raises(openai.BadRequestError, match="harbor") as refusal:
        stage.create(ASK_FOR_TEXT, tools=search("harbor", **options))

    assert refusal.value.param == "tools[0].vector_store_ids"


@pytest.mark.usefixtures("upload")
def test_filters_hold_for_a_search_in_the_middle_of_the_answer(stage):
    def answer_since(year):
        filters = {"type": "gte", "key": "year", "value": year}
        return stage.create(ASK_FOR_TEXT, tools=search("harbour", filters=filters)).output_text

    assert [answer_since(2024), answer_since(2025), answer_since(2020)] == [ANSWER, UNKNOWING, ANSWER]


def test_results_come_only_when_included(stage, upload):
    assert results_of(stage.create(ASK_FOR_TEXT, tools=search("harbour"))) == [None, None]

    up_front, [found] = results_of(stage.create(ASK_FOR_TEXT, tools=search("harbour"), include=RESULTS))
    assert (up_front, found["file_id"], found["filename"], found["text"]) == ([], upload.id, "keys.md", PASSAGE)
    assert 0 < found["score"] <= 1


def test_max_num_results_limits_a_search(stage):
    def count(**options):
        return len(results_of(stage.create(TOPIC, tools=search("ferries", **options), include=RESULTS))[0])

    assert (count(), count(max_num_results=2)) == (3, 2)


def test_a_score_threshold_replaces_the_gate(stage):
    def count(threshold):
        tools = search("ferries", ranking_options={"score_threshold": threshold})
        return len(results_of(stage.create(f"{TOPIC} winter", tools=tools, include=RESULTS))[0])

    assert (count(0.001), count(1)) == (3, 0)


def test_a_tool_choice_of_none_forbids_searches(stage):
    assert results_of(stage.create(TOPIC, tools=search("ferries"), tool_choice="none")) == []


def test_a_tool_choice_can_force_a_search_that_the_profile_would_not_make(tmp_path):
    with staged(tmp_path, config='[profiles.plain]\nupfront = "never"\ngrounding = "cite"') as stage:
        for choice, searches in [("auto", 0), ("required", 1), ({"type": "file_search"}, 1)]:
            assert len(results_of(stage.create("lunch", tools=search("default"), tool_choice=choice))) == searches
            assert "tool_choice" not in stage.last_sent()
