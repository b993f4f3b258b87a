"""Hearing from the operating system which paths have changed."""

import errno
import platform
import sys
import time
from pathlib import Path

_WAIT_MS = 500
_QUIET_MS = 300  # Long enough to see both halves of a move or a save.
_LONGEST_MS = 3000


class Events:
    """This one hears nothing."""

    def __init__(self, gap: str | None = None) -> None:
        self.gap = gap
        """Why some changes may go unheard, if that is known."""

    def watch(self, folder: Path) -> None:
        """Call for each folder before listing it."""

    def changes(self) -> set[Path]:
        """Waits a moment at most for the first. A root stands for changes that were not kept."""
        time.sleep(_WAIT_MS / 1000)
        return set()

    def close(self) -> None:
        pass


class _Inotify(Events):
    """Linux, a folder at a time.

    watchfiles will not do there: it ends the watch for good when a file whose name is not UTF-8 is
    so much as opened, and silently stops adding folders at the first that it cannot watch.
    """

    def __init__(self, roots: list[Path]) -> None:
        from inotify_simple import INotify, flags

        self._roots = roots
        self._flags = flags
        self._folders: dict[int, set[Path]] = {}
        self._inotify = INotify()
        on_windows_drive = "microsoft" in platform.release().lower() and any(
            root.is_relative_to("/mnt") for root in roots
        )
        super().__init__("WSL hears nothing from Windows drives" if on_windows_drive else None)

    def watch(self, folder: Path) -> None:
        flags = self._flags
        wanted = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
        wanted |= flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB
        try:
            watch = self._inotify.add_watch(folder, wanted)
        except OSError as error:
            # Any other failure is the folder's own, which the walk reports.
            if error.errno in (errno.ENOSPC, errno.ENOMEM):
                self.gap = "out of watches; raise the sysctl fs.inotify.max_user_watches"
        else:
            # A folder keeps its watch when it is renamed, and links can give it several names.
            self._folders[watch] = {folder, *filter(Path.is_dir, self._folders.get(watch, ()))}

    def changes(self) -> set[Path]:
        changed: set[Path] = set()
        wait, deadline = _WAIT_MS, time.monotonic() + _LONGEST_MS / 1000
        while time.monotonic() < deadline and (events := self._inotify.read(wait)):
            wait = _QUIET_MS
            for event in events:
                if event.mask & self._flags.Q_OVERFLOW:
                    changed.update(self._roots)
                elif event.mask & self._flags.IGNORED:
                    self._folders.pop(event.wd, None)
                else:
                    changed.update(each / event.name for each in self._folders.get(event.wd, ()))
        return changed

    def close(self) -> None:
        self._inotify.close()


class _WholeTrees(Events):
    """macOS and Windows, which watch all below a folder at once."""

    def __init__(self, roots: list[Path]) -> None:
        import watchfiles

        super().__init__()
        self._batches = watchfiles.watch(
            *roots,
            watch_filter=None,
            step=_QUIET_MS,
            debounce=_LONGEST_MS,
            rust_timeout=_WAIT_MS,
            yield_on_timeout=True,
        )
        next(self._batches)  # Only now is the watch set.

    def changes(self) -> set[Path]:
        try:
            return {Path(path) for _, path in next(self._batches)}
        except (OSError, RuntimeError, StopIteration) as error:
            self.gap = self.gap or str(error)
            return super().changes()

    def close(self) -> None:
        self._batches.close()


def listen(roots: list[Path]) -> Events:
    if not roots:
        return Events()
    try:
        return (_Inotify if sys.platform == "linux" else _WholeTrees)(roots)
    except (OSError, RuntimeError) as error:
        return Events(str(error))
