"""Where the system will not say who is calling, a secret stands in for the server's account."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import structlog

from core.durable import atomic_path

log = structlog.get_logger()


@contextmanager
def published(token: str, port: int) -> Iterator[None]:
    """In a file that only this account can read, where the client looks for it."""
    with ExitStack() as stack:
        try:
            path = Path.home() / ".likethese-tokens" / str(port)
            path.parent.mkdir(0o700, exist_ok=True)
            with atomic_path(path) as partial:
                partial.write_text(token)
            stack.callback(path.unlink, missing_ok=True)
        except (OSError, RuntimeError) as error:
            log.warning("the client must be given the link's token as its key", reason=str(error))
        yield
