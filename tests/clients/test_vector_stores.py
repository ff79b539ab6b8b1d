"""The Python SDK manages knowledge bases and their files through /v1/vector_stores."""

import openai
import pytest

from stores import add, found

BROKEN_PDF = ("broken.pdf", b"%PDF-1.7\nand nothing more")


@pytest.fixture
def store(client):
    return client.vector_stores.create(name="handbook").id


def counts(holder):
    """The file counts that are not zero."""
    return {status: count for status, count in holder.file_counts.to_dict().items() if count}


def attached(client, store, **options):
    return [file.id for file in client.vector_stores.files.list(store, **options)]


def test_a_new_store_is_empty_and_has_its_name_as_its_id(client):
    created = client.vector_stores.create(name="handbook")

    assert (created.id, created.name, created.status, counts(created)) == ("handbook", "handbook", "completed", {})
    assert client.vector_stores.retrieve("handbook") == created


def test_the_list_of_stores_is_paged(client):
    before = [store.id for store in client.vector_stores.list(order="asc")]
    ids = before + [client.vector_stores.create(name=name).id for name in ("sales", "legal", "tools")]

    pages = client.vector_stores.list(limit=1, order="asc").iter_pages()
    assert [[store.id for store in page.data] for page in pages] == [[name] for name in sorted(ids)]
    assert [store.id for store in client.vector_stores.list(limit=2)] == sorted(ids, reverse=True)


def test_a_deleted_store_takes_its_documents_along_and_leaves_the_uploads(client, store):
    file = add(client, store, "tides.txt", "The tide turns at six.")

    outcome = client.vector_stores.delete(store)

    assert (outcome.id, outcome.deleted) == (store, True)
    assert store not in [listed.id for listed in client.vector_stores.list()]
    assert client.files.retrieve(file.id).filename == "tides.txt"
    client.vector_stores.create(name=store)
    assert (attached(client, store), found(client, store, "tide")) == ([], [])


@pytest.mark.parametrize(
    "call",
    [
        pytest.param(lambda stores: stores.retrieve("missing"), id="retrieve"),
        pytest.param(lambda stores: stores.delete("missing"), id="delete"),
        pytest.param(lambda stores: stores.search("missing", query="tide"), id="search"),
        pytest.param(lambda stores: stores.files.list("missing"), id="list-files"),
        pytest.param(lambda stores: stores.files.create("handbook", file_id="file-missing"), id="attach"),
    ],
)
@pytest.mark.usefixtures("store")
def test_an_unknown_store_or_file_is_not_found(client, call):
    with pytest.raises(openai.NotFoundError, match="missing") as refusal:
        call(client.vector_stores)

    assert refusal.value.code != "unknown_url"


def test_an_added_file_keeps_its_attributes_and_is_counted(client, store):
    attributes = {"team": "harbour", "year": 2026, "public": True}

    file = add(client, store, "tides.txt", "The tide turns at six.", attributes=attributes)

    assert (file.vector_store_id, file.attributes) == (store, attributes)
    assert client.vector_stores.files.retrieve(file.id, vector_store_id=store) == file
    assert counts(client.vector_stores.retrieve(store)) == {"completed": 1, "total": 1}


def test_the_list_of_a_stores_files_is_paged(client, store):
    ids = [add(client, store, f"{number}.txt", f"Berth {number} is free.").id for number in range(5)]

    pages = client.vector_stores.files.list(store, limit=2, order="asc").iter_pages()
    assert [[file.id for file in page.data] for page in pages] == [ids[:2], ids[2:4], ids[4:]]
    assert attached(client, store, limit=2) == sorted(ids, reverse=True)


def test_updated_attributes_replace_the_old_ones_in_searches_too(client, store):
    file = add(client, store, "tides.txt", "The tide turns at six.", attributes={"state": "draft", "year": 2026})

    def in_state(state):
        return found(client, store, "tide", filters={"type": "eq", "key": "state", "value": state})

    assert (in_state("draft"), in_state("final")) == (["tides.txt"], [])
    updated = client.vector_stores.files.update(file.id, vector_store_id=store, attributes={"state": "final"})
    assert updated.attributes == {"state": "final"}
    assert (in_state("draft"), in_state("final")) == ([], ["tides.txt"])


def test_a_detached_file_leaves_that_store_only(client, store):
    file = add(client, store, "tides.txt", "The tide turns at six.")
    other = client.vector_stores.create(name="archive").id
    client.vector_stores.files.create_and_poll(file.id, vector_store_id=other, poll_interval_ms=20)
    assert found(client, store, "tide") == ["tides.txt"]

    outcome = client.vector_stores.files.delete(file.id, vector_store_id=store)

    assert (outcome.id, outcome.deleted) == (file.id, True)
    assert (attached(client, store), found(client, store, "tide")) == ([], [])
    assert (attached(client, other), found(client, other, "tide")) == ([file.id], ["tides.txt"])


def test_a_deleted_upload_leaves_its_store(client, store):
    file = add(client, store, "tides.txt", "The tide turns at six.")
    assert found(client, store, "tide") == ["tides.txt"]

    client.files.delete(file.id)

    assert (attached(client, store), found(client, store, "tide")) == ([], [])


@pytest.mark.parametrize(
    ("file", "code"),
    [(BROKEN_PDF, "invalid_file"), (("program.exe", b"MZ\x90\0\0"), "unsupported_file")],
    ids=["broken", "unknown-format"],
)
def test_an_unreadable_file_ends_as_failed_with_its_cause(client, store, file, code):
    failed = client.vector_stores.files.upload_and_poll(vector_store_id=store, file=file, poll_interval_ms=20)

    assert (failed.status, failed.last_error.code) == ("failed", code)
    assert failed.last_error.message
    assert counts(client.vector_stores.retrieve(store)) == {"failed": 1, "total": 1}


def test_a_batch_adds_its_good_files_despite_a_broken_one(client, store):
    add(client, store, "earlier.txt", "This is not part of the batch.")
    files = [("north.txt", b"The north pier is open."), BROKEN_PDF, ("south.md", b"The south pier is shut.")]
    batches = client.vector_stores.file_batches

    batch = batches.upload_and_poll(store, files=files, poll_interval_ms=20)

    assert (batch.status, counts(batch)) == ("completed", {"completed": 2, "failed": 1, "total": 3})
    members = batches.list_files(batch.id, vector_store_id=store)
    statuses = {client.files.retrieve(file.id).filename: file.status for file in members}
    assert statuses == {"north.txt": "completed", "broken.pdf": "failed", "south.md": "completed"}
    assert [client.files.retrieve(id).filename for id in attached(client, store, filter="failed")] == ["broken.pdf"]
    assert sorted(found(client, store, "pier")) == ["north.txt", "south.md"]


@pytest.mark.parametrize(
    "files",
    [
        [("tides.txt", "The tide turns at six."), ("tides.txt", "The tide turns at seven.")],
        [("tides.jsonl", '{"_id": "monday", "text": "The tide turns at six."}\n')],
    ],
    ids=["same-name-twice", "records-with-their-own-ids"],
)
def test_a_result_has_the_id_and_name_of_its_upload(client, store, files):
    names = {add(client, store, name, text).id: name for name, text in files}

    results = client.vector_stores.search(store, query="tide")
    assert {result.file_id: result.filename for result in results} == names
