"""Metadata for tests, as photo programs write it."""

import json
from xml.sax.saxutils import escape

_SPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
}


def xmp(*keywords, **properties):
    """A property is named as in `xmp_Rating`."""

    def element(name, value):
        if isinstance(value, list | tuple):
            items = "".join(f"<rdf:li>{escape(each)}</rdf:li>" for each in value)
            return f"<{name}><rdf:Bag>{items}</rdf:Bag></{name}>"
        return f"<{name}>{escape(str(value))}</{name}>"

    stated = {"dc_subject": keywords} | properties
    body = "".join(element(name.replace("_", ":"), value) for name, value in stated.items())
    spaces = " ".join(f'xmlns:{prefix}="{space}"' for prefix, space in _SPACES.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f"<rdf:Description {spaces}>{body}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def with_segment(jpeg, marker, content):
    """Its pixels stay as they are."""
    return jpeg[:2] + bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content + jpeg[2:]


def with_xmp(jpeg, *keywords, **properties):
    return with_segment(
        jpeg, 0xE1, b"http://ns.adobe.com/xap/1.0/\0" + xmp(*keywords, **properties)
    )


def with_iptc(jpeg, *records):
    """Each is a record's number, a dataset's, and bytes."""
    block = b"".join(
        bytes([0x1C, a, b]) + len(value).to_bytes(2) + value for a, b, value in records
    )
    resource = b"8BIM\x04\x04\0\0" + len(block).to_bytes(4) + block + b"\0" * (len(block) % 2)
    return with_segment(jpeg, 0xED, b"Photoshop 3.0\0" + resource)


def takeout(title="a.jpg", description="", taken=1500033600, place=(0.0, 0.0)):
    said = {
        "title": title,
        "description": description,
        "creationTime": {"timestamp": "1700000000"},
        "photoTakenTime": {"timestamp": str(taken)},
        "geoData": {"latitude": place[0], "longitude": place[1]},
    }
    return json.dumps(said).encode()
