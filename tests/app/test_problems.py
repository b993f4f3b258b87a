"""Programs branch on a problem's `type`, so each is fixed and documented."""

import re
from pathlib import Path

from app.api.problems import TYPES
from tests.app.api import bearer, running
from tests.app.pictures import picture


def test_the_manual_lists_every_type():
    manual = "".join(page.read_text() for page in Path(__file__).parents[2].glob("docs/**/*.md"))
    assert set(re.findall(r"^\| [45]\d\d(?:, \d+)? \| `([a-z-]+)` \|", manual, re.M)) == TYPES


def test_problems_with_one_status_are_told_apart_by_type(embedded):
    def told(method, path, **request):
        problem = client.request(method, path, **request).json()
        return problem["status"], problem["type"], *filter(None, [problem.get("field")])

    with running(embedded, key_required=True) as client:
        searcher = bearer(client, can_write=False, only_searches=True)
        reader = bearer(client, can_write=False)
        assert told("GET", "/v1/stats") == (401, "key-required")
        assert told("GET", "/v1/stats", headers={"Authorization": "Bearer x"}) == (401, "wrong-key")
        assert told("GET", "/v1/stats", headers=searcher) == (403, "search-only")
        assert told("DELETE", "/v1/missing", headers=reader) == (403, "forbidden")
        client.headers.update(bearer(client, can_write=True))
        assert told("GET", "/v1/nothing") == (404, "no-such-call")
        assert told("GET", "/v1/collections/none/stats") == (404, "unknown-collection")
        assert told("GET", "/v1/images/7") == (404, "unknown-images")
        assert told("GET", "/v1/sessions/7") == (404, "not-found")
        assert told("POST", "/v1/search", json={}) == (422, "invalid")
        assert told("POST", "/v1/search", json={"positives": ["a"]}) == (
            422,
            "invalid",
            "positives",
        )
        form = {"files": {"files": picture("rocket")}, "data": {"metadata": "[]"}}
        assert told("POST", "/v1/images", **form) == (422, "invalid", "metadata")
        assert told("POST", "/v1/search", content=b" " * 2**21) == (413, "too-large")
