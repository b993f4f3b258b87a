import subprocess
from dataclasses import replace

import pytest

from app.settings import Settings
from tests.app.api import running
from tests.app.backends import postgres_server, s3_server
from tests.app.pictures import write_pictures


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with s3_server() as environment:
        yield environment


@pytest.fixture
def embedded(tmp_path):
    """HOG features are real and quick, for tests that do not depend on what pictures show."""
    return Settings(tmp_path / "data", features="hog")


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.trial)])
def settings(request, embedded):
    if request.param == "sqlite":
        return embedded
    return replace(embedded, database=request.getfixturevalue("postgres").new_database())


@pytest.fixture
def client(settings):
    with running(settings) as client:
        yield client


@pytest.fixture
def dinov2(settings):
    with running(replace(settings, features="dinov2")) as client:
        yield client


@pytest.fixture
def photos(tmp_path):
    write_pictures(tmp_path / "photos", ("rocket", "coffee"), 2)
    return tmp_path / "photos"


@pytest.fixture
def local(embedded):
    """For what does not depend on the database."""
    with running(embedded) as client:
        yield client


@pytest.fixture(params=["by id", "from tables"])
def by_id_or_from_tables(request, monkeypatch):
    """A few pictures' dates and copies are read as many pictures' are, too."""
    if request.param == "from tables":
        monkeypatch.setattr("app.filtering.tables._FEW", 0)
        monkeypatch.setattr("app.filtering.tables.Tables._unread", lambda *_: 0)


@pytest.fixture
def small_disk(tmp_path):
    """A real file system of 20 MB."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root on Linux")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)
