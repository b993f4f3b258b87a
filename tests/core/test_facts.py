import io
import shutil
import subprocess
from datetime import datetime

import numpy as np
import pytest
from imagecodecs import brotli_encode
from PIL import ExifTags, Image, PngImagePlugin

from core.errors import InputError
from core.facts.dates import date_in_name
from core.facts.embedded import read_embedded
from core.facts.precedence import in_force
from core.facts.sidecars import Sidecar, read_sidecar
from core.facts.values import MOST_KEYWORDS, Facts, within_limits
from core.file_names import FileNames
from tests.core.metadata import takeout, with_iptc, with_xmp, xmp
from tests.core.picture_files import SCENE, dng, png_chunk, saved
from tests.core.video_files import clip

JPEG = saved(SCENE, "JPEG")
NOON = datetime(2019, 7, 14, 12, 20, 56)
LONG = "Screenshot_2019-07-14-12-20-56-123_com.android.chrome"


def embedded(content):
    return read_embedded(io.BytesIO(content))


def sidecar(content, kind="own", stem=None):
    return read_sidecar(Sidecar("a", kind, stem), io.BytesIO(content))


def camera_exif(description="Café"):
    tags, names = Image.Exif(), ExifTags.Base
    tags.update({names.Make: "NIKON CORPORATION", names.Model: "NIKON D90"})
    tags[names.ImageDescription] = description.encode()
    tags[names.XPKeywords] = "Åland;湖\0".encode("utf-16-le")
    tags[ExifTags.IFD.Exif] = {names.DateTimeOriginal: "2019:07:14 12:20:56"}
    tags[ExifTags.IFD.GPSInfo] = {1: "S", 2: (33.0, 30.0, 0.0), 3: "W", 4: (70.0, 45.0, 0.0)}
    return tags.tobytes()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF"])
def test_exif_and_xmp_are_read_in_each_format(kind):
    packet, text = xmp("boat", xmp_Rating=4), PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", packet.decode(), zip=True)
    found = embedded(saved(SCENE, kind, exif=camera_exif(), xmp=packet, pnginfo=text))
    assert found == Facts(
        ("boat", "Åland", "湖"), "Café", None, 4, (-33.5, -70.75), "NIKON D90", NOON
    )


@pytest.mark.trial
@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
def test_what_exiftool_writes_is_read(tmp_path):
    kinds = {"jpg": "JPEG", "png": "PNG", "tif": "TIFF", "webp": "WEBP", "heic": "HEIF"}
    kinds |= {"avif": "AVIF", "gif": "GIF", "jp2": "JPEG2000"}
    contents = {suffix: saved(SCENE, kind) for suffix, kind in kinds.items()}
    contents |= {"dng": dng(), "mp4": clip(("rocket", 1))}

    def written(suffixes, *tags):
        paths = [tmp_path / f"a.{suffix}" for suffix in suffixes]
        for path in paths:
            path.write_bytes(contents[path.suffix[1:]])
        subprocess.run(["exiftool", "-m", "-overwrite_original", *tags, *paths], check=True)
        return {path.suffix: embedded(path.read_bytes()) for path in paths}.items()

    date = "2019:07:14 12:20:56"
    tags = ["Subject=été", "HierarchicalSubject=Chile|Maipú", "Description=Bôats", "Rating=2"]
    tags += ["GPSLatitude=-33.5", "GPSLongitude=-70.75", f"DateTimeOriginal={date}-04:00"]
    for suffix, found in written(contents, *(f"-XMP:{tag}" for tag in tags)):
        assert found.keywords == ("été", "Chile", "Maipú"), suffix
        assert (found.caption, found.rating) == ("Bôats", 2), suffix
        assert (found.place, found.taken_at) == ((-33.5, -70.75), NOON), suffix
    tags = ["XPKeywords=湖;b", "ImageDescription=Bôats", "Model=X", "Make=Y", "GPSLatitude=1"]
    tags += ["GPSLatitudeRef=S", "GPSLongitude=2", "GPSLongitudeRef=E", f"DateTimeOriginal={date}"]
    for suffix, found in written(contents.keys() - {"gif", "mp4"}, *(f"-EXIF:{t}" for t in tags)):
        assert found == Facts(("湖", "b"), "Bôats", None, None, (-1, 2), "Y X", NOON), suffix
    tags = ["Keywords=été", "Caption-Abstract=Bôats", "DateCreated=2019:07:14"]
    tags += ["TimeCreated=12:20:56+02:00"]
    for suffix, found in written(["jpg", "png", "tif", "dng"], *(f"-IPTC:{t}" for t in tags)):
        assert (found.keywords, found.caption, found.taken_at) == (("été",), "Bôats", NOON), suffix
    tags = ["Keywords=a,b", "Description=Bôats", "GPSCoordinates=-33.5, -70.75", "Model=X"]
    for _, found in written(["mp4"], *(f"-Keys:{tag}" for tag in tags)):
        assert found == Facts(("a", "b"), "Bôats", place=(-33.5, -70.75), camera="X")
    tags = ["-Microsoft:Category=湖", "-Microsoft:Category=b", "-Microsoft:SharedUserRating=75"]
    for _, found in written(["mp4"], *tags, "-ItemList:Description=Bôats"):
        assert found == Facts(("湖", "b"), "Bôats", rating=4)
    many = [f"keyword {n} {'x' * 200}" for n in range(400)]  # Past one segment of a JPEG.
    for _, found in written(["jpg"], *(f"-XMP:Subject={each}" for each in many)):
        assert found.keywords == tuple(many)


