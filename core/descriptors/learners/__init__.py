"""Ways to find a descriptor's matrix from labelled pictures."""

from core.descriptors.descriptor import MAX_FILE_BYTES
from core.errors import InputError

FEWEST_PICTURES = {
    "classemes": 3,
    "picodes": 2,
    "metaclass": 4,
    "mc-lsh": 4,
    "itq": 1,
    "cca-itq": 2,
    "lsh": 1,
}
"""Every method, with the pictures that it needs in each class."""
METHODS = tuple(FEWEST_PICTURES)
NAMED_METHODS = ("classemes", "metaclass")
"""Those with a bit for each classifier, and so with a natural length and a real-valued form."""
MAX_OPTIMISED_BITS = 2**14
MAX_RANDOM_BITS = 2**18


def check_length(method: str, bits: int | None, dimensions: int, classes: int) -> None:
    """Refuses, before any work, a length that could not be learned or stored."""
    most = MAX_RANDOM_BITS if method in ("lsh", "mc-lsh") else MAX_OPTIMISED_BITS
    room = MAX_FILE_BYTES // 4
    if method == "mc-lsh":
        room, dimensions = room - 2 * classes * (dimensions + 3), 2 * classes
    most = min(most, room // (dimensions + 2))
    if bits and bits > most and method not in NAMED_METHODS:
        raise InputError(f"{method} can have at most {most:,} bits on these features, not {bits:,}")
