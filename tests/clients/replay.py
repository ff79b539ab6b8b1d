"""Sends a release's requests to the binary under test, and compares the replies with those that it recorded."""

import json
import re
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from proxy import API_KEY, BINARY, DIFY_KEY, ENVIRONMENT, running_proxy, wait_until
from upstream import PASSAGE

RELEASES = Path(__file__).with_name("releases")
# Where the shipped settings expect a model server.
SHIPPED_UPSTREAM = "http://127.0.0.1:11434/v1"
HEADERS = ["content-type", "location", "retry-after", "www-authenticate"]
# The lists that may gain items. The recorded ones have to be among them, in their order.
GROWING = {".events", ".body.dependencies"}
# What a link to a document gains when it is signed. It changes with the time, and the link leads to the same place.
SIGNATURE = re.compile(r"\?expires=\d+&signature=[\w-]+")

type Json = dict[str, Json] | list[Json] | str | float | bool | None


@dataclass
class Request:
    name: str
    # The method and the path. Here and in the body, `$name` is the id in the reply to the request of that name.
    route: str
    # A string is sent as it is.
    body: Json = None
    content_type: str = "application/json"
    key: str | None = API_KEY
    # Sent again while the reply's status is `in_progress`.
    polls: bool = False
    # Fields whose values depend on timing or tuning, so that only their types are recorded.
    unsteady: list[str] = field(default_factory=list)


@dataclass
class Caller:
    """Sends requests to one proxy, and keeps the ids that later requests refer to."""

    base_url: str
    ids: dict[str, str] = field(default_factory=dict)

    def send(self, request: Request) -> dict[str, Json]:
        if request.polls:
            wait_until(lambda: self.send_once(request)["body"].get("status") != "in_progress", f"{request.name} ends")
        return self.send_once(request)

    def send_once(self, request: Request) -> dict[str, Json]:
        method, path = self.with_ids(request.route).split()
        body = request.body if isinstance(request.body, str | None) else json.dumps(request.body)
        headers = {"Content-Type": request.content_type}
        if request.key:
            headers["Authorization"] = f"Bearer {request.key}"
        connection = HTTPConnection(urlsplit(self.base_url).netloc, timeout=60)
        try:
            connection.request(method, path, body and self.with_ids(body).encode(), headers)
            response = connection.getresponse()
            text = SIGNATURE.sub("", response.read().decode())
        finally:
            connection.close()
        found = {name: value.partition(";")[0] for name in HEADERS if (value := response.getheader(name))}
        reply: dict[str, Json] = {"status": response.status, "headers": found}
        match found.get("content-type"):
            case "application/json":
                reply["body"] = json.loads(text)
                self.ids[request.name] = reply["body"].get("id")
            case "text/event-stream":
                reply["events"] = events(text)
            case "application/openmetrics-text":
                reply["metrics"] = metrics(text)
            case _:
                reply["text"] = text
        return reply

    def with_ids(self, text: str) -> str:
        return re.sub(r"\$(\w+)", lambda name: self.ids.get(name[1]) or name[0], text)


def text_holder(event: dict) -> tuple[dict, str] | None:
    """The object and the key at which a chat or Responses event has a piece of the answer."""
    data = event["data"]
    if event.get("event") == "response.output_text.delta":
        return data, "delta"
    if isinstance(data, dict) and data.get("choices") and data["choices"][0]["delta"].get("content"):
        return data["choices"][0]["delta"], "content"
    return None


def events(stream: str) -> list[Json]:
    """A stream's events. Pieces of text that follow each other are joined, since no client can rely on the cuts."""
    found = []
    for block in stream.split("\n\n"):
        event = dict(re.findall(r"^(event|data): ?(.*)", block, re.MULTILINE))
        if not event:
            continue
        if event["data"] != "[DONE]":
            event["data"] = json.loads(event["data"])
        if found and (earlier := text_holder(found[-1])) and (later := text_holder(event)):
            holder, key = earlier
            holder[key] += later[0][key]
        else:
            found.append(event)
    return found


def metrics(text: str) -> dict[str, Json]:
    """Each metric's type and the names of its labels."""
    found = {}
    for line in text.splitlines():
        if line.startswith("# TYPE "):
            name, kind = line.split()[2:]
            labels = {}
            found[name] = {"type": kind, "labels": labels}
        elif not line.startswith("#"):
            labels.update({label: {} for label in sorted(re.findall(r'(\w+)="', line))})
    return dict(sorted(found.items()))


