"""LangChain's ChatOpenAI shows the source of an answer, in both of its APIs."""

import re
from functools import reduce
from operator import add
from urllib.request import urlopen

import pytest
from langchain_openai import ChatOpenAI

from proxy import API_KEY, TIME_LIMIT_SECONDS, running_proxy
from upstream import PASSAGE, plain, running_upstream

QUESTION = "What is the code of the lighthouse gate?"
ANSWER = "The lighthouse gate opens with code 4821 [1]."


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    home = tmp_path_factory.mktemp("langchain")
    (home / "docs").mkdir()
    (home / "docs/gate.md").write_text(f"# Lighthouse gate\n\n{PASSAGE}\n")
    with (
        running_upstream(script=lambda _: plain(ANSWER)) as upstream,
        running_proxy(home, upstream, "--docs", home / "docs") as url,
    ):
        yield url


def ask(base_url, stream, **options):
    model = ChatOpenAI(base_url=base_url, api_key=API_KEY, model="m", max_retries=0, **options)
    return reduce(add, model.stream(QUESTION)) if stream else model.invoke(QUESTION)


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "blocking"])
def test_a_chat_answer_ends_in_a_link_that_opens_without_the_key(base_url, stream):
    text = ask(base_url, stream, extra_body={"ragsplice": {"citations": "list"}}).text
    assert text.startswith(ANSWER)
    [link] = re.findall(r"\[Lighthouse gate\]\((\S+)\)", text)
    with urlopen(link, timeout=TIME_LIMIT_SECONDS) as document:
        assert PASSAGE in document.read().decode()


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "blocking"])
def test_a_responses_answer_has_the_source_as_a_citation(base_url, stream):
    blocks = ask(base_url, stream, use_responses_api=True).content_blocks
    [citation] = [annotation for block in blocks for annotation in block.get("annotations", [])]
    assert (citation["type"], citation["title"]) == ("citation", "gate.md")
