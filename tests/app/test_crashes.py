"""Nothing confirmed is lost. TEST_KILLS=200 makes the long run."""

import hashlib
import itertools
import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest
from sqlalchemy import Engine, event

from app.storage.store import Store
from tests.app.api import (
    ids_of,
    listed,
    ok,
    problems,
    refused,
    running,
    search,
    upload,
    upload_subjects,
)
from tests.app.forked import ForkedServer, call
from tests.app.pictures import noise, picture
from tests.app.processes import wait_until

KILLS = int(os.environ.get("TEST_KILLS", "4"))


class Ledger:
    """What the server has confirmed, kept by concurrent writers."""

    def __init__(self):
        self.added = {}
        self.deleted = {}
        self.counts = Counter()
        self._seeds = itertools.count()
        self._lock = threading.Lock()

    def write_until_cut_off(self, client, choices):
        with suppress(httpx.TransportError):
            while True:
                self.write(client, choices)

    def write(self, client, choices):
        with self._lock:
            # Until its delete is confirmed, an image is in neither list.
            deleting = len(self.added) > 20 and choices.random() < 0.6
            victim = choices.choice(list(self.added)) if deleting else None
            content = self.added.pop(victim, None)
        if victim:
            ok(client.delete(f"/v1/images/{victim}"))
            self.deleted[victim] = content
            return
        files = {f"{n}.png": noise(next(self._seeds)) for n in range(choices.randint(1, 2))}
        for item, content in zip(upload(client, files), files.values(), strict=True):
            assert item["status"] == "added"
            with self._lock:
                assert item["id"] not in self.added.keys() | self.deleted.keys()
                self.added[item["id"]] = content
                self.counts["added"] += 1

    def verify(self, client):
        present, cursor = {}, {}
        while cursor is not None:
            page = ok(client.get("/v1/images", params={"limit": 1000, **cursor}))
            present |= {image["id"]: image["sha256"] for image in page["items"]}
            cursor = page["next_cursor"] and {"cursor": page["next_cursor"]}
        for image_id, content in self.added.items():
            assert present.get(image_id) == hashlib.sha256(content).hexdigest()
        assert not present.keys() & self.deleted.keys()
        for image_id in sorted(self.added)[-10:]:
            assert ok(client.get(f"/v1/images/{image_id}/file")).content == self.added[image_id]
        if present:
            ranked = {example := min(present)}
            for offset in range(0, len(present), 1000):
                ranked.update(
                    ids_of(search(client, positives=[example], limit=1000, offset=offset))
                )
            assert ranked == present.keys()


@pytest.mark.trial
def test_sigkill_at_random_moments_loses_nothing(embedded):
    choices, ledger = random.Random(0), Ledger()
    start_seconds = 1.0
    for kill in range(KILLS):
        server = ForkedServer(embedded.data, "--features", "hog")
        started = time.monotonic()
        server.launch()
        moment = ("writing", "stopping", "starting", "writing")[kill % 4]
        ledger.counts[f"killed while {moment}"] += 1
        if moment == "starting":
            time.sleep(choices.uniform(0, 1.2 * start_seconds))
            server.stop(signal.SIGKILL)
            continue
        server.wait()
        start_seconds = time.monotonic() - started
        ledger.verify(server.client)
        with ThreadPoolExecutor(4) as pool:
            before = ledger.counts["added"]
            writers = [
                pool.submit(
                    ledger.write_until_cut_off, server.client, random.Random(choices.random())
                )
                for _ in range(4)
            ]
            try:
                wait_until(lambda: ledger.counts["added"] > before)  # noqa: B023
                time.sleep(choices.uniform(0, 0.4))
                if moment == "stopping":
                    # The snapshot is written on the way out.
                    server.process.send_signal(signal.SIGTERM)
                    time.sleep(choices.uniform(0, 0.4))
            finally:
                server.process.kill()
            for writer in writers:
                writer.result()
        server.stop(signal.SIGKILL)

    with running(embedded) as client:
        ledger.verify(client)
    stored = {path.stem for path in embedded.data.glob("*/*/*")}
    assert not stored & {hashlib.sha256(each).hexdigest() for each in ledger.deleted.values()}
    found = problems(embedded)
    # All that a kill may leave: files of uploads that were never confirmed.
    assert [each.what for each in found if "belongs to no image" not in each.what] == []
    print(dict(ledger.counts), "deleted", len(ledger.deleted), "strays", len(found))


def open_and_die_at(settings, statement_start):
    @event.listens_for(Engine, "after_cursor_execute")
    def die(connection, cursor, statement, *_):
        if statement.strip().startswith(statement_start):
            os.kill(os.getpid(), signal.SIGKILL)

    Store(settings)


@pytest.mark.trial
def test_a_killed_migration_leaves_nothing_half_made(settings):
    for statement in ("CREATE TABLE tags", "INSERT INTO alembic_version", "INSERT INTO collection"):
        assert call(open_and_die_at, settings, statement) == -signal.SIGKILL
    with running(settings) as client:
        upload_subjects(client, 1)
        assert len(search(client, positives=[1])["results"]) == 3


@pytest.mark.trial
def test_a_full_disk_gives_507_while_searching_goes_on(small_disk):
    def send(seed):
        content = picture("astronaut", seed, format="BMP", side=300)
        return server.client.post("/v1/images", files={"files": content})

    ballast = small_disk / "ballast"
    with ForkedServer(small_disk / "data", "--features", "hog") as server:
        ballast.write_bytes(bytes(3 * 2**20))
        replies = itertools.takewhile(lambda reply: reply.is_success, map(send, itertools.count()))
        confirmed = [reply.json()["items"][0]["id"] for reply in replies]
        assert len(confirmed) > 5
        refused(send(100), 507, "disk is full")
        # Uploads stop short of the end, so that there is room to put things right.
        ok(server.client.delete(f"/v1/images/{confirmed.pop()}"))

        with pytest.raises(OSError, match="No space"), closing(ballast.open("ab", 0)) as file:
            while True:
                file.write(bytes(4096))
        refused(send(101), 507, "disk is full")
        tags = {"tags": [f"{n:200}x{n}" for n in range(200)], "metadata": {"a": "x" * 60_000}}
        changes = (server.client.patch(f"/v1/images/{each}", json=tags) for each in confirmed * 20)
        refused(next(reply for reply in changes if not reply.is_success), 507, "disk is full")
        assert set(ids_of(search(server.client, positives=confirmed[:1], limit=1000))) == set(
            confirmed[1:]
        )
        ok(server.client.post("/v1/search/upload", files={"positives": picture("rocket")}))
        theme = ok(server.client.get("/v1/themes"))["items"][0]
        assert ok(server.client.get(f"/v1/themes/{theme['id']}")) == theme
        server.stop(signal.SIGKILL)

    with ForkedServer(small_disk / "data") as server:
        assert set(ids_of(search(server.client, positives=confirmed[:1], limit=1000))) == set(
            confirmed[1:]
        )
        ballast.unlink()
        confirmed.append(ok(send(102))["items"][0]["id"])
        assert [image["id"] for image in listed(server.client)] == confirmed
        for image_id in confirmed:
            ok(server.client.get(f"/v1/images/{image_id}/file"))
        assert server.stop() == 0
