"""A folder of labels as a zip. Its pictures are on the server already, so only their hashes go."""

import hashlib
import io
import os
import zipfile
from pathlib import Path

from likethese._examples import as_text

_LABELS = (".json", ".jsonl", ".xml", ".txt", ".csv", ".tsv", ".yaml", ".yml", ".names", ".labels")


def packed(path: Path) -> tuple[str, bytes]:
    """The name and the content of the file to send."""
    path = path.resolve(strict=True)
    if path.is_file() and path.suffix.lower() not in (".yaml", ".yml"):
        return as_text(path.name), path.read_bytes()
    root, buffer = path if path.is_dir() else path.parent, io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = as_text(str(root)).encode()
        for folder, inner, names in os.walk(root, followlinks=True):
            here = Path(folder).resolve()
            inner[:] = [
                name
                for name in inner
                if not name.startswith(".")
                and not here.is_relative_to(Path(folder, name).resolve())
            ]
            for file in filter(Path.is_file, (Path(folder, name) for name in names)):
                entry = zipfile.ZipInfo(as_text(file.relative_to(root).as_posix()))
                if file.suffix.lower() in _LABELS:
                    archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED)
                    continue
                with file.open("rb") as opened:
                    entry.comment = hashlib.file_digest(opened, "sha256").hexdigest().encode()
                archive.writestr(entry, b"")
    return "labels.zip", buffer.getvalue()
