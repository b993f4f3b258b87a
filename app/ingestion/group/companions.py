"""Whether a RAW or a video is the companion of the still whose name it shares."""

from contextlib import suppress

from app.ingestion.incoming import Opener
from core.decoding.video import is_live_clip
from core.errors import InputError
from core.facts.pairs import is_one_shot
from core.file_names import is_named_as_companion, is_raw


def is_companion(name: str, open_file: Opener, open_still: Opener) -> bool:
    """In doubt it is not, as a picture too many is better than a loss."""
    is_named_so = is_named_as_companion(name)
    with suppress(InputError), open_file() as file, open_still() as still:
        if is_raw(name):
            return is_named_so or is_one_shot(file, still)
        return is_live_clip(file, still, is_named_so)
    return False
