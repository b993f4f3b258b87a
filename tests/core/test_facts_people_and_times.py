import io
import shutil
from datetime import datetime

import pytest
from PIL import ExifTags, Image

from core.facts.dates import date_in_name
from core.facts.embedded import read_embedded
from core.facts.precedence import in_force
from core.facts.sidecars import Sidecar, read_sidecar
from core.facts.values import Facts
from tests.core.exiftool import exiftool
from tests.core.metadata import xmp
from tests.core.picture_files import SCENE, saved
from tests.core.video_files import clip

SAN_FRANCISCO = {"location": "+37.7749-122.4194/"}
EVENING = datetime(2023, 12, 30, 20, 47)


def taken(content, name="a", beside=()):
    return in_force(read_embedded(io.BytesIO(content)), beside, date_in_name(name)).taken_at


@pytest.mark.parametrize(
    ("name", "tags", "expected"),
    [
        ("VID_20231230_204700.mp4", {}, EVENING),
        ("VID_20231231_134700.mp4", {}, datetime(2023, 12, 31, 13, 47)),
        ("VID_20231230_204700.mp4", SAN_FRANCISCO, EVENING),
        ("PXL_20231231_044700123.mp4", SAN_FRANCISCO, EVENING),
        ("VID-20231230-WA0001.mp4", {}, datetime(2023, 12, 30)),
        ("VID-20231231-WA0001.mp4", {}, datetime(2023, 12, 31, 4, 47, 2)),
        ("MOV_0001.mp4", SAN_FRANCISCO, EVENING.replace(second=2)),
        ("MOV_0001.mp4", {}, datetime(2023, 12, 31, 4, 47, 2)),
        ("2019-07-14 again.mp4", {}, datetime(2023, 12, 31, 4, 47, 2)),
        ("GX010001.mp4", SAN_FRANCISCO | {"firmware": "H"}, datetime(2023, 12, 31, 4, 47, 2)),
    ],
)
def test_a_video_stamped_in_utc_gets_the_cameras_time(name, tags, expected):
    tags = tags | {"creation_time": "2023-12-31T04:47:02Z"}
    content = clip(("coffee", 0.2), tags=tags, muxer={"movflags": "use_metadata_tags"})
    assert taken(content, name) == expected


def test_takeouts_utc_gives_way_to_the_same_moment_in_the_name():
    google = [("takeout", Facts(taken_at=datetime(2023, 12, 31, 4, 47)))]
    assert taken(saved(SCENE, "JPEG"), "IMG_20231230_204700.jpg", google) == EVENING


def test_a_date_from_gps_is_the_last_resort():
    def photo(day, **more):
        tags = Image.Exif()
        tags[ExifTags.IFD.GPSInfo] = {29: day} | {int(tag[1:]): each for tag, each in more.items()}
        return saved(SCENE, "JPEG", exif=tags.tobytes())

    clock, place = {"t7": (4, 47, 0.5)}, {"t1": "N", "t2": (37.8,), "t3": "W", "t4": (122.4,)}
    assert taken(photo("2023:12:31", **clock)) == datetime(2023, 12, 31, 4, 47)
    assert taken(photo("2023:12:31", **clock, **place)) == EVENING
    assert taken(photo("2023:12:31", **place)) == datetime(2023, 12, 31)
    assert taken(photo("2023:12:31", **clock), "2024-01-05 hike.jpg") == datetime(2024, 1, 5)
    assert taken(photo("1970:01:01", **clock)) is taken(photo("0000:00:00")) is None
    packet = xmp(exif_GPSTimeStamp="2023-12-30T20:47:00Z")
    assert taken(saved(SCENE, "JPEG", xmp=packet)) == EVENING


def test_faces_as_lightroom_writes_them_are_keywords():
    regions = """<r:Regions xmlns:r="http://www.metadataworkinggroup.com/schemas/regions/"
        rdf:parseType="Resource"><r:RegionList><rdf:Bag>
        <rdf:li><rdf:Description r:Name="Zoë" r:Type="Face"/></rdf:li>
        <rdf:li><rdf:Description r:Name="ann" r:Type="Face"/></rdf:li>
        <rdf:li><rdf:Description r:Type="Face"/></rdf:li>
        <rdf:li><rdf:Description r:Name="Point 3" r:Type="Focus"/></rdf:li>
        </rdf:Bag></r:RegionList></r:Regions></rdf:Description></rdf:RDF>"""
    packet = xmp("Ann").replace(b"</rdf:Description></rdf:RDF>", regions.encode())
    assert read_sidecar(Sidecar("a.xmp", "own"), io.BytesIO(packet)).keywords == ("Ann", "Zoë")


@pytest.mark.trial
@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
def test_people_as_exiftool_writes_them_are_keywords(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(saved(SCENE, "JPEG"))
    tags = ["PersonInImage", "PersonInImageName", "RegionName", "RegionPersonDisplayName", "People"]
    exiftool(*(f"-XMP:{tag}=of {tag}" for tag in tags), path)
    found = read_embedded(io.BytesIO(path.read_bytes()))
    assert sorted(found.keywords) == sorted(f"of {tag}" for tag in tags)
