"""Running one job on several cores."""

import os
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import suppress

_CAN_PIN = hasattr(os, "sched_setaffinity")


def available_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if _CAN_PIN else list(range(os.cpu_count() or 1))


def _pin(core: int) -> None:
    if _CAN_PIN:
        with suppress(OSError):  # The core has been taken from this process since.
            os.sched_setaffinity(0, {core})


class Cores:
    """A thread for each core, pinned to it: Linux often wakes two threads on the same one, and
    takes longer than a query lasts to move them apart."""

    def __init__(self, most: int | None = None) -> None:
        cores = available_cores()
        self.count = min(most or len(cores), len(cores))
        self._threads = [ThreadPoolExecutor(1, "scan", _pin, (core,)) for core in cores]
        self._next = os.getpid()  # So that short jobs do not all choose the first cores.

    def run(self, work: Callable[[int], None], count: int) -> None:
        """Call `work(0)` to `work(count - 1)` at once. They draw on one supply of work, so when any
        returns, those that have not begun are not needed."""
        if count == 1:
            work(0)
            return
        first = self._next = self._next + count
        threads = [self._threads[(first + n) % len(self._threads)] for n in range(count)]
        calls = [thread.submit(work, number) for number, thread in enumerate(threads)]
        wait(calls, return_when=FIRST_COMPLETED)
        for call in [call for call in calls if not call.cancel()]:
            call.result()

    def close(self) -> None:
        self.count = 1
        for thread in self._threads:
            thread.shutdown()
