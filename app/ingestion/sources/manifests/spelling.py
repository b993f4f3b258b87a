"""Finding a file whose path differs only in Unicode form, as macOS writes accents apart."""

import os
import unicodedata
from functools import lru_cache
from pathlib import Path

_FOLDERS_KEPT = 1024


class DiskSpelling:
    """For one run, as it remembers what folders held."""

    def __init__(self) -> None:
        self._names = lru_cache(_FOLDERS_KEPT)(_names_by_normal_form)

    def find(self, path: Path) -> Path:
        """As the disk spells it, as far as it is there."""
        if str(path).isascii() or os.path.lexists(path):
            return path
        found = Path(path.anchor)
        for name in path.relative_to(found).parts:
            if not (name.isascii() or os.path.lexists(found / name)):
                name = self._names(found).get(unicodedata.normalize("NFC", name), name)
            found /= name
        return found


def _names_by_normal_form(folder: Path) -> dict[str, str]:
    try:
        names = [each.name for each in folder.iterdir() if not each.name.isascii()]
    except OSError:
        return {}
    return {unicodedata.normalize("NFC", name): name for name in sorted(names)}
