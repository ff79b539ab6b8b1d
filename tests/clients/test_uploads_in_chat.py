"""A file uploaded with the Python SDK is cited in a chat, on a proxy that has flags and no config file."""

from urllib.request import Request, urlopen

from proxy import API_KEY, TIME_LIMIT_SECONDS
from sdks import stream_in_python
from stores import add
from upstream import ANSWER, ASK_FOR_TEXT, OPENING, PASSAGE


def ask(client, **options):
    messages = [{"role": "user", "content": ASK_FOR_TEXT}]
    return stream_in_python(client, model="any", messages=messages, extra_body={"ragsplice": options})


def assert_cites_the_upload(completion, store):
    message = completion["choices"][0]["message"]
    assert message["content"] == ANSWER
    [cited] = completion["ragsplice"]["citations"]
    assert (cited["knowledge"], cited["title"], cited["text"], cited["used"]) == (store, "Gate", PASSAGE, True)
    [annotation] = message["annotations"]
    link = Request(annotation["url_citation"]["url"], headers={"Authorization": f"Bearer {API_KEY}"})
    with urlopen(link, timeout=TIME_LIMIT_SECONDS) as page:
        assert PASSAGE in page.read().decode()


def assert_cites_nothing(completion):
    assert completion["choices"][0]["message"]["content"] == f"{OPENING} I do not know."
    assert completion["ragsplice"]["citations"] == []


def add_gate(client, store):
    return add(client, store, "gate.md", f"# Gate\n\n{PASSAGE}\n")


def test_an_upload_into_the_default_store_is_cited_until_it_is_detached(client):
    assert_cites_nothing(ask(client))

    file = add_gate(client, "default")
    assert_cites_the_upload(ask(client), "default")

    client.vector_stores.files.delete(file.id, vector_store_id="default")
    assert_cites_nothing(ask(client))


def test_an_upload_into_a_new_store_is_cited_when_the_request_names_the_store(client):
    add_gate(client, client.vector_stores.create(name="harbour").id)

    assert_cites_the_upload(ask(client, knowledge=["harbour"]), "harbour")
    assert_cites_nothing(ask(client, knowledge=["default"]))