def usage(*command: str) -> dict[str, list[str]]:
    """For a command and those under it, what the help shows: arguments, flags, their variables and their choices."""
    text = subprocess.run([BINARY, *command, "-h"], env=ENVIRONMENT, capture_output=True, text=True, check=True).stdout
    terms = re.findall(r"^  [<\[]([A-Z_]+)[>\]]", text, re.MULTILINE)
    options = re.split(r"^ {2,6}(?=-)", text, flags=re.MULTILINE)[1:]
    for option in options:
        short, flag, value = re.match(r"(?:(-\w), )?(--[\w-]+)( <)?", option).groups()
        terms += [f"{flag} VALUE" if value else flag, *([f"{flag} as {short}"] if short else [])]
        terms += [f"{flag} from {variable}" for variable in re.findall(r"\[env: (\w+)", option)]
        for choices in re.findall(r"\[possible values: (.*?)\]", option):
            terms += [f"{flag}={choice}" for choice in choices.split(", ")]
    found = {" ".join(["ragsplice", *command]): terms}
    listed = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (?!help )([\w-]+)", listed, re.MULTILINE):
        found |= usage(*command, name)
    return found


@contextmanager
def proxy_with(home: Path, upstream: str, release: str, settings: str) -> Iterator[Caller]:
    """A proxy with a release's settings file, in which only addresses are changed. An empty name gives it none."""
    samples = home / "samples"
    samples.mkdir()
    (samples / "gate.md").write_text(f"---\nyear: 2024\n---\n# Lighthouse gate\n\n{PASSAGE}\n")
    with ExitStack() as stack:
        text = (RELEASES / release / settings).read_text() if settings else ""
        # A port that is bound and not listened on refuses connections, and no other program can take it.
        down = stack.enter_context(socket.socket())
        down.bind(("127.0.0.1", 0))
        text = text.replace(SHIPPED_UPSTREAM, upstream).replace("down.invalid", f"127.0.0.1:{down.getsockname()[1]}")
        flags = [] if "\n[knowledge." in text else ["--docs", samples]
        if "writer.invalid" in text:
            writer = stack.enter_context(running_proxy(home / "writer", upstream, *flags))
            text, flags = text.replace("writer.invalid", urlsplit(writer).netloc), []
        if settings:
            # The copy keeps its folder, so that its relative paths lead to `samples`.
            copy = home / settings
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(text)
            flags += ["--config", copy]
        else:
            flags += ["--record-turns"]
        url = stack.enter_context(running_proxy(home, upstream, *flags, variables={"RAGSPLICE_DIFY_KEY": DIFY_KEY}))
        yield Caller(url)


def type_of(value: Json) -> str:
    """What a recording holds in place of a value that may change."""
    names = {dict: "object", list: "array", str: "string", int: "integer", float: "number", bool: "boolean"}
    return f"<{names.get(type(value), 'null')}>"


def differences(recorded: Json, actual: Json, at: str = "") -> Iterator[str]:
    """What a client of the release would miss in `actual`. New fields are no difference."""
    if recorded == type_of(actual) or (recorded, type_of(actual)) == ("<number>", "<integer>"):
        return
    if isinstance(recorded, dict) and isinstance(actual, dict):
        for key, value in recorded.items():
            if key in actual:
                yield from differences(value, actual[key], f"{at}.{key}")
            else:
                yield f"{at}.{key} is gone"
    elif at in GROWING and isinstance(actual, list):
        rest = iter(actual)
        for n, item in enumerate(recorded):
            misses = []
            for candidate in rest:
                if not (missed := list(differences(item, candidate, f"{at}[{n}]"))):
                    break
                misses.append(missed)
            else:
                yield from min(misses, key=len, default=[f"{at}[{n}] is gone"])
                return
    elif isinstance(recorded, list) and isinstance(actual, list) and len(recorded) == len(actual):
        for n, pair in enumerate(zip(recorded, actual, strict=True)):
            yield from differences(*pair, f"{at}[{n}]")
    elif recorded != actual or type_of(recorded) != type_of(actual):
        yield f"{at} was {recorded!r} and is {actual!r}"
