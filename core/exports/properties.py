"""The XMP properties that are written."""

from core.exports.packet import Name
from core.facts.xmp import CONCEPTS

_NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "crs": "http://ns.adobe.com/camera-raw-settings/1.0/",
    CONCEPTS: "urn:likethese:xmp:1/",
}
_IN_LANGUAGES = {"dc:description", "dc:rights", "dc:title", "tiff:ImageDescription"}


def named(text: str) -> Name:
    prefix, local = text.split(":")
    return Name(_NAMESPACES[prefix], local, prefix)


def has_languages(name: Name) -> bool:
    return str(name) in _IN_LANGUAGES
