"""What an original says of itself, which a sidecar hides unless it repeats it.

digiKam reads a sidecar in place of the original's XMP, and drops the caption, the author and the
rights in its EXIF and IPTC too. A place in EXIF, a date and an orientation still show.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import BinaryIO

from PIL.ExifTags import Base

from core.errors import InputError
from core.exports import keywords
from core.exports.authorship import WRITTEN
from core.exports.keywords import Lists
from core.exports.packet import Packet
from core.facts.embedded import exif_text, read_embedded
from core.facts.iptc import Iptc
from core.facts.metadata_blocks import find_blocks
from core.facts.values import caption_of
from core.xmp import Name, named

_IPTC_DATASETS = {
    "dc:title": 5,
    "photoshop:Urgency": 10,
    "photoshop:Category": 15,
    "photoshop:SupplementalCategories": 20,
    "photoshop:Instructions": 40,
    "dc:creator": 80,
    "photoshop:AuthorsPosition": 85,
    "photoshop:TransmissionReference": 103,
    "photoshop:Headline": 105,
    "photoshop:Credit": 110,
    "photoshop:Source": 115,
    "dc:rights": 116,
    "dc:description": 120,
    "photoshop:CaptionWriter": 122,
}
_EXIF_TAGS = {"dc:creator": Base.Artist, "dc:rights": Base.Copyright}
_ARRAYS = {"dc:creator": "Seq", "photoshop:SupplementalCategories": "Bag"}
# Whole pictures, and Photoshop's list of all that was ever pasted in.
_BULKY = ("Data", "Thumbnails", "HasExtendedXMP", "DocumentAncestors")
_APPLIED = named("crs:AlreadyApplied")
_ORIENTATION = named("tiff:Orientation")


class OriginalMetadata:
    def __init__(self, file: BinaryIO) -> None:
        self._blocks = find_blocks(file)
        self.facts = read_embedded(file, self._blocks)
        self._packets = []
        for content in filter(None, self._blocks.xmp):
            with suppress(InputError):
                self._packets.append(Packet(content))

    def keywords(self) -> Lists:
        """XMP's hierarchies as they are written, and as flat keywords all that the file holds."""
        return Lists.joined(map(Lists.of, self._packets))._replace(flat=list(self.facts.keywords))

    def repeat_in(self, sidecar: Packet) -> None:
        """All that the sidecar lacks, but for keywords and the place."""
        for packet in self._packets:
            keywords.remove_place(packet)
            with suppress(ValueError):  # It is nested too deep.
                sidecar.fill_from(packet, partial(self._stays_inside, packet))
        for text, values in self._iptc_and_exif():
            name = named(text)
            if values and sidecar.values(name) is None:
                if text in _ARRAYS:
                    sidecar.set_values(name, values, _ARRAYS[text])
                else:
                    sidecar.set_text(name, values[0])

    def _stays_inside(self, packet: Packet, name: Name) -> bool:
        if name.means(_ORIENTATION):  # Editors leave a stale one, which in a sidecar would win.
            return Base.Orientation in self._blocks.exif[0]
        # An edit that is in the pixels would be applied again.
        if name.namespace == _APPLIED.namespace:
            return (packet.text(_APPLIED) or "").lower() == "true"
        if "darktable" in name.namespace:
            return name.local != "colorlabels"
        return (
            keywords.lists_keywords(name)
            or name.namespace == WRITTEN.namespace
            or name.local.startswith("LastKeyword")  # Windows' list, which digiKam would prefer.
            or name.local in _BULKY
        )

    def _iptc_and_exif(self) -> Iterator[tuple[str, list[str]]]:
        for iptc in map(Iptc, filter(None, self._blocks.iptc)):
            for name, dataset in _IPTC_DATASETS.items():
                yield name, list(filter(caption_of, iptc.texts((2, dataset))))
        for name, tag in _EXIF_TAGS.items():
            yield name, list(filter(None, [exif_text(self._blocks.exif[0].get(tag))]))
