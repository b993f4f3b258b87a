"""Example files as a question."""

from collections.abc import Sequence

from app import limits
from app.codes.current import CurrentCodes
from app.pictures.originals import Originals, file_hash
from app.search.question import Asked, ExampleFile, Question, encode_question
from app.storage import contents
from core.errors import InputError


def question_of(
    current: CurrentCodes, files: Sequence[ExampleFile], text: str | None, without: str | None
) -> Question:
    """A file that the collection holds judges that picture, which exports then call confirmed."""
    if len(files) > limits.EXAMPLES:
        raise InputError(f"A lesson takes at most {limits.EXAMPLES:,} files.")
    ids: dict[bool, list[int]] = {True: [], False: []}
    outside = []
    for file in files:
        with file.open() as opened:
            sha256 = file_hash(opened)
        with current.store.database.read() as connection:
            row = contents.identical(connection, sha256)
        if row and not row.missing_since:
            ids[file.positive].append(row.id)
        else:
            outside.append(file)
    if len(outside) > limits.PICTURE_EXAMPLES:
        raise InputError(
            f"{len(outside):,} of the examples are not in the collection, and the limit is "
            f"{limits.PICTURE_EXAMPLES}. Add them first, or teach with some at a time."
        )
    asked = Asked(ids[True], ids[False], files=outside, text=text, without=without)
    return encode_question(asked, current.encoding(), Originals(current.store))