def box(kind, content):
    return (len(content) + 8).to_bytes(4) + kind + content


def test_the_directories_of_a_canon_cr3_are_read():
    def directory(tags):
        exif = Image.Exif()
        exif.update(tags)
        return exif.tobytes().removeprefix(b"Exif\0\0")

    canon = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
    canon += box(b"CMT1", directory({271: "Canon", 272: "Canon EOS R"}))
    canon += box(b"CMT2", directory({36867: "2019:07:14 12:20:56"}))
    packet = bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + xmp(xmp_Rating=3)
    raw = box(b"ftyp", b"crx \0\0\0\1") + box(b"moov", box(b"uuid", canon)) + box(b"uuid", packet)
    assert embedded(raw) == Facts(rating=3, camera="Canon EOS R", taken_at=NOON)


def test_the_boxes_of_jpeg_xl_and_the_preview_of_a_fuji_raw_are_read():
    tiff = camera_exif().removeprefix(b"Exif\0\0")
    jxl = box(b"JXL ", b"\r\n\x87\n") + box(b"Exif", bytes(4) + tiff) + box(b"xml ", xmp("boat"))
    preview = with_xmp(saved(SCENE, "JPEG", exif=camera_exif()), "boat")
    raf = b"FUJIFILMCCD-RAW ".ljust(84) + (92).to_bytes(4) + len(preview).to_bytes(4) + preview
    packed = jxl[:12] + box(b"brob", b"Exif" + brotli_encode(bytes(4) + tiff))
    packed += box(b"brob", b"xml " + brotli_encode(xmp("boat")))
    for found in map(embedded, (jxl, packed, raf)):
        assert (found.keywords[0], found.camera, found.taken_at) == ("boat", "NIKON D90", NOON)


@pytest.mark.parametrize(
    "text", [b"2019:07:14 12:20:56", b"Sun, 14 Jul 2019 12:20:56 +0200", b"2019-07-14T12:20:56Z"]
)
def test_png_text_after_the_pixels_gives_the_date(text):
    png = saved(SCENE, "PNG")
    chunk = png_chunk(b"tEXt", b"Creation Time\0" + text)
    assert embedded(png[:-12] + chunk + png[-12:]).taken_at == NOON


@pytest.mark.parametrize(
    ("records", "keyword"),
    [
        ([(1, 90, b"\x1b%G"), (2, 25, "Łódź".encode())], "Łódź"),
        ([(1, 90, b"\x1b-L"), (2, 25, "мост".encode("iso8859-5"))], "мост"),
        ([(2, 25, "Łódź".encode())], "Łódź"),
        ([(2, 25, "œuf".encode("cp1252"))], "œuf"),
    ],
)
def test_iptc_is_read_in_its_character_set(records, keyword):
    assert embedded(with_iptc(JPEG, *records)).keywords == (keyword,)


