"""Real PostgreSQL and S3 servers on loopback, for as long as the tests run."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import obstore
import psycopg
import pytest

from tests.app.processes import wait_until

_TOOLS = Path(__file__).parents[2] / ".tools" / "bin"


def unavailable(message):
    """CI installs everything, so there a skip would hide a broken installation."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(message)


def _program(name, what):
    folders = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), _TOOLS]
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    return Path(found) if found else unavailable(f"{what} is not installed (no `{name}`)")


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


class Postgres:
    def __init__(self, port):
        self._server = f"postgresql://tester@127.0.0.1:{port}"

    def run(self, statement):
        with psycopg.connect(f"{self._server}/postgres", autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self):
        """A schema of its own, which is much quicker to make than a database."""
        name = f"test_{uuid.uuid4().hex}"
        self.run(f"CREATE SCHEMA {name}")
        return f"{self._server}/postgres?options=-csearch_path%3D{name}"

    def drop_connections(self):
        self.run(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
        )


@contextmanager
def postgres_server():
    programs = _program("initdb", "PostgreSQL").resolve().parent
    [port] = free_ports(1)
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [programs / program, "-D", "db", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        call("initdb", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-p {port} -h 127.0.0.1 -k '' -F -N 300"
        call("pg_ctl", "-w", "-l", "log", "-o", options, "start")
        try:
            yield Postgres(port)
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


@contextmanager
def s3_server():
    """Yields the environment that reaches it. It has one bucket, `pictures`."""
    weed = _program("weed", "SeaweedFS")
    ports = iter(free_ports(8))
    s3_port = next(ports)
    command = [weed, "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=."]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=32", "-master.telemetry=false"]
    command += [f"-s3.port={s3_port}", f"-s3.port.grpc={next(ports)}", "-s3.port.iceberg=0"]
    for part in ("master", "volume", "filer"):
        command += [f"-{part}.port={next(ports)}", f"-{part}.port.grpc={next(ports)}"]
    # With keys given, the client looks for none elsewhere.
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3_port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "tester",
        "AWS_SECRET_ACCESS_KEY": uuid.uuid4().hex,
    }

    def bucket_works():
        assert process.poll() is None, "SeaweedFS stopped"
        with suppress(obstore.exceptions.BaseError, OSError), patch.dict(os.environ, environment):
            # The first write makes the bucket.
            return obstore.store.S3Store("pictures", retry_config={"max_retries": 0}).put("a", b"a")

    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment | {"HOME": folder},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            wait_until(bucket_works, 60)
            yield environment
        finally:
            process.kill()
            process.wait()
