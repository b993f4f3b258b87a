"""Editing an XMP packet in place: every byte outside the edited properties stays as it was.

A tree that is read and written again would lose prefixes, comments, padding and the encoding.
"""

import re
from collections.abc import Callable, Sequence
from xml.sax.saxutils import escape, quoteattr

from core import xmp
from core.errors import InputError
from core.xmp import DEFAULT_LANGUAGE, NAMESPACES, RDF, Element, Name, named

_BLANK = f"""\
<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="likethese">
 <rdf:RDF xmlns:rdf="{RDF}">
  <rdf:Description rdf:about="">
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>
""".encode()
_TAG = re.compile(rb"""<(?:[^>"']++|"[^"]*"|'[^']*')*+>""")
_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_IN_LANGUAGES = {"dc:description", "dc:rights", "dc:title", "tiff:ImageDescription"}

Edit = tuple[int, int, str]
"""What replaces the bytes between two offsets."""


class Packet:
    def __init__(self, content: bytes = b"") -> None:
        """Raises InputError for what is not XMP. An empty file is an empty packet."""
        content = content if content.strip() else _BLANK
        self._encoding = xmp.stated_encoding(content)
        try:
            self._read(xmp.as_utf8(content))
        except ValueError as error:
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
        bag = self._home().name._replace(local=array)
        self._replace(name, _array(bag, _items(bag, wanted)))

    def set_or_remove(self, name: Name, wanted: Sequence[str]) -> None:
        if wanted:
            self.set_values(name, wanted)
        else:
            self.remove(name.means)

    def text(self, name: Name) -> str | None:
        """A lone value, or the one in the default language."""
        if languages := self._languages(name):
            return languages.get(DEFAULT_LANGUAGE, next(iter(languages.values())))
        return next(iter(self.values(name) or ()), None)

    def set_text(self, name: Name, text: str | None) -> None:
        """None removes it. Translations stay, unless the text is empty."""
        before = self.text(name)
        if text is None:
            self._remove(name.means, self._descriptions)
        elif text != before and str(name) in _IN_LANGUAGES:
            # Programs repeat the default under the name of its language.
            kept = {k: v for k, v in self._languages(name).items() if text and v != before}
            alt = self._home().name._replace(local="Alt")
            item = alt._replace(local="li")
            items = [
                f"<{item} xml:lang={quoteattr(language)}>{_escaped(each)}</{item}>"
                for language, each in ({DEFAULT_LANGUAGE: text} | kept).items()
            ]
            self._replace(name, _array(alt, items))
        elif text != before:
            self._replace(name, _escaped(text))

    def names(self) -> list[Name]:
        """Of its properties."""
        found = (
            name
            for each in self._descriptions
            for name in (*each.attributes, *(child.name for child in each.children))
        )
        return [name for name in found if name.namespace not in ("", RDF, NAMESPACES["xml"])]

    def fill_from(self, other: "Packet", unwanted: Callable[[Name], bool]) -> None:
        """Copies the properties that this one lacks."""
        held = {name[:2] for name in self.names()}
        wanted = {name for name in other.names() if name[:2] not in held and not unwanted(name)}
        for source in other._descriptions:
            attributes = [
                f"{k}={quoteattr(v)}" for k, v in source.attributes.items() if k in wanted
            ]
            children = (each for each in source.children if each.name in wanted)
            inside = [f" {other._source(each)}" for each in children]
            if attributes or inside:
                # In a description of their own, where their prefixes mean what they did.
                tag, about = source.name, named("rdf:about")
                declared = [
                    f"xmlns{f':{prefix}' if prefix else ''}={quoteattr(space or '')}"
                    for prefix, space in {about.prefix: RDF, **source.prefixes}.items()
                    if self._rdf.prefixes.get(prefix) != space
                ]
                opening = "\n    ".join([f'<{tag} {about}=""', *declared, *attributes])
                self._apply([self._append(self._rdf, [f"{opening}>", *inside, f"</{tag}>"])])

    def remove(self, unwanted: Callable[[Name], bool]) -> bool:
        """Properties, and fields of structures at any depth. Returns whether there were any."""
        return self._remove(unwanted, list(self._rdf.walk()))

    def _remove(self, unwanted: Callable[[Name], bool], owners: list[Element]) -> bool:
        edits = []
        for owner in owners:
            edits += [self._cut(child) for child in owner.children if unwanted(child.name)]
            names = {str(name).encode() for name in owner.attributes if unwanted(name)}
            written = _ATTRIBUTE.finditer(self._content, owner.start, self._tag_end(owner.start))
            edits += [(*each.span(), "") for each in written if each[1] in names]
        self._apply(edits)
        return bool(edits)

    def _home(self) -> Element:
        """Where new properties go."""
        if not self._descriptions:
            description = self._rdf.name._replace(local="Description")
            about = description._replace(local="about")
            self._apply([self._append(self._rdf, [f'<{description} {about}=""/>'])])
        return self._descriptions[0]

    def _replace(self, name: Name, inside: str | list[str]) -> None:
        self._remove(name.means, self._descriptions)
        home = self._home()
        known = home.prefixes.get(name.prefix) == name.namespace
        opening = f"<{name}>" if known else f'<{name} xmlns:{name.prefix}="{name.namespace}">'
        closing = f"</{name}>"
        is_text = isinstance(inside, str)
        lines = [f"{opening}{inside}{closing}"] if is_text else [opening, *inside, closing]
        self._apply([self._append(home, lines)])

    def _languages(self, name: Name) -> dict[str, str]:
        items = (item for each in self._elements(name) for item in each.items())
        return {item.language(): item.value() for item in items}

    def _elements(self, name: Name) -> list[Element]:
        return [each for d in self._descriptions for each in d.children if each.name.means(name)]

    def _tag_end(self, start: int) -> int:
        tag = _TAG.match(self._content, start)
        assert tag
        return tag.end()

    def _end(self, element: Element) -> int:
        opened = self._tag_end(element.start)
        is_empty = self._content.endswith(b"/>", 0, opened)
        return opened if is_empty else self._tag_end(element.closing)

    def _source(self, element: Element) -> str:
        return self._content[element.start : self._end(element)].decode()

    def _space_before(self, offset: int) -> int:
        while self._content[offset - 1 : offset].isspace():
            offset -= 1
        return offset

    def _cut(self, element: Element) -> Edit:
        return self._space_before(element.start), self._end(element), ""

    def _append(self, parent: Element, lines: list[str]) -> Edit:
        line = self._content[: parent.start].rpartition(b"\n")[2]
        indent = line.removesuffix(line.lstrip()).decode()
        margin = ("\r\n" if b"\r\n" in self._content else "\n") + indent
        text = "".join(f"{margin} {line}" for line in lines)
        if (end := self._end(parent)) == self._tag_end(parent.start):
            return end - len("/>"), end, f">{text}{margin}</{parent.name}>"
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
        found = [each for each in xmp.parse(content).walk() if each.is_rdf("RDF")]
        if not found:
            raise ValueError("it has no rdf:RDF element")
        self._content, self._rdf = content, found[0]
        self._descriptions = [each for each in found[0].children if each.is_rdf("Description")]


def xml_text(text: str) -> str:
    """Without the characters that XML cannot hold, or would give back changed."""
    return _NOT_IN_XML.sub(" ", re.sub("\r\n?", "\n", text))


def _escaped(text: str) -> str:
    return escape(xml_text(text))


def _array(array: Name, items: list[str]) -> list[str]:
    return [f" <{array}>", *(f"  {item}" for item in items), f" </{array}>"]


def _items(array: Name, values: Sequence[str]) -> list[str]:
    item = array._replace(local="li")
    return [f"<{item}>{_escaped(value)}</{item}>" for value in values]
