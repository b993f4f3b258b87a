"""The calls that recognise pictures, and check and choose their labels."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from likethese._examples import each_of, ids_of, in_chunks, is_content, name_of, read
from likethese._http import Http
from likethese._packing import packed
from likethese.arguments import Content, FilePath, Filter, Stored
from likethese.replies import Concept, ImportedLabels, Label, Mistake, Prediction, parse

_FILES_AT_ONCE = 32
_IDS_AT_ONCE = 1000


class Labels:
    """A part of `Collection`. `by` is a metadata key whose values are classes."""

    _http: Http

    def classify(
        self,
        images: Stored | Content | Iterable[Stored | Content],
        *,
        by: str | None = None,
        limit: int | None = None,
    ) -> list[list[Label]]:
        """Each picture's classes, or else saved concepts, best first. A file must be a `Path`."""
        items, form = [], {"by": by, "limit": limit}
        for are_files, run in groupby(each_of(images), is_content):
            for some in in_chunks(run, _FILES_AT_ONCE if are_files else _IDS_AT_ONCE):
                if are_files:
                    items += self._form("classify", form, _parts(some))
                else:
                    items += self._form("classify", form | {"ids": ids_of(self._http, some)})
        return [parse(list[Label], each["labels"]) for each in items]

    def encode(self, given: str | Content | Iterable[str | Content]) -> list[list[float]]:
        """The vector of each file or text. A file must be a `Path`. Nothing is stored."""
        items = []
        for are_files, run in groupby(each_of(given), is_content):
            for some in in_chunks(run, _FILES_AT_ONCE):
                texts = (("texts", (None, text)) for text in some)
                items += self._form("features", {}, _parts(some) if are_files else list(texts))
        return [each["vector"] for each in items]

    def import_labels(
        self,
        path: FilePath,
        *,
        by: str | None = None,
        partial: bool = False,
        overwrite: bool = False,
    ) -> ImportedLabels:
        """COCO, YOLO, VOC, CSV or class folders, as a file, a folder or a zip.

        With `partial`, the pictures may show more than their labels say.
        """
        form, files = (
            {"by": by, "partial": partial, "overwrite": overwrite},
            [("file", packed(Path(path)))],
        )
        reply = self._http.call("POST", "labels/import", form=form, files=files, slow=True)
        return parse(ImportedLabels, reply)

    def predictions(
        self, by: str, filter: Filter | None = None, *, min_probability: float | None = None
    ) -> Iterator[Prediction]:
        """The pictures without a class, by their likely one. Among many, a class may come again."""
        groups = self._http.pages(
            "predictions", by=by, filter=filter, min_probability=min_probability
        )
        return (parse(Prediction, each) for each in groups)

    def mistakes(
        self,
        *,
        by: str | None = None,
        concept: str | Concept | None = None,
        filter: Filter | None = None,
        limit: int | None = None,
    ) -> list[Mistake]:
        """Labels that are probably wrong, the likeliest first."""
        query = {"by": by, "concept": _name(concept), "filter": filter, "limit": limit}
        found = self._http.call("GET", "mistakes", query=query, slow=True)
        return parse(list[Mistake], found["items"])

    def label(
        self,
        images: Stored | Iterable[Stored],
        label: Any,
        *,
        by: str | None = None,
        concept: str | Concept | None = None,
        checked: bool = False,
        overwrite: bool = True,
    ) -> None:
        """A class, or for a concept True or False. `mistakes` leaves out what was `checked`."""
        body = {"label": label, "by": by, "concept": _name(concept)}
        body |= {"checked": checked, "overwrite": overwrite}
        for ids in in_chunks(ids_of(self._http, images), _IDS_AT_ONCE):
            self._http.call("POST", "labels", body=body | {"ids": ids}, slow=True)

    def sample(
        self,
        size: int,
        method: Literal["random", "diverse"] = "random",
        *,
        filter: Filter | None = None,
        seed: int = 0,
    ) -> list[int]:
        """The ids of some pictures. The same seed gives the same ones."""
        body = {"size": size, "method": method, "filter": filter, "seed": seed}
        return parse(list[int], self._http.call("POST", "sample", body=body, slow=True)["ids"])

    def _form(self, path: str, form: Any, files: Any = None) -> Any:
        return self._http.call("POST", path, form=form, files=files, slow=True)["items"]


def _parts(files: list[Content]) -> list[Any]:
    return [("files", (name_of(file), read(file))) for file in files]


def _name(concept: str | Concept | None) -> str | None:
    return concept.name if isinstance(concept, Concept) else concept
