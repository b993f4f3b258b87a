"""Reading what their files say of the pictures that were indexed without that."""

from collections.abc import Callable

from app.codes.current import CurrentCodes


class FactFiller:
    def __init__(self, current: CurrentCodes) -> None:
        self._current = current
        self.waiting = 0

    def fill(self, go_on: Callable[[], bool]) -> None:
        """After the first call, it costs nothing."""
