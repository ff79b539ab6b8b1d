"""The Python SDK manages uploads through /v1/files."""

import openai
import pytest

EVERY_BYTE = bytes(range(256)) * 64


def upload(client, name="notes.txt", content=b"Some notes.", purpose="assistants"):
    return client.files.create(file=(name, content), purpose=purpose)


@pytest.mark.parametrize("name", ["notes.txt", "année 2026 报告.pdf"])
def test_an_upload_keeps_its_name_and_every_byte(client, name):
    created = upload(client, name, EVERY_BYTE)

    assert (created.filename, created.bytes, created.purpose) == (name, len(EVERY_BYTE), "assistants")
    assert client.files.retrieve(created.id) == created
    assert client.files.content(created.id).content == EVERY_BYTE


def test_two_uploads_with_one_name_stay_apart(client):
    contents = [b"First draft.", b"Second draft."]
    uploads = [upload(client, content=content) for content in contents]

    assert [client.files.content(file.id).content for file in uploads] == contents


def test_the_list_is_paged_newest_first_or_oldest_first(client):
    ids = [upload(client, f"{number}.txt").id for number in range(5)]

    pages = [[file.id for file in page.data] for page in client.files.list(limit=2, order="asc").iter_pages()]
    assert pages == [ids[:2], ids[2:4], ids[4:]]
    assert [file.id for file in client.files.list(limit=2)] == ids[::-1]


def test_the_list_is_narrowed_by_purpose(client):
    upload(client, purpose="assistants")
    wanted = upload(client, purpose="user_data")

    assert list(client.files.list(purpose="user_data")) == [wanted]


def test_a_deleted_file_is_gone_and_the_others_stay(client):
    kept, doomed = upload(client), upload(client)

    outcome = client.files.delete(doomed.id)

    assert (outcome.id, outcome.deleted) == (doomed.id, True)
    assert list(client.files.list()) == [kept]
    for call in (client.files.retrieve, client.files.content, client.files.delete):
        with pytest.raises(openai.NotFoundError):
            call(doomed.id)


def test_files_can_be_deleted_while_the_list_is_being_paged(client):
    ids = [upload(client).id for _ in range(5)]

    assert [client.files.delete(file.id).id for file in client.files.list(limit=2)] == ids[::-1]