def test_a_keyword_that_iptc_repeats_is_one():
    long = "a very long keyword " * 4 + "ends"
    older = with_iptc(JPEG, (2, 25, b"Boat"), (2, 25, long.encode()[:64]), (2, 25, b"sea"))
    assert embedded(with_xmp(older, "boat", long)).keywords == ("boat", long, "sea")


def test_what_darktable_notes_for_itself_is_no_keyword():
    trees = ["darktable|format|nef", "darktable|changed", "Film|format"]
    flat = ["changed", "darktable", "Film", "format", "nef", "sea"]
    found = sidecar(xmp(*flat, lr_hierarchicalSubject=trees))
    assert set(found.keywords) == {"Film", "format", "sea"}


def test_an_exported_concept_is_no_keyword_unless_a_person_gave_it_too():
    names = ["cats", "dogs", "birds", "in/out"]
    said = {
        "lr_hierarchicalSubject": [*(f"likethese|{n}" for n in names), "dogs", "Pets|birds", "a/b"],
        "digiKam_TagsList": [*(f"likethese/{name}" for name in names), "a/b"],
    }
    real = {"sea", "dogs", "birds", "Pets", "a/b"}
    assert set(sidecar(xmp("sea", "a/b", *names, **said)).keywords) == real
    copied_inside = with_xmp(with_iptc(JPEG, (2, 25, b"cats")), "sea", "a/b", *names, **said)
    assert set(embedded(copied_inside).keywords) == real


@pytest.mark.parametrize(
    "text", ["OLYMPUS DIGITAL CAMERA   ", "SONY DSC", "   ", "NIKON D90", "dav"]
)
def test_what_a_camera_writes_is_no_caption(text):
    assert embedded(saved(SCENE, "JPEG", exif=camera_exif(text))).caption is None


@pytest.mark.parametrize("text", ["My new digital camera", "🎉", "Samsung's stand", "1999"])
def test_what_a_person_writes_is_one(text):
    assert embedded(with_xmp(JPEG, dc_description=[text])).caption == text


def test_keywords_past_the_limits_are_left_out_with_a_warning():
    kept, warning = within_limits(Facts(("x" * 300, *map(str, range(300)))))
    assert kept.keywords == tuple(map(str, range(MOST_KEYWORDS)))
    assert "101 of 301" in warning


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_damaged_metadata_never_raises(kind):
    whole = saved(SCENE.resize((4, 4)), kind, exif=camera_exif(), xmp=xmp("a", xmp_Rating=3))
    random = np.random.default_rng(0)
    for _ in range(150):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[random.integers(8, len(whole), 6)] = random.integers(0, 256, 6)
        found = embedded(damaged.tobytes())
        assert Facts.from_json(found.as_json()) == found


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_sidecar_may_be_saved_as_windows_does(encoding):
    assert sidecar(xmp("été").decode().encode(encoding)).keywords == ("été",)
    assert sidecar(takeout(description="x").decode().encode(encoding), "takeout").caption == "x"


