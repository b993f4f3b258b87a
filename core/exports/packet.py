"""Editing an XMP packet in place: every byte outside the edited properties stays as it was.

A tree that is read and written again would lose prefixes, comments, padding and the encoding.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.parsers import expat
from xml.sax.saxutils import escape

from core.errors import InputError

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_BLANK = f"""\
<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="likethese">
 <rdf:RDF xmlns:rdf="{_RDF}">
  <rdf:Description rdf:about="">
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>
""".encode()
_TAG = re.compile(rb"""<(?:[^>"']|"[^"]*"|'[^']*')*>""")
_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""")
_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_DEEPEST = 200


class Name(NamedTuple):
    namespace: str
    local: str
    prefix: str = ""

    def __str__(self) -> str:
        return f"{self.prefix}:{self.local}" if self.prefix else self.local

    def means(self, other: "Name") -> bool:
        return self[:2] == other[:2]


@dataclass
class _Element:
    """Offsets in UTF-8: `start`<a>`opened` ... `closing`</a>`end`. In <a/>, the last three meet."""

    name: Name
    attributes: dict[Name, str]
    prefixes: dict[str, str]
    start: int
    opened: int
    closing: int = 0
    end: int = 0
    text: str = ""
    children: list["_Element"] = field(default_factory=list)

    def is_rdf(self, *names: str) -> bool:
        return self.name.namespace == _RDF and self.name.local in names

    def walk(self) -> Iterator["_Element"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def items(self) -> list["_Element"]:
        return [item for array in self.arrays() for item in array.children]

    def arrays(self) -> list["_Element"]:
        return [child for child in self.children if child.is_rdf("Bag", "Seq", "Alt")]

    def value(self) -> str:
        """A value that has qualifiers is an rdf:value somewhere inside."""
        for each in self.walk():
            if each.is_rdf("value"):
                return each.text
            for name, value in each.attributes.items():
                if name.means(Name(_RDF, "value")):
                    return value
        return self.text


Edit = tuple[int, int, str]
"""What replaces the bytes between two offsets."""


class Packet:
    def __init__(self, content: bytes = b"") -> None:
        """Raises InputError for what is not XMP. An empty file is an empty packet."""
        content = content if content.strip() else _BLANK
        self._encoding = _encoding(content)
        try:
            self._read(content.decode(self._encoding).encode())
        except (expat.ExpatError, ValueError, LookupError) as error:
            raise InputError(f"not valid XMP: {error}") from error

    def __bytes__(self) -> bytes:
        return self._content.decode().encode(self._encoding, "xmlcharrefreplace")

    def values(self, name: Name) -> list[str] | None:
        """The items of a list; None if the packet does not have it."""
        elements = self._elements(name)
        plain = [v for d in self._descriptions for n, v in d.attributes.items() if n.means(name)]
        if not (elements or plain):
            return None
        plain += [each.value() for each in elements if not each.arrays()]
        listed = [item.value() for each in elements for item in each.items()]
        return [value for value in plain + listed if value.strip()]

    def set_values(self, name: Name, wanted: Sequence[str], array: str = "Bag") -> None:
        """Items that stay are not touched, and new ones follow them."""
        held = self.values(name) or []
        if set(held) == set(wanted):
            return
        elements = self._elements(name)
        if arrays := [each for element in elements for each in element.arrays()]:
            items = (item for element in elements for item in element.items())
            edits = [self._cut(item) for item in items if item.value() not in wanted]
            if added := [value for value in wanted if value not in held]:
                edits.append(self._append(arrays[0], _items(arrays[0].name, added)))
            self._apply(edits)
            return
        # A lone value, in an attribute or not, has to become a list.
        self._remove(name.means, self._descriptions)
        if not self._descriptions:
            description = self._rdf.name._replace(local="Description")
            about = description._replace(local="about")
            self._apply([self._append(self._rdf, [f'<{description} {about}=""/>'])])
        home = self._descriptions[0]
        known = home.prefixes.get(name.prefix) == name.namespace
        declared = "" if known else f' xmlns:{name.prefix}="{name.namespace}"'
        bag = home.name._replace(local=array)
        inside = [f" <{bag}>", *(f"  {item}" for item in _items(bag, wanted)), f" </{bag}>"]
        self._apply([self._append(home, [f"<{name}{declared}>", *inside, f"</{name}>"])])

    def remove(self, unwanted: Callable[[Name], bool]) -> bool:
        """Properties, and fields of structures at any depth. Returns whether there were any."""
        return self._remove(unwanted, list(self._rdf.walk()))

    def _remove(self, unwanted: Callable[[Name], bool], owners: list[_Element]) -> bool:
        edits = []
        for owner in owners:
            edits += [self._cut(child) for child in owner.children if unwanted(child.name)]
            names = {str(name).encode() for name in owner.attributes if unwanted(name)}
            written = _ATTRIBUTE.finditer(self._content, owner.start, owner.opened)
            edits += [(*each.span(), "") for each in written if each[1] in names]
        self._apply(edits)
        return bool(edits)

    def _elements(self, name: Name) -> list[_Element]:
        return [each for d in self._descriptions for each in d.children if each.name.means(name)]

    def _space_before(self, offset: int) -> int:
        while self._content[offset - 1 : offset].isspace():
            offset -= 1
        return offset

    def _cut(self, element: _Element) -> Edit:
        return self._space_before(element.start), element.end, ""

    def _append(self, parent: _Element, lines: list[str]) -> Edit:
        line = self._content[: parent.start].rpartition(b"\n")[2]
        indent = line.removesuffix(line.lstrip()).decode()
        margin = ("\r\n" if b"\r\n" in self._content else "\n") + indent
        text = "".join(f"{margin} {line}" for line in lines)
        if parent.opened == parent.end:
            return parent.end - len("/>"), parent.end, f">{text}{margin}</{parent.name}>"
        last = self._space_before(parent.closing)
        return last, last, text

    def _apply(self, edits: list[Edit]) -> None:
        parts, done = [], 0
        for start, end, text in sorted(edits):
            if start >= done:  # Otherwise it lies inside what was just cut.
                parts += [self._content[done:start], text.encode()]
                done = end
        if parts:
            self._read(b"".join([*parts, self._content[done:]]))

    def _read(self, content: bytes) -> None:
        found = [each for each in _parse(content).walk() if each.is_rdf("RDF")]
        if not found:
            raise ValueError("it has no rdf:RDF element")
        self._content, self._rdf = content, found[0]
        self._descriptions = [each for each in found[0].children if each.is_rdf("Description")]


def _items(array: Name, values: Sequence[str]) -> list[str]:
    item = array._replace(local="li")
    return [f"<{item}>{escape(value)}</{item}>" for value in values]


def _encoding(content: bytes) -> str:
    """One that writes the same bytes back, with their byte order and its mark."""
    for wide in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        if content.startswith(("\ufeff".encode(wide), "<".encode(wide))):
            return wide
    declared = _DECLARED.match(content)
    return declared[1].decode() if declared else "utf-8"


def _parse(content: bytes) -> _Element:
    parser = expat.ParserCreate("utf-8", "\1")
    parser.namespace_prefixes = parser.buffer_text = True
    stack = [_Element(Name("", ""), {}, {}, 0, 0)]
    declared: dict[str, str] = {}
    skipped = len(content) - len(content.lstrip())

    def name_of(parts: str) -> Name:
        return Name(*parts.split("\1")) if "\1" in parts else Name("", parts)

    def tag_span() -> tuple[int, int]:
        tag = _TAG.match(content, skipped + parser.CurrentByteIndex)
        assert tag
        return tag.span()

    def start(name: str, attributes: dict[str, str]) -> None:
        if len(stack) > _DEEPEST:
            raise ValueError(f"it is nested more than {_DEEPEST} deep")
        named = {name_of(key): value for key, value in attributes.items()}
        prefixes = stack[-1].prefixes | declared if declared else stack[-1].prefixes
        element = _Element(name_of(name), named, prefixes, *tag_span())
        declared.clear()
        stack[-1].children.append(element)
        stack.append(element)

    def end(_: str) -> None:
        element = stack.pop()
        is_empty = content.endswith(b"/>", 0, element.opened)
        element.closing, element.end = (element.opened,) * 2 if is_empty else tag_span()

    def text(more: str) -> None:
        stack[-1].text += more

    def refuse(*_: object) -> None:
        raise ValueError("it has a DOCTYPE")

    parser.StartNamespaceDeclHandler = declared.__setitem__
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = text
    parser.StartDoctypeDeclHandler = refuse  # Its entities could expand without end.
    parser.Parse(content[skipped:].rstrip(b"\0"), True)
    return stack[0]
