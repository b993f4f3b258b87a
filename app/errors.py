"""Failures that are not bugs, each with a message for the user.

Over REST each is a problem with a `status` and a `type`. Programs branch on the type, so it never
changes, and docs/api.md lists it. Any other `InputError` is `invalid`.
"""

from collections.abc import Iterable

from core.errors import InputError


class ServiceError(InputError):
    status, type = 422, "invalid"


class InvalidFieldError(ServiceError):
    def __init__(self, field: str, message: str) -> None:
        self.field = field
        super().__init__(message)


class UnauthorizedError(ServiceError):
    status, type = 401, "wrong-key"


class KeyRequiredError(UnauthorizedError):
    type = "key-required"


class ForbiddenError(ServiceError):
    status, type = 403, "forbidden"


class SearchOnlyError(ForbiddenError):
    type = "search-only"


class NotFoundError(ServiceError):
    status, type = 404, "not-found"


class UnknownPicturesError(NotFoundError):
    """They were deleted, are missing, or never were."""

    type = "unknown-images"

    def __init__(self, ids: Iterable[int]) -> None:
        self.ids = sorted(ids)
        others = f", or with {len(self.ids) - 1:,} more of those given" if self.ids[1:] else ""
        super().__init__(f"There is no image with id {self.ids[0]}{others}.")


class UnreadableError(NotFoundError):
    """Of a picture's file. The message may name it."""

    type = "unreadable-image"

    def __init__(self, image_id: int, message: str) -> None:
        self.image_id = image_id
        super().__init__(message)


class UnknownCollectionError(NotFoundError):
    """Also for one that the caller's key may not use, which must look the same."""

    type = "unknown-collection"

    def __init__(self, name: str) -> None:
        super().__init__(f"There is no collection named {name!r}.")


class StalledError(ServiceError):
    status, type = 408, "stalled"


class ConflictError(ServiceError):
    status, type = 409, "conflict"


class ReencodedError(ConflictError):
    type = "reencoded"

    def __init__(self) -> None:
        super().__init__("The collection was re-encoded meanwhile. Try again.")


class LostRankingError(ConflictError):
    type = "ranking-lost"

    def __init__(self) -> None:
        super().__init__(
            "The session, or a picture that was ranked, has changed since that ranking. "
            "Ask again without `ranking_id`."
        )


class BusyError(ServiceError):
    status, type = 429, "busy"


class SavedButUnrankedError(ServiceError):
    """Unlike the cause, this must not invite the caller to send the change again."""

    status, type = 500, "saved-but-unranked"

    def __init__(self, session_id: int, cause: InputError) -> None:
        super().__init__(f"Session {session_id} was saved, but could not be ranked. {cause}")


class UnavailableError(ServiceError):
    status, type = 503, "unavailable"


class DiskFullError(ServiceError):
    status, type = 507, "disk-full"

    def __init__(self) -> None:
        super().__init__("The disk is full. Free some space and try again; nothing was lost.")
