"""Short forms of the vector store calls that many tests make."""

from openai import OpenAI
from openai.types.vector_stores import VectorStoreFile


def add(client: OpenAI, store: str, name: str, text: str, **options: object) -> VectorStoreFile:
    """Uploads a file into a store and waits until it can be found."""
    added = client.vector_stores.files.upload_and_poll(
        vector_store_id=store, file=(name, text.encode()), poll_interval_ms=20, **options
    )
    assert (added.status, added.last_error) == ("completed", None)
    return added


def found(client: OpenAI, store: str, query: str | list[str], **options: object) -> list[str]:
    """The file names of a search's results, best first."""
    return [result.filename for result in client.vector_stores.search(store, query=query, **options)]
