"""Any number of files, in requests of a bounded size."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from likethese._companions import Named, groups, is_sidecar, runs
from likethese._examples import as_text, each_of, name_of, read
from likethese._http import Http, as_json
from likethese.arguments import Content, Upload
from likethese.errors import Error, InvalidError, UploadError
from likethese.replies import Outcome, parse

_BATCH_BYTES = 64 * 2**20
_ITEMS_BYTES = 4 * 2**20
# A form writes a quote as %22, so a name that holds just that needs one more 25.
_LIKE_A_QUOTE = re.compile(r"%(?=(25)*22)")


@dataclass
class _File:
    place: int
    name: str
    folder: str
    external_id: str | None
    content: Path | bytes = b""
    size: int = 0
    item: str = "{}"
    error: str | None = None

    def failure(self, reason: str) -> Outcome:
        return Outcome(self.name, "failed", external_id=self.external_id, error=reason)


def upload(
    http: Http, given: Any, shared: Mapping[str, Any], batch_size: int, progress: bool | None
) -> list[Outcome]:
    uploads = (each for one in each_of(given) for each in _expanded(one))
    named = (_named(place, each) for place, each in enumerate(uploads))
    whole = list(named) if isinstance(given, Sized | os.PathLike | str) else None
    together = (group for run in ([whole] if whole else runs(named)) for group in groups(run))
    outcomes: dict[int, Outcome] = {}
    failed, hidden = 0, None if progress is None else not progress
    with tqdm(
        desc="Uploading", total=len(whole or ()) or None, unit=" files", disable=hidden
    ) as bar:
        for batch in _batches((list(map(_prepared, group)) for group in together), batch_size):
            places = [file.place for group in batch for file in group]
            try:
                for place, outcome in zip(places, _send(http, batch, shared), strict=True):
                    outcomes[place] = outcome
                    failed += outcome.status == "failed"
            except (Error, OSError) as error:
                raise UploadError(str(error), _in_order(outcomes)) from error
            bar.set_postfix(failed=failed, refresh=False)
            bar.update(len(places))
    return _in_order(outcomes)


def _in_order(outcomes: Mapping[int, Outcome]) -> list[Outcome]:
    """Up to the first file that has none."""
    return [outcomes[place] for place in takewhile(outcomes.__contains__, count())]


def _expanded(given: Any) -> Iterator[Upload]:
    """A folder stands for its files, which are named by their paths within it."""
    if isinstance(given, Upload):
        yield given
    elif isinstance(given, str | os.PathLike) and os.path.isdir(given):  # noqa: PTH112 (never raises)
        unlisted: list[OSError] = []
        for folder, folders, names in os.walk(Path(given), onerror=unlisted.append):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
                yield Upload(path, name=path.relative_to(given).as_posix())
        yield from (Upload(error.filename) for error in unlisted)  # So that each fails aloud.
    else:
        yield Upload(given)


def _content(given: Upload) -> Content:
    return Path(given.file) if isinstance(given.file, str) else given.file


def _named(place: int, given: Upload) -> Named:
    content = _content(given)
    folder = str(Path(content).parent) if isinstance(content, os.PathLike) else ""
    return Named(place, given, as_text(given.name) if given.name else name_of(content), folder)


def _prepared(named: Named) -> _File:
    given, content = named.upload, _content(named.upload)
    file = _File(named.place, named.name, named.folder, given.external_id)
    item = {name: value for name, value in vars(given).items() if name not in ("file", "name")}
    try:
        file.item = as_json({name: value for name, value in item.items() if value is not None})
        if isinstance(content, os.PathLike):
            path = Path(content)
            if path.exists() and not path.is_file():
                return replace(file, error="not a file that can be read")
            return replace(file, content=path, size=path.stat().st_size)
        data = read(content)
        return replace(file, content=data, size=len(data))
    except (OSError, TypeError, ValueError) as error:
        return replace(file, error=str(error))


def _batches(together: Iterable[list[_File]], most: int) -> Iterator[list[list[_File]]]:
    batch: list[list[_File]] = []
    for group in together:
        if batch and not _fit([file for each in (*batch, group) for file in each], most):
            yield batch
            batch = []
        batch.append(group)
    if batch:
        yield batch


def _fit(files: list[_File], most: int) -> bool:
    external_ids = [file.external_id for file in files if file.external_id is not None]
    return (
        len(files) <= most
        and sum(file.size for file in files) <= _BATCH_BYTES
        and sum(len(file.item) + 1 for file in files) <= _ITEMS_BYTES
        and len(set(map(str, external_ids))) == len(external_ids)
        # A sidecar must not meet its picture's namesake from another folder.
        and not (any(is_sidecar(f.name) for f in files) and len({f.folder for f in files}) > 1)
    )


def _send(http: Http, batch: list[list[_File]], shared: Mapping[str, Any]) -> Iterator[Outcome]:
    """A request that is refused as a whole is halved, until the file at fault fails alone."""
    files = [file for group in batch for file in group]
    try:
        yield from _post(http, files, shared)
    except InvalidError as error:
        if error.problem.get("field") in shared:
            raise  # The fault is in a field that all files share.
        if len(files) == 1:
            yield files[0].failure(str(error))
            return
        parts = batch if len(batch) > 1 else [[file] for file in files]
        for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :]):
            yield from _send(http, half, shared)


def _post(http: Http, files: list[_File], shared: Mapping[str, Any]) -> list[Outcome]:
    with ExitStack() as stack:
        parts, items = [], []
        for file in (each for each in files if each.error is None):
            content: Any = file.content
            try:
                if isinstance(content, Path):
                    content = stack.enter_context(content.open("rb"))
            except OSError as error:
                file.error = str(error)
                continue
            parts.append(("files", (_LIKE_A_QUOTE.sub("%25", file.name), content)))
            items.append(file.item)
        form = {**shared, "items": f"[{','.join(items)}]"}
        reply = parts and http.call("POST", "images", form=form, files=parts, slow=True)["items"]
    answers = (parse(Outcome, each) for each in reply)
    return [next(answers) if file.error is None else file.failure(file.error) for file in files]
