"""A program written against a release keeps working. record_release.py says how to add a release."""

import json

import pytest
from replay import RELEASES, Request, differences, proxy_with, usage

NAMES = sorted(folder.name for folder in RELEASES.iterdir() if folder.is_dir())


def recorded(release: str, file: str) -> list[dict]:
    return [json.loads(line) for line in (RELEASES / release / file).read_text("utf-8").splitlines()]


def settings_of(release: str) -> list[str]:
    folder = RELEASES / release
    return ["", *sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*.toml"))]


@pytest.mark.parametrize(("release", "settings"), [(name, file) for name in NAMES for file in settings_of(name)])
def test_a_release_s_settings_and_requests_get_its_replies(tmp_path, upstream_url, release, settings):
    exchanges = [exchange for exchange in recorded(release, "requests.jsonl") if exchange["settings"] == settings]
    assert exchanges, f"nothing was recorded with {settings}"
    breaks = []
    with proxy_with(tmp_path, upstream_url, release, settings) as caller:
        for exchange in exchanges:
            request = Request(**exchange["request"])
            found = differences(exchange["reply"], caller.send(request))
            breaks += [f"{request.name} ({request.route}): {difference}" for difference in found]
    assert not breaks, "\n".join(breaks)


@pytest.mark.parametrize("release", NAMES)
def test_a_release_s_commands_flags_and_variables_remain(release):
    today = usage()
    rows = recorded(release, "commands.jsonl")
    gone = [
        (row["command"], term) for row in rows for term in row["usage"] if term not in today.get(row["command"], [])
    ]
    assert not gone


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"body": {"object": "list", "n": 2, "data": [{"score": 1, "new": 1}], "new": 1}}, []),
        ({"events": [{"event": "a"}, {"event": "new"}, {"event": "b"}]}, []),
        ({"status": 201}, [".status was 200 and is 201"]),
        ({"body": {"object": "page", "n": 2, "data": [{"score": 0.5}]}}, [".body.object was 'list' and is 'page'"]),
        ({"body": {"object": "list", "n": 2.5, "data": [{"score": 0.5}]}}, [".body.n was '<integer>' and is 2.5"]),
        ({"body": {"object": "list", "n": 2, "data": [{}]}}, [".body.data[0].score is gone"]),
        ({"body": {"object": "list", "n": 2, "data": []}}, [".body.data was [{'score': '<number>'}] and is []"]),
        ({"events": [{"event": "b"}, {"event": "a"}]}, [".events[1] is gone"]),
    ],
)
def test_the_comparison_allows_additions_and_nothing_else(change, expected):
    body = {"object": "list", "n": "<integer>", "data": [{"score": "<number>"}]}
    reply = {"status": 200, "body": body, "events": [{"event": "a"}, {"event": "b"}]}
    assert list(differences(reply, reply | change)) == expected
