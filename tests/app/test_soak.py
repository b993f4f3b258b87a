"""32 mixed clients at full speed. TEST_SECONDS=600 makes the long run, which also weighs memory."""

import os
import random
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from tests.app.api import listed, ok, upload
from tests.app.forked import ForkedServer
from tests.app.pictures import noise

SECONDS = float(os.environ.get("TEST_SECONDS", "4"))
CLIENTS = 32
PICTURES = 600  # Uploads and deletes draw on these, so the collection stays about one size.


def requests_of_one_client(http, choose, ids):
    """Yields each response, endlessly. Others delete what it uses, so 404s are in order."""

    def some(count):
        return choose.sample(ids[-PICTURES:], count)

    def file():
        return noise(choose.randrange(PICTURES))

    while True:
        uploaded = http.post("/v1/images", files=[("files", file()), ("files", file())])
        yield uploaded
        ids += [
            item["id"] for item in uploaded.json().get("items", []) if item["status"] == "added"
        ]
        first, second, third = some(3)
        yield http.post("/v1/search", json={"positives": [first], "negatives": [second]})
        yield http.post("/v1/search/upload", files={"positives": file()})
        yield http.get(f"/v1/images/{first}/thumbnail")
        yield http.get(f"/v1/images/{second}/file")
        yield http.patch(f"/v1/images/{third}", json={"tags": [choose.choice("ab")]})
        yield http.get("/v1/images", params={"filter": '{"tags": ["a"]}', "limit": 20})
        yield http.get(choose.choice(["/v1/stats", "/v1/facets", "/metrics", "/v1/concepts"]))
        query = {"positives": [first], "filter": {"tags": ["a"]}, "fold_duplicates": True}
        yield (started := http.post("/v1/sessions", json=query))
        if started.is_success:
            session_id = started.json()["id"]
            session = f"/v1/sessions/{session_id}"
            crops = [{"id": third, "box": [0, 0, 0.5, 0.5]}]
            yield http.post(f"{session}/feedback", json={"negatives": [second], "crops": crops})
            yield http.delete(f"/v1/images/{choose.choice([first, second, third])}")
            yield http.get(session, params={"offset": 20})
            yield http.get(f"{session}/export", params={"format": choose.choice(["csv", "zip"])})
            saved = http.post("/v1/concepts", json={"name": session, "session_id": session_id})
            yield saved
            yield http.delete(f"/v1/concepts/{saved.json().get('id', 0)}")
            yield http.post(f"{session}/undo")
        yield http.delete(f"/v1/images/{some(1)[0]}")


@pytest.mark.trial
def test_mixed_clients_meet_no_server_error(embedded):
    features = os.environ.get("TEST_FEATURES", "hog")
    with ForkedServer(embedded.data, "--features", features) as server:
        upload(server.client, {f"{seed}.png": noise(seed) for seed in range(PICTURES // 6)})
        ids = [image["id"] for image in listed(server.client)]
        deadline = time.monotonic() + SECONDS

        def client(seed):
            statuses = Counter()
            with httpx.Client(
                base_url=server.url, timeout=120, trust_env=False, verify=False
            ) as http:
                for response in requests_of_one_client(http, random.Random(seed), ids):
                    statuses[response.status_code] += 1
                    if time.monotonic() > deadline:
                        break
            return statuses

        megabytes = []
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(client, seed) for seed in range(CLIENTS)]
            for _ in range(100):
                time.sleep(SECONDS / 100)
                megabytes.append(psutil.Process(server.process.pid).memory_info().rss / 2**20)
        statuses = sum((each.result() for each in clients), Counter())
        errors = [line for line in server.output().splitlines() if '"level": "error"' in line]
        assert ok(server.client.get("/v1/stats"))["images"] == len(listed(server.client))
    tenths = [round(statistics.median(megabytes[at : at + 10])) for at in range(0, 100, 10)]
    print("statuses", dict(statuses), "resident MiB in each tenth", tenths)
    assert errors == []
    assert max(statuses) < 500
    assert statuses[200] >= CLIENTS
    if SECONDS >= 300:
        assert tenths[-1] < 1.05 * tenths[5]
