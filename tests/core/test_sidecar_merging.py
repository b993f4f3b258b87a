"""Keywords go into a packet that loses nothing, under the right name."""

import re

import pytest

from core.errors import InputError
from core.exports import sidecar_file
from core.exports.keywords import Labels, Lists, Merge, remove_place
from core.exports.naming import targets
from core.exports.packet import Packet
from core.facts.xmp import Xmp
from core.file_names import FileNames
from tests.core.exiftool import tags_in

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
DC = 'xmlns:dc="http://purl.org/dc/elements/1.1/"'
LIGHTROOM = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <!-- kept by hand: é -->
 <rdf:RDF xmlns:rdf="{RDF}">
  <rdf:Description rdf:about="" {DC}
    xmlns:crs='http://ns.adobe.com/camera-raw-settings/1.0/'
    xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:lr="http://ns.adobe.com/lightroom/1.0/"
    crs:Exposure2012='+0.35' exif:GPSLatitude="46,30.0N" crs:RawFileName="a &gt; b&#xA;c>">
   <dc:subject><rdf:Bag>
     <rdf:li>Anna</rdf:li>
     <rdf:li><![CDATA[R&D]]></rdf:li>
   </rdf:Bag></dc:subject>
   <lr:hierarchicalSubject><rdf:Bag><rdf:li>People|Anna</rdf:li></rdf:Bag></lr:hierarchicalSubject>
   <exif:GPSLongitude>7,30.0E</exif:GPSLongitude>
   <ext:LocationShown xmlns:ext="http://iptc.org/std/Iptc4xmpExt/2008-02-29/"><rdf:Bag>
     <rdf:li rdf:parseType="Resource"><ext:City>Thun</ext:City></rdf:li>
   </rdf:Bag></ext:LocationShown>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""


def graph(inside):
    rdf = f'<r:RDF xmlns:r="{RDF}">{inside}</r:RDF>'
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/">{rdf}</x:xmpmeta>'


def described(inside):
    return graph(f'<r:Description r:about="" {DC}>{inside}</r:Description>')


def merged(content, tags=(), concepts=(), embedded=None, removed=()):
    """Also checks that doing it again changes nothing."""
    packet, labels = Packet(content), Labels(tags, concepts, removed=removed)
    Merge(packet, labels, embedded or Lists(), "me").apply()
    once = bytes(packet)
    again = Merge(packet, labels, embedded or Lists(), "me")
    assert not again.has_news
    again.apply()
    assert bytes(packet) == once
    return once


def lists(content):
    return Lists.of(Packet(content))


@pytest.mark.parametrize(
    ("start", "encoding", "newline"),
    [
        ("", "utf-8", "\n"),
        ("\ufeff", "utf-8", "\r\n"),
        ("\ufeff", "utf-16-le", "\r\n"),
        ("\ufeff", "utf-16-be", "\n"),
        ("", "utf-16-be", "\n"),
        ('\n<?xml version="1.0" encoding="ISO-8859-1"?>', "latin-1", "\n"),
    ],
)
def test_every_byte_is_kept(start, encoding, newline):
    before = (start + LIGHTROOM).replace("\n", newline).encode(encoding)
    after = merged(before, ["<猫>"], ["café"])
    assert lists(after) == (
        ["Anna", "R&D", "<猫>", "café"],
        ["People|Anna", "R&D", "<猫>", "likethese|café"],
        None,
    )
    added = r"\s*(<rdf:li>(&lt;|café|likethese|R&amp;).*?</rdf:li>|<likethese:.*</likethese:\w+>)"
    assert re.sub(added, "", after.decode(encoding), flags=re.DOTALL).encode(encoding) == before


def test_exiftool_reads_every_form_that_was_merged(tmp_path):
    forms = [
        ("", []),
        (graph(""), []),
        (graph('<r:Description r:about="" xmlns:dc="urn:other" dc:subject="no"/>'), []),
        (graph(f'<r:Description r:about="" {DC} dc:subject="old"/>'), ["old"]),
        (described("<dc:subject>old</dc:subject>"), ["old"]),
        (described("<dc:subject/>"), []),
        (described("<dc:subject><r:Bag/></dc:subject>") + "\0", []),
        (described("<dc:subject><r:Seq><r:li>old</r:li></r:Seq></dc:subject>"), ["old"]),
        (LIGHTROOM, ["Anna", "R&D"]),
    ]
    paths = [tmp_path / f"{number}.xmp" for number in range(len(forms))]
    for path, (form, old) in zip(paths, forms, strict=True):
        path.write_bytes(merged(form.encode(), ["a\x01b"], ["cat"]))
        assert lists(path.read_bytes()).flat == [*old, "a b", "cat"]
    found = tags_in(*paths)
    for tags in found:
        assert tags["Subject"][-2:] == ["a b", "cat"]
        assert tags["HierarchicalSubject"][-2:] == ["a b", "likethese|cat"]
    assert found[0]["Validate"] == "0 0 0"
    assert found[-1]["Exposure2012"] == "+0.35"


