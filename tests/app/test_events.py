"""Each system's way of hearing of changes. Both run on Linux."""

import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from app.ingestion.sources.folders.events import listen
from tests.app.processes import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")


def assert_hears_a_new_file(folder):
    with closing(listen([folder])) as events:
        events.watch(folder)
        (folder / "new.jpg").touch()
        wait_until(lambda: folder / "new.jpg" in events.changes())
        assert events.gap is None


def test_the_watch_for_macos_and_windows_hears_a_new_file(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "app.ingestion.sources.folders.events.sys", SimpleNamespace(platform="darwin")
    )
    assert_hears_a_new_file(tmp_path)


def test_under_wsl_only_windows_drives_are_left_to_scans(tmp_path, monkeypatch):
    monkeypatch.setattr("platform.release", lambda: "5.15.153.1-microsoft-standard-WSL2")
    assert_hears_a_new_file(tmp_path)
    with closing(listen([Path("/mnt/c/Pictures")])) as events:
        assert "WSL" in events.gap
