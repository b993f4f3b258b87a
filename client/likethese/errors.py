"""What calls raise."""

from typing import Any

from likethese.replies import Outcome


class Error(Exception):
    """The base of the others."""


class UnreachableError(Error):
    """No whole answer came, even after the retries."""


class RefusedError(Error):
    """The server answered with an error. `problem` is its whole reply."""

    def __init__(self, status: int, problem: dict[str, Any]) -> None:
        super().__init__(status, problem)
        self.status = status
        self.problem = problem

    @property
    def type(self) -> str:
        """What went wrong, such as `unknown-images`; `about:blank` if a proxy answered."""
        return str(self.problem.get("type", "about:blank"))

    def __str__(self) -> str:
        return str(self.problem["detail"])


class AccessError(RefusedError):
    """401 and 403."""


class NotFoundError(RefusedError):
    """404."""


class ConflictError(RefusedError):
    """409."""


class InvalidError(RefusedError):
    """413 and 422."""


class UploadError(Error):
    """An upload stopped. `outcomes` are those of the files before that, in order."""

    def __init__(self, reason: str, outcomes: list[Outcome]) -> None:
        super().__init__(reason, outcomes)
        self.outcomes = outcomes

    def __str__(self) -> str:
        return f"The upload stopped after {len(self.outcomes):,} files. {self.args[0]}"