def test_a_concept_is_withdrawn_but_never_the_users_own_word():
    before = described("<dc:subject><r:Bag><r:li>dog</r:li></r:Bag></dc:subject>").encode()
    concepts = ["dog", "cat", "bird", "a|b/c"]
    written = merged(before, ["bird"], concepts)
    read_back = Xmp()
    read_back.add(written)
    assert set(read_back.facts().keywords) == {"dog", "bird"}
    assert lists(merged(written)) == (["dog", "bird"], ["dog", "bird"], None)
    # Tagged by hand after it was guessed.
    assert lists(merged(merged(written, ["cat"], concepts))).flat == ["dog", "bird", "cat"]
    assert b"likethese" not in merged(written, removed=["bird"])


def test_what_the_original_holds_still_shows_in_every_list():
    inside = Lists(["Anna", "AC/DC"], ["People|Anna"], ["People/Anna", "Trips/Rome"])
    written = merged(b"", ["People", "new"], ["cat"], inside)
    assert lists(written) == (
        ["Anna", "AC/DC", "new", "Rome", "cat"],
        ["People|Anna", "Trips|Rome", "AC/DC", "new", "likethese|cat"],
        ["People/Anna", "Trips/Rome", "AC/DC", "new", "likethese/cat"],
    )
    assert lists(merged(written, embedded=inside)).digikam[-1] == "new"
    assert not Merge(Packet(), Labels(["People", "Anna", "AC/DC"], []), inside, "me").has_news


def test_the_place_can_be_taken_out():
    packet = Packet(LIGHTROOM.encode())
    assert remove_place(packet) and not remove_place(packet)
    assert not re.search(rb"GPS|Thun|30\.0", bytes(packet))
    assert b"crs:Exposure2012='+0.35'" in bytes(packet)
    assert Lists.of(packet).flat == ["Anna", "R&D"]
    for name in ("shotLocation", "verbatimLocality"):  # Premiere's, and Darwin Core's.
        assert remove_place(Packet(described(f"<dc:{name}>Thun</dc:{name}>").encode()))


@pytest.mark.parametrize(
    "content",
    [
        LIGHTROOM[:-30].encode(),
        LIGHTROOM.encode("latin-1"),
        b"<html/>",
        b"\xff\xd8\xff\xe0",
        b'<!DOCTYPE a [<!ENTITY b "c">]>' + LIGHTROOM.encode(),
        b'<?xml version="1.0" encoding="nothing"?><a/>',
        b"<a>" * 5000 + b"</a>" * 5000,
    ],
    ids=range(7),
)
def test_what_is_not_xmp_is_refused(content):
    with pytest.raises(InputError, match="not valid XMP"):
        Packet(content)


@pytest.mark.parametrize(
    ("folder", "naming", "expected"),
    [
        # The first is the picture, and a star marks another that is indexed.
        ("a.jpg", "auto", "a.jpg.xmp"),
        ("a.CR2", "auto", "a.xmp"),
        ("a.CR2", "full", "a.CR2.xmp"),
        ("a.jpg", "stem", "a.xmp"),
        ("a.jpg A.XMP", "auto", "A.XMP<A.XMP"),
        ("a.JPG a.jpg.XMP a.xmp", "auto", "a.jpg.XMP<a.jpg.XMP a.xmp<a.xmp"),
        ("a.jpg a.xmp", "full", "a.xmp<a.xmp a.jpg.xmp<a.xmp"),
        ("a.nef a.nef.xmp", "auto", "a.nef.xmp<a.nef.xmp a.xmp<a.nef.xmp"),
        ("a.jpg *a.png a.xmp", "auto", "a.jpg.xmp<a.xmp"),
        ("a.jpg *a.png", "stem", "a.jpg.xmp"),
        ("a.jpg *a.nef a.xmp", "auto", "a.jpg.xmp"),
        ("a.nef *a.jpg a.xmp", "auto", "a.xmp<a.xmp"),
        ("a.nef *a.cr2", "auto", "a.nef.xmp"),
        ("a.jpg a.nef a.xmp", "auto", "a.xmp<a.xmp"),
        ("a.heic a.mov a.xmp", "auto", "a.xmp<a.xmp"),
        ("a.jpg *A.jpg A.jpg.xmp", "auto", "a.jpg.xmp"),
        ("a.jpg.png *a.jpg a.jpg.xmp", "stem", "a.jpg.png.xmp"),
        ("a.png a.nef a.xmp", "auto", "a.png.xmp"),
    ],
)
def test_which_sidecars_are_a_pictures_own(folder, naming, expected):
    names = folder.replace("*", "").split()
    found = targets(FileNames(names), names[0], naming, lambda name: f"*{name}" in folder)
    assert ["<".join(filter(None, each[:2])) for each in found] == expected.split()


def test_a_sidecar_that_changed_meanwhile_is_not_replaced(tmp_path):
    path = tmp_path / "a.xmp"
    path.write_bytes(b"theirs")
    with pytest.raises(InputError, match="meanwhile"):
        sidecar_file.write(path, b"ours", b"earlier", path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"theirs"]
