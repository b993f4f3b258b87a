"""The API keeps to its description. TEST_EXAMPLES=200 makes the long run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.app.api import ok, upload_subjects
from tests.app.forked import ForkedServer

EXAMPLES = os.environ.get("TEST_EXAMPLES", "4")
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)


@pytest.mark.trial
def test_schemathesis_finds_no_fault(settings, tmp_path):
    database = ("--database", settings.database) if settings.database else ()
    with ForkedServer(settings.data, "--features", "hog", *database) as server:
        upload_subjects(server.client)
        for image_id in range(1, 4):
            session = ok(server.client.post("/v1/sessions", json={"positives": [image_id]}))
        ok(server.client.post("/v1/concepts", json={"name": "0", "session_id": session["id"]}))
        phases = "coverage,fuzzing,stateful" if "TEST_EXAMPLES" in os.environ else "fuzzing"
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
        ]
        command += [
            "--checks",
            CHECKS,
            "--phases",
            phases,
            "--max-examples",
            EXAMPLES,
            "--seed",
            "1",
        ]
        command += ["--suppress-health-check", "all", "--generation-database", "none"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert '"level": "error"' not in server.output()
    print(done.stdout[-1500:])