@pytest.mark.parametrize(
    "content", [b"", xmp("a")[:-9], b"<html/>", b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>']
)
def test_a_broken_sidecar_says_so(content):
    with pytest.raises(InputError, match="it is not"):
        sidecar(content)


def test_other_json_is_no_sidecar():
    assert sidecar(b'{"shapes": [], "description": "a box"}', "takeout") is None
    assert sidecar(takeout("another.jpg"), "takeout", stem="this") is None


def test_the_order_of_dates():
    def date(inside, named=None, **beside):
        said = [(kind, sidecar(content, kind)) for kind, content in beside.items()]
        return in_force(Facts(taken_at=inside), said, named).taken_at

    utc, old = datetime(2019, 7, 14, 10, 20, 56), datetime(1997, 7, 7)
    google = takeout(taken=1563099656)
    assert date(NOON, old) == NOON
    assert date(None, old, own=xmp(xmp_CreateDate="2024-08-01")) == old
    assert date(NOON, own=xmp(exif_DateTimeOriginal="1997-07-07"), takeout=google) == old
    assert date(NOON, own=xmp(exif_DateTimeOriginal="2019-07-14")) == NOON
    assert date(NOON, takeout=google) == NOON
    assert date(old, takeout=google) == date(None, old, takeout=google) == utc
    assert date(None, takeout=takeout(taken=0)) is None


@pytest.mark.parametrize(
    ("picture", "name"),
    [
        ("a.jpg", "a.jpg.xmp"),
        ("a.JPG", "A.XMP"),
        ("é.jpg", "e\u0301.xmp"),
        ("a.jpg", "a.jpg.json"),
        ("a.jpg", "a.json"),
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("a.jpg", "a.jpg.supplemental-met.json"),
        ("a.jpg", "a.jpg..json"),
        ("a(1).jpg", "a.jpg(1).json"),
        ("a(1).jpg", "a.jpg.supplemental-metadata(1).json"),
        ("a(1).jpg", "a(1).jpg.json"),
        ("a(1).jpg", "a(1).json"),
        ("a-edited.jpg", "a.jpg.json"),
        ("a-edited(1).jpg", "a.jpg(1).json"),
        ("a(1)-bearbeitet.jpg", "a.jpg.suppl(1).json"),
        (f"trip/{LONG}.jpg", f"trip/{LONG[:46]}.json"),
        (f"{LONG[:47]}(1).jpg", f"{LONG[:46]}(1).json"),
        (f"{LONG[:44]}.jpg", f"{LONG[:44]}.j.json"),
    ],
)
def test_a_sidecar_is_found_by_its_name(picture, name):
    assert [each.name for each in FileNames([name, "b.xmp", "b.json"]).sidecars_of(picture)] == [
        name
    ]


def test_that_of_a_raw_is_shared_only_with_its_jpeg():
    names = ["a.NEF", "a.jpg", "a.png", "a.mov"]
    found = FileNames([*names, "a.xmp"])
    assert [name for name in names if found.sidecars_of(name)] == ["a.NEF", "a.jpg"]


def test_that_of_another_picture_is_not():
    others = FileNames(["a.png.xmp", "a.jpg(1).json", "ab.jpg.json", "a.png.json", "x/a.xmp"])
    assert others.sidecars_of("a.jpg") == others.sidecars_of("a(2).jpg") == []
    assert FileNames(["a.jpg.json"]).sidecars_of("a(1).jpg") == []


@pytest.mark.parametrize("other", ["a.jpg.png", "A.jpg"])
def test_a_sidecar_with_a_pictures_full_name_is_that_pictures_alone(other):
    names = FileNames(["a.jpg", other, "a.jpg.xmp"])
    assert names.sidecars_of("a.jpg") == [Sidecar("a.jpg.xmp", "own")]
    assert names.sidecars_of(other) == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("IMG-20190714-WA0003.jpg", datetime(2019, 7, 14)),
        ("2019-07-14 beach.jpg", datetime(2019, 7, 14)),
        ("IMG_20190714_122056.jpg", NOON),
        ("IMG20190714122056.jpg", NOON),
        ("20190714_122056(1).jpg", NOON),
        ("PXL_20190714_122056123.MP.jpg", NOON),
        ("Screenshot_20190714-122056.png", NOON),
        (f"{LONG}.jpg", NOON),
        ("Screen Shot 2019-07-14 at 12.20.56 PM.png", NOON),
        ("Screenshot 2019-07-14 at 1.20.56\u202fPM.png", NOON.replace(hour=13)),
        ("Screenshot from 2019-07-14 12-20-56.png", NOON),
        ("Bildschirmfoto 2019-07-14 um 12.20.56.png", NOON),
        ("WhatsApp Image 2019-07-14 at 12.20.56 (1).jpeg", NOON),
        ("signal-2019-07-14-122056.jpg", NOON),
        ("photo_2019-07-14_12-20-56.jpg", NOON),
        ("photo_12@14-07-2019_12-20-56.jpg", NOON),
        ("WP_20190714_12_20_56_Pro.jpg", NOON),
        ("20190714.jpg", None),
        ("SKU-20190714.jpg", None),
        ("product_2019-07-14.jpg", None),
        ("shoe-20190714-red.jpg", None),
        ("4020190714122.jpg", None),
        ("AB2019-07-14.jpg", None),
        ("8812-2019-07-14.jpg", None),
        ("IMG_20191314_122056.jpg", None),
        ("IMG_20990714_122056.jpg", None),
        ("2019-07-14/IMG_1234.jpg", None),
    ],
)
def test_a_name_gives_a_date_only_where_it_plainly_holds_one(name, expected):
    assert date_in_name(name) == expected
