"""What a ranking is asked for, with its pictures already encoded."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from app import limits
from app.collection.encoding import THUMBNAIL_SIDE, Encoding
from app.collection.filters import Filter
from app.collection.pictures import Pictures, whole_files
from app.search.records import Box, Crop
from core.decoding import TooLargeError, crop, thumbnail
from core.decoding.limits import check_bytes
from core.errors import InputError

_WHOLE = (0.0, 0.0, 1.0, 1.0)


class ExampleFile(NamedTuple):
    """A picture given with a query."""

    name: str
    read: Callable[[], bytes]
    size: int
    positive: bool
    box: Box | None = None
    image_id: int | None = None


class Example(NamedTuple):
    """An example that is not simply a stored picture: a crop or an upload."""

    positive: bool
    code: bytes
    vector: bytes | None
    image_id: int | None = None
    picture: bytes | None = None


@dataclass(frozen=True)
class Given:
    """The examples of one request."""

    positives: Sequence[int] = ()
    negatives: Sequence[int] = ()
    crops: Sequence[Crop] = ()
    files: Sequence[ExampleFile] = ()
    augment: bool = False

    def __post_init__(self) -> None:
        if both := set(self.positives) & set(self.negatives):
            raise InputError(f"Image {min(both)} is given as both a positive and a negative.")
        if len(self.crops) + len(self.files) > limits.PICTURE_EXAMPLES:
            raise InputError(f"A query takes at most {limits.PICTURE_EXAMPLES} files and crops.")


@dataclass(frozen=True)
class Options:
    text: str | None = None
    filter: Filter | None = field(default=None, hash=False)
    exact: bool = True
    fold_duplicates: bool = False
    rerank: bool = True


@dataclass(frozen=True)
class Question:
    """Equal questions get equal rankings from equal collections."""

    epoch: str
    positives: frozenset[int]
    negatives: frozenset[int]
    examples: tuple[Example, ...] = ()
    options: Options = field(default_factory=Options)
    encode_seconds: float = field(default=0, compare=False)

    def __post_init__(self) -> None:
        if len(self.positives) + len(self.negatives) + len(self.examples) > limits.EXAMPLES:
            raise InputError(f"A query or session takes at most {limits.EXAMPLES:,} examples.")

    @property
    def empty(self) -> bool:
        return not (self.positives or self.options.text or any(e.positive for e in self.examples))

    @property
    def marked_right(self) -> frozenset[int]:
        """Stored pictures known to show the thing, whole or in a crop."""
        cropped = {each.image_id for each in self.examples if each.positive and each.image_id}
        return (self.positives | cropped) - self.negatives

    def require_something(self) -> None:
        if self.empty:
            raise InputError("The query is empty: it needs a positive example or some words.")


def encode_examples(
    encoding: Encoding, pictures: Pictures, given: Given
) -> tuple[tuple[Example, ...], float]:
    """The crops and files as examples, and the seconds that took."""
    started = time.perf_counter()
    files = [*given.files, *(_as_file(pictures, each) for each in given.crops)]
    examples = tuple(_encode_file(encoding, file, given.augment) for file in files)
    positives = {each.vector for each in examples if each.positive}
    for file, example in zip(files, examples, strict=True):
        if not example.positive and example.vector in positives:
            raise InputError(f"{file.name} is given as both a positive and a negative.")
    return examples, time.perf_counter() - started


def _as_file(pictures: Pictures, part: Crop) -> ExampleFile:
    original = pictures.original(part.id)
    return ExampleFile(
        original.name, original.read, original.size, part.positive, part.box, part.id
    )


def _encode_file(encoding: Encoding, file: ExampleFile, augment: bool) -> Example:
    with whole_files:
        try:
            check_bytes(file.size)
            image = crop(file.read(), file.box or _WHOLE, min_side=encoding.min_side)
        except InputError as error:
            kind = TooLargeError if isinstance(error, TooLargeError) else InputError
            raise kind(f"{file.name}: {error}") from error
        code, vector = encoding.encode(image, augmented=augment)
        return Example(file.positive, code, vector, file.image_id, thumbnail(image, THUMBNAIL_SIDE))


def ask(encoding: Encoding, pictures: Pictures, given: Given, options: Options) -> Question:
    """The question of one request."""
    if options.text:
        require_words(encoding)
    examples, seconds = encode_examples(encoding, pictures, given)
    positives, negatives = frozenset(given.positives), frozenset(given.negatives)
    return Question(encoding.epoch, positives, negatives, examples, options, seconds)


def require_words(encoding: Encoding) -> None:
    if encoding.text_encoder is None:
        kind = encoding.descriptor.features if encoding.descriptor else "imported"
        raise InputError(
            f"This collection's {kind} features do not understand text. Search by example, "
            "or use siglip2 features."
        )
