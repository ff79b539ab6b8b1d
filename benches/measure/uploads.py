"""A client for the routes that manage files, and for requests that may be refused."""

import http.client
import json
from contextlib import closing
from typing import Any

from .bench import require
from .processes import HOST, TIME_LIMIT_SECONDS
from .proxy import Proxy

JSON, FORM = "application/json", "multipart/form-data; boundary=edge"


def send(
    proxy: Proxy, path: str, body: bytes | None, kind: str = JSON, key: str = "", groups: str = ""
) -> tuple[int, bytes]:
    """A GET, or with a body a POST."""
    with closing(http.client.HTTPConnection(HOST, proxy.port, timeout=TIME_LIMIT_SECONDS)) as connection:
        headers = {"content-type": kind, "authorization": f"Bearer {key}"}
        headers |= {"x-ragsplice-groups": groups} if groups else {}
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


def call(proxy: Proxy, path: str, body: object = None) -> Any:
    return json.loads(proxy.request(path, body))


def form(name: str, content: bytes) -> bytes:
    head = '--edge\r\ncontent-disposition: form-data; name="purpose"\r\n\r\nassistants\r\n'
    head += f'--edge\r\ncontent-disposition: form-data; name="file"; filename="{name}"\r\n\r\n'
    return head.encode() + content + b"\r\n--edge--\r\n"


def upload(proxy: Proxy, name: str, content: bytes, key: str = "") -> str:
    status, reply = send(proxy, "/v1/files", form(name, content), FORM, key)
    require(status == 200, f"an upload got {status}: {reply[:300]!r}")
    return str(json.loads(reply)["id"])


def fill_store(proxy: Proxy, name: str, files: list[str]) -> Any:
    """Gives the store once its files have been read."""
    path = f"/v1/vector_stores/{name}"
    call(proxy, "/v1/vector_stores", {"name": name, "file_ids": files})
    proxy.wait_until("the files are read", lambda: call(proxy, path)["status"] == "completed")
    return call(proxy, path)
