"""The real command in a real process that starts at once, for tests that kill it again and again.

Each is forked from one parent that has already done the slow imports.
"""

import multiprocessing
import os
import sys
import tempfile
from contextlib import suppress

from tests.app.processes import Server

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["app.server", "app.cli.main", "alembic.command", "psycopg", "tests.app.forked"]
)


def _main(arguments, log, environment):
    from app.cli.main import main

    os.environ.clear()
    os.environ.update(environment)
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(descriptor, stream)
    sys.argv = arguments
    main()


class _Process:
    """As much of `subprocess.Popen` as a `Server` uses."""

    def __init__(self, target, *arguments):
        self._process = _FORKS.Process(target=target, args=arguments)
        self._process.start()
        self.pid = self._process.pid
        self.kill = self._process.kill

    def poll(self):
        return self._process.exitcode

    def send_signal(self, how):
        if self.poll() is None:
            # Its parent may have reaped it without our having heard yet.
            with suppress(ProcessLookupError):
                os.kill(self.pid, how)

    def wait(self, seconds):
        self._process.join(seconds)
        assert self.poll() is not None, "the process did not end"
        return self.poll()


def call(target, *arguments):
    """Runs a function in a process of its own, and returns the exit status."""
    return _Process(target, *arguments).wait(120)


class ForkedServer(Server):
    def launch(self):
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        self.process = _Process(_main, list(map(str, self._command)), self._log.name, self._env)
        return self
