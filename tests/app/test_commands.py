"""The `likethese` command, as a user runs it."""

import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import httpx
import numpy as np
import pytest

from app.cli.main import main
from app.ingestion.sources.vectors.arrays import CodeFile
from app.runtime import open_collection
from app.settings import Settings
from tests.app.api import listed, ok, refused, running, search, upload
from tests.app.forked import ForkedServer
from tests.app.pictures import SUBJECTS, picture, write_pictures
from tests.app.processes import Server, environment, run, wait_until


@pytest.fixture
def likethese(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, on one collection. Returns its status and output."""
    monkeypatch.setattr("os.environ", environment(LIKETHESE_DATA=str(tmp_path / "data")))
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr("sys.argv", ["likethese", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        output = capsys.readouterr()
        if ended.value.code:
            [line] = output.err.splitlines()
            return ended.value.code, line
        return 0, json.loads(output.out) if "--json" in arguments else output.out

    return call


@pytest.mark.trial
def test_a_newcomers_first_hour(tmp_path):
    write_pictures(tmp_path / "photos")
    write_pictures(tmp_path / "more", ("chelsea",), 4)
    data = tmp_path / "data"
    with Server(data, tmp_path / "photos", env={"LIKETHESE_FEATURES": "dinov2"}) as server:
        assert server.url.startswith("http://127.0.0.1:")
        assert server.key is None
        wait_until(lambda: ok(server.client.get("/v1/stats"))["images"] == 12)
        added = json.loads(run("add", tmp_path / "more", "--data", data, "--json").stdout)
        assert (added["added"], added["duplicate"]) == (1, 3)
        found = search(server.client, positives=[13], limit=3)["results"]
        assert {result["name"] for result in found} == {f"chelsea/{n}.jpg" for n in range(3)}
        assert "likethese_images 13" in ok(server.client.get("/metrics")).text
        assert "<title>" in ok(server.client.get("/sessions/1")).text
        assert server.stop() == 0
        events = [json.loads(line) for line in server.output().splitlines() if line[0] == "{"]
    assert events[-1]["event"] == "stopped"
    assert {event["level"] for event in events} == {"info"}

    (tmp_path / "cup.jpg").write_bytes(picture("coffee", 9))
    lines = run("search", "--like", tmp_path / "cup.jpg", "--limit", 3, "--data", data).stdout
    assert [str(tmp_path / "photos/coffee") in line for line in lines.splitlines()] == [True] * 3


@pytest.mark.trial
def test_sigterm_lets_an_upload_in_progress_finish(tmp_path):
    with ForkedServer(tmp_path, "--features", "hog") as server, ThreadPoolExecutor(1) as pool:
        files = {f"{n}.jpg": picture(SUBJECTS[n % 4], n) for n in range(150)}
        uploading = pool.submit(upload, server.client, files)
        wait_until(lambda: ok(server.client.get("/v1/stats"))["images"])
        server.process.send_signal(signal.SIGTERM)
        assert [item["status"] for item in uploading.result()] == ["added"] * 150
        assert server.process.wait(60) == 0


@pytest.mark.trial
def test_a_key_is_made_on_first_start_and_shown_once(tmp_path, likethese):
    options = tmp_path / "data", "--features", "hog", "--host", "0.0.0.0"
    with ForkedServer(*options) as first:
        assert httpx.get(f"{first.url}/v1/stats", trust_env=False).status_code == 401
        ok(first.client.get("/v1/stats"))
    with ForkedServer(*options) as second:
        assert second.key is None
        ok(second.client.get("/v1/stats", headers={"Authorization": f"Bearer {first.key}"}))
        reader = likethese("keys", "create", "reader", "--read-only", "--json")[1]
        second.client.headers["Authorization"] = f"Bearer {reader['key']}"
        refused(second.client.delete("/v1/images/1"), 403)
        assert likethese("keys", "revoke", reader["id"])[0] == 0
        refused(second.client.get("/v1/stats"), 401)
    assert "revoked" in likethese("keys", "list")[1].splitlines()[1]


def test_add_resumes_follows_moves_and_reports(tmp_path, likethese):
    paths = write_pictures(tmp_path / "photos", ("rocket", "coffee"), 2)
    (tmp_path / "photos/bad\x1b[2J.jpg").write_text("?")
    (tmp_path / "photos/0.xmp").write_text("?")
    assert likethese("add", "photos", "--features", "hog")[1].splitlines() == [
        "failed: bad\\x1b[2J.jpg: not a picture in a supported format",
        "4 added, 0 duplicate, 0 unchanged, 1 skipped (1 sidecar), 1 failed",
    ]
    moved = paths[0].rename(tmp_path / "photos/moved.jpg")
    again = likethese("add", "./photos/", "--json")[1]
    assert (again["added"], again["duplicate"], again["unchanged"]) == (0, 1, 3)
    found = likethese("search", "--like", moved, paths[1], "--unlike", paths[2], "--json")[1]
    assert {each["path"] for each in found["results"][:2]} == {str(moved), str(paths[1])}

    assert likethese("backup", "saved.zip")[0] == 0
    assert likethese("restore", "saved.zip", "--data", "restored", "--json")[1]["images"] == 4
    assert likethese("move", "--to-data", "copy", "--json")[1]["images"] == 4
    assert likethese("reencode", "--features", "dinov2", "--json")[1]["from"] == "pictures"
    assert likethese("check", "--json")[1] == {"images": 4, "unreachable": 0, "problems": []}


def test_missing_pictures_are_listed_and_forgotten_on_request(tmp_path, likethese):
    first, second = write_pictures(tmp_path / "photos", ("rocket",), 2)
    likethese("add", "photos", "--features", "hog")
    second.replace(first)
    likethese("add", "photos")
    assert likethese("missing")[1].split() == ["1", str(first)]
    assert likethese("missing", "--forget", "--json")[1] == {"forgotten": 1}
    assert likethese("missing", "--json")[1] == []


def test_failure_is_one_line_that_names_the_cause(tmp_path, likethese):
    (tmp_path / "note.jpg").write_text("a note")
    (tmp_path / "cat.jpg").write_bytes(picture("chelsea"))
    np.save("floats.npy", np.zeros((2, 8)))
    np.save("short.npy", np.zeros((2, 8), np.uint8))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, phrase in [
            (["search", "--like", "cat.jpg"], "no collection"),
            (["add", "nowhere"], "nowhere"),
            (["add", "cat.jpg", "--features", "clip"], "unknown features 'clip'"),
            (["add", "note.jpg", "--features", "hog"], "note.jpg: not a picture"),
            (["add", "cat.jpg", "--descriptor", "note.jpg"], "not a descriptor"),
            (["add", "cat.jpg", "--database", "mysql://x"], "--database must"),
            (["add", "cat.jpg", "--storage", "https://x"], "--storage must"),
            (["search"], "query is empty"),
            (["search", "--like", "note.jpg"], "note.jpg"),
            (["import-codes", "floats.npy"], "float64[2, 8]"),
            (["import-codes", "note.jpg"], "not a whole .npy"),
            (["backup", "cat.jpg"], "not overwritten"),
            (["restore", "cat.jpg"], "not a likethese backup"),
            (["serve", "phtos", "--port", 0], "phtos does not exist"),
            (["reencode"], "--descriptor"),
            (["serve", "--port", taken.getsockname()[1]], "already in use"),
        ]:
            status, line = likethese(*arguments)
            assert status != 0
            assert phrase in line, arguments
    likethese("add", "cat.jpg")
    assert "64-bit codes" in likethese("import-codes", "short.npy")[1]


def test_import_codes_names_rows_resumes_and_loads_no_model(tmp_path, likethese):
    codes = np.random.default_rng(0).integers(256, size=(40_000, 3), dtype=np.uint8)
    np.save("codes.npy", np.asfortranarray(codes))
    settings = Settings(tmp_path / "data")
    with open_collection(settings, create=True) as collection:
        [first] = islice(collection.import_codes(CodeFile(tmp_path / "codes.npy")), 1)
    assert likethese("import-codes", "codes.npy", "--json")[1] == {
        "added": 40_000 - first,
        "already_imported": first,
        "bits": 24,
    }
    with running(settings) as client:
        stats = ok(client.get("/v1/stats"))
        assert (stats["images"], stats["bits"], stats["features"]) == (40_000, 24, None)
        [last] = listed(client, limit=1, newest_first=True)
        assert last["name"] == "39999"
        assert ok(client.get(f"/v1/images/{last['id']}/code")).content == codes[-1].tobytes()
        refused(client.get("/v1/images/1/thumbnail"), 404, "imported code")
        refused(client.post("/v1/images", files={"files": picture("rocket")}), 409, "no model")
