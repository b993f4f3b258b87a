"""The one XMP parser. `core.facts.xmp` reads facts from its tree, and `core.exports` edits by it.

Each element knows where it lies in the packet, which ElementTree does not tell.
"""

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple
from xml.parsers import expat

CONCEPTS = "likethese"
"""Our own prefix, and the branch of the keyword hierarchy under which concepts are exported."""

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "xml": "http://www.w3.org/XML/1998/namespace",
    "crs": "http://ns.adobe.com/camera-raw-settings/1.0/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    CONCEPTS: "urn:likethese:xmp:1/",
}
RDF = NAMESPACES["rdf"]
DEFAULT_LANGUAGE = "x-default"

_DEEPEST = 200
# Character sets alone: Python has other codecs, of which some take quadratic time.
_DECLARED = re.compile(
    rb"""\s*<\?xml[^>]*encoding\s*=\s*["']((?:utf|iso|windows|cp|latin|mac|koi|shift|euc|gb|big)"""
    rb"[\w.-]*)",
    re.IGNORECASE,
)


class Name(NamedTuple):
    namespace: str
    local: str
    prefix: str = ""

    def __str__(self) -> str:
        return f"{self.prefix}:{self.local}" if self.prefix else self.local

    def means(self, other: "Name") -> bool:
        return self[:2] == other[:2]


def named(text: str) -> Name:
    prefix, local = text.split(":")
    return Name(NAMESPACES[prefix], local, prefix)


_LANGUAGE = named("xml:lang")


@dataclass(slots=True)
class Element:
    name: Name
    attributes: dict[Name, str]
    prefixes: ChainMap[str | None, str]
    children: list["Element"]
    start: int
    """The offset of its opening tag."""
    closing: int = 0
    """That of its closing tag, if it has one."""
    text: str = ""

    def is_rdf(self, *names: str) -> bool:
        return self.name.namespace == RDF and self.name.local in names

    def walk(self) -> Iterator["Element"]:
        """Itself and all within it, in their order."""
        waiting = [self]
        while waiting:
            yield (element := waiting.pop())
            waiting += reversed(element.children)

    def items(self) -> list["Element"]:
        return [item for array in self.arrays() for item in array.children]

    def arrays(self) -> list["Element"]:
        return [child for child in self.children if child.is_rdf("Bag", "Seq", "Alt")]

    def language(self) -> str:
        return self.attributes.get(_LANGUAGE, DEFAULT_LANGUAGE)

    def value(self) -> str:
        """A value that has qualifiers is an rdf:value somewhere inside."""
        for each in self.walk():
            if each.is_rdf("value"):
                return each.text
            for name, value in each.attributes.items():
                if name[:2] == (RDF, "value"):
                    return value
        return self.text


def stated_encoding(content: bytes) -> str:
    """By XML's rules. It writes the same bytes back, with their byte order and its mark."""
    for wide in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        if content.startswith(("\ufeff".encode(wide), "<".encode(wide))):
            return wide
    declared = _DECLARED.match(content)
    return declared[1].decode() if declared else "utf-8"


def as_utf8(content: bytes) -> bytes:
    try:
        return content.decode(stated_encoding(content)).encode()
    except LookupError as error:
        raise ValueError(error) from error


def parse(utf8: bytes) -> Element:
    """The root. Raises ValueError with the reason."""
    parser = expat.ParserCreate("utf-8", "\1")
    parser.namespace_prefixes = parser.buffer_text = True
    stack, texts = [Element(Name("", ""), {}, ChainMap(), [], 0)], [list[str]()]
    declared: dict[str | None, str] = {}
    skipped = len(utf8) - len(utf8.lstrip())

    @cache
    def name_of(parts: str) -> Name:
        return Name(*parts.split("\1")) if "\1" in parts else Name("", parts)

    def start(name: str, attributes: dict[str, str]) -> None:
        if len(stack) > _DEEPEST:
            raise ValueError(f"it is nested more than {_DEEPEST} deep")
        parent, own = stack[-1], {name_of(key): value for key, value in attributes.items()}
        prefixes = parent.prefixes.new_child(declared.copy()) if declared else parent.prefixes
        declared.clear()
        stack.append(Element(name_of(name), own, prefixes, [], skipped + parser.CurrentByteIndex))
        parent.children.append(stack[-1])
        texts.append([])

    def end(_: str) -> None:
        element = stack.pop()
        element.closing, element.text = skipped + parser.CurrentByteIndex, "".join(texts.pop())

    def refuse(*_: object) -> None:
        raise ValueError("it has a DOCTYPE")

    parser.StartNamespaceDeclHandler = declared.__setitem__
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda text: texts[-1].append(text)
    parser.StartDoctypeDeclHandler = refuse  # Its entities could expand without end.
    try:
        parser.Parse(utf8[skipped:].rstrip(b"\0"), True)
    except expat.ExpatError as error:
        raise ValueError(error) from error
    return stack.pop().children[0]
