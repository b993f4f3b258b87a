"""The commands that query: through a running server, and without one."""

import json
import os
import re
import shlex
import signal
import socket
import stat
import subprocess
import sys
import threading
from contextlib import ExitStack
from dataclasses import replace

import httpx
import numpy as np
import pytest

from app import limits, sockets
from app.cli import connection
from app.cli.main import main
from app.search.themes import Themes
from app.settings import Settings
from tests.app.api import ok
from tests.app.forked import ForkedServer
from tests.app.pictures import picture, write_pictures
from tests.app.processes import environment

WITHOUT_LIBRARIES = """
import sys
sys.modules.update(dict.fromkeys(["numpy", "sqlalchemy", "onnxruntime", "fastapi", "pydantic"]))
from app.cli.main import main
main()
"""


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process. Gives its status, and all that it printed."""
    # Longer than a socket's address can be.
    data = tmp_path / ("long" * 30)
    monkeypatch.setattr("os.environ", environment(LIKETHESE_DATA=str(data)))
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr("sys.argv", ["likethese", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            main()
        output = capsys.readouterr()
        return ended.value.code or 0, re.sub(r'"timings_ms": {.*?}', "", output.out + output.err)

    run.settings = Settings(data)
    write_pictures(tmp_path / "photos", ("rocket", "coffee"))
    assert run("add photos --features hog")[0] == 0
    return run


def test_a_server_answers_as_the_command_alone_would_and_needs_no_key(shell, tmp_path):
    (tmp_path / "note.jpg").write_text("a note")
    (tmp_path / "cat.jpg").write_bytes(picture("chelsea"))
    shell("add cat.jpg --collection pets")
    shell("concept teach cups --like photos/coffee --unlike photos/rocket/0.jpg")
    said = {
        "search --like photos/rocket/0.jpg --limit 5000": "photos/rocket/1.jpg",
        "search --like cat.jpg --collection pets --json": '"name": "cat.jpg"',
        "session show 1": "3 marked right",
        "session export 1 --format jsonl": '"confirmed": true',
        "concept list": "cups tags 3 images",
        "concept export Cups": "coffee/2.jpg",
        "themes --json": '"total": 6',
        "duplicates": "spare copies",
        "search --like note.jpg": "Error: note.jpg: not a picture",
        "search": "Error: The query is empty",
        "search --text a\udcffb": "is not valid UTF-8",
        "themes --filter '{\"tag\": 1}'": "Error: filter.tag: there is no such field",
        "session undo 9": "Error: There is no session",
        "concept list --collection nobody": "Error: There is no collection named 'nobody'.",
    }
    alone = {line: shell(line) for line in said}
    assert [line for line, phrase in said.items() if phrase not in alone[line][1]] == []

    with ForkedServer(shell.settings.data, "--require-key") as server:
        assert {line: shell(line) for line in said} == alone
        assert 'route="/v1/themes",status="200"' in ok(server.client.get("/metrics")).text
        assert httpx.get(f"{server.url}/v1/stats", trust_env=False).status_code == 401
        [path] = sockets.of_servers(shell.settings)
        assert [stat.S_IMODE(each.stat().st_mode) for each in (path.parent, path)] == [0o700, 0o600]
        assert sockets.of_servers(replace(shell.settings, database="sqlite:///other")) == []

        proxies = dict.fromkeys(["ALL_PROXY", "http_proxy"], server.url)
        for line, status in [
            ("search --like cat.jpg", 0),
            ("concept teach cats --like cat.jpg --collection pets", 0),
            ("concept export cups --format yolo --out cups", 0),
            ("session show 9", 1),
        ]:
            command = [sys.executable, "-c", WITHOUT_LIBRARIES, *line.split()]
            done = subprocess.run(command, env=os.environ | proxies, capture_output=True, text=True)
            assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    assert sockets.of_servers(shell.settings) == []


def test_a_suspended_or_killed_server_is_passed_over(shell, monkeypatch):
    monkeypatch.setattr(connection, "_PATIENCE_SECONDS", 0.2)
    with ForkedServer(shell.settings.data) as server:
        server.process.send_signal(signal.SIGSTOP)
        try:
            assert shell("concept list") == (0, "There are no concepts.\n")
        finally:
            server.stop(signal.SIGKILL)
    [stale] = sockets.of_servers(shell.settings)
    with socket.create_server(("127.0.0.1", httpx.URL(server.url).port)) as successor:
        assert shell("concept list") == (0, "There are no concepts.\n")
        successor.setblocking(False)
        with pytest.raises(BlockingIOError):
            successor.accept()

    with ExitStack() as servers:
        for _ in range(2):
            servers.enter_context(sockets.listening(shell.settings))
        assert len(sockets.of_servers(shell.settings)) == 2 and not stale.exists()


def test_what_is_too_much_for_one_request_takes_several(shell, tmp_path, monkeypatch):
    whole = shell("search --like photos/rocket/0.jpg --limit 5")
    monkeypatch.setattr(limits, "PAGE_SIZE", 2)
    assert shell("search --like photos/rocket/0.jpg --limit 5") == whole
    monkeypatch.setattr(limits, "PAGE_SIZE", 1000)

    monkeypatch.setattr(limits, "FILES_PER_REQUEST", 2)
    large = picture("coffee", 7) + np.random.default_rng(0).bytes(2 * limits.JSON_BYTES)
    (tmp_path / "large.jpg").write_bytes(large)
    assert shell("concept teach cups --like photos/coffee large.jpg --unlike photos/rocket")[0] == 0
    assert shell("session show 1 --json")[1].count('"positive": ') == 7


def test_a_picture_that_is_deleted_before_its_path_is_asked_for_is_no_error(shell):
    with connection.connect(shell.settings) as api:
        api.delete("images/2")
        assert [image["id"] for image in api.images({1, 2})] == [1]


def test_without_a_server_ctrl_c_does_not_wait_for_the_work(shell, monkeypatch):
    released, finished = threading.Event(), threading.Event()

    def long_work(*_):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)
        released.wait(60)
        finished.set()

    monkeypatch.setattr(Themes, "find", long_work)
    assert shell("themes")[0] == "Interrupted." and not finished.is_set()
    released.set()


def test_the_rest_of_an_audit_is_marked_wrong_and_no_more(shell):
    shell("session start --right 1")
    drawn = [int(line.split()[0]) for line in shell("session audit 1 --size 3")[1].split("\n")[:3]]
    for _ in range(2):
        said = shell(f"session mark 1 --right {drawn[0]} --rest-wrong --json")[1]
        wrong = re.findall(r'"positive": false, "round": \d+, "image_id": (\d+)', said)
        assert sorted(map(int, wrong)) == sorted(drawn[1:])


def test_probabilities_are_shown_to_people_and_programs_keep_three_columns(shell, monkeypatch):
    query = "search --like photos/rocket/0.jpg"
    found = json.loads(shell(f"{query} --json")[1].replace(", }", "}").replace(", ,", ","))
    results, plain, detailed = found["results"], shell(query)[1], shell(f"{query} --details")[1]
    columns = [[f"{each['score']:.3f}", str(each["id"]), each["path"]] for each in results]
    assert [line.split() for line in plain.splitlines()] == columns
    heading, *rows = map(str.split, detailed.splitlines())
    assert heading == ["probability", "similarity", "score", "id", "path"]
    assert rows == [
        [f"{each['probability']:.3f}", f"{each['similarity']:.3f}", *rest]
        for each, rest in zip(results, columns, strict=True)
    ]

    for field in ("probability", "similarity"):
        between = (results[2][field] + results[3][field]) / 2
        assert shell(f"{query} --min-{field} {between}")[1].splitlines() == plain.splitlines()[:3]
        for wrong in ("40", "nan"):
            status, said = shell(f"{query} --min-{field} {wrong}")
            assert status and f"Invalid value for '--min-{field}'" in said

    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert (shell(query)[1], shell(f"{query} --no-details")[1]) == (detailed, plain)


def test_where_matches_begin_is_chosen_for_sessions_and_concepts(shell):
    started = shell("session start --right 1,2 --min-probability 0")[1]
    assert "2 marked right, and 4 more with a probability of 0 or more" in started
    assert "no other with a probability of 1 or" in shell("session change 1 --min-probability 1")[1]
    assert "Give --min-probability" in shell("session change 1")[1]
    assert "do not understand text" in shell("session change 1 --text cups")[1]
    assert shell("session save 1 cups")[1] == "cups tags 2 images\n"
    assert shell("session save 1 cups --min-probability 0")[1] == "cups tags 6 images\n"
    shell("session change 1 --min-probability 0.5")
    assert "6 images (session 1, which has changed since)" in shell("concept list")[1]
    assert "tags 2 images (session 1)" in shell("concept teach cups --min-probability 1")[1]
    assert "tags 6" in shell("concept teach all --like photos/rocket --min-probability 0")[1]


def test_a_session_says_what_its_audit_needs_and_why_its_estimate_lapsed(shell, tmp_path):
    assert "The audit" not in shell("session start --right 1")[1]
    shell("session audit 1 --size 2")
    assert "The audit needs about 3 more judgements." in shell("session mark 1 --rest-wrong")[1]
    shell("session audit 1")
    assert "The audit" not in shell("session mark 1 --rest-wrong")[1]
    write_pictures(tmp_path / "later", ("chelsea",))
    shell("add later")
    said = shell("session show 1")[1]
    assert "no longer holds: new pictures have arrived" in said and "about 3 more judg" in said
