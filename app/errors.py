"""Failures that are not bugs, each with a message for the user."""

from collections.abc import Iterable

from core.errors import InputError


class NotFoundError(InputError):
    pass


class UnknownPicturesError(NotFoundError):
    """They were deleted, are missing, or never were."""

    def __init__(self, ids: Iterable[int]) -> None:
        self.ids = sorted(ids)
        others = f", or with {len(self.ids) - 1:,} more of those given" if self.ids[1:] else ""
        super().__init__(f"There is no image with id {self.ids[0]}{others}.")


class UnreadableError(NotFoundError):
    """Of a picture's file. The message may name it."""

    def __init__(self, image_id: int, message: str) -> None:
        self.image_id = image_id
        super().__init__(message)


class UnknownCollectionError(NotFoundError):
    """Also for one that the caller's key may not use, which must look the same."""

    def __init__(self, name: str) -> None:
        super().__init__(f"There is no collection named {name!r}.")


class ConflictError(InputError):
    pass


class ReencodedError(ConflictError):
    def __init__(self) -> None:
        super().__init__("The collection was re-encoded meanwhile. Try again.")


class UnauthorizedError(InputError):
    pass


class ForbiddenError(InputError):
    pass


class StalledError(InputError):
    pass


class BusyError(InputError):
    pass


class UnavailableError(InputError):
    pass


class SavedButUnrankedError(InputError):
    """Unlike the cause, this must not invite the caller to send the change again."""

    def __init__(self, session_id: int, cause: InputError) -> None:
        super().__init__(f"Session {session_id} was saved, but could not be ranked. {cause}")


class DiskFullError(InputError):
    def __init__(self) -> None:
        super().__init__("The disk is full. Free some space and try again; nothing was lost.")
