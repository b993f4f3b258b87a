import os
import subprocess
import sys

import pytest

from core.errors import InputError
from core.folders import display_name, skip_reason, walk
from tests.core.picture_files import SCENE, saved

JPEG = saved(SCENE, "JPEG")
LIBRARY = {
    "2019/beach.JPG": (JPEG, None),
    "2019/beach.xmp": (b"<x:xmpmeta/>", "sidecar"),
    "2019/clip.THM": (JPEG, "sidecar"),
    "2019/clip.mov": (b"\0\0\0\x14ftypqt  ", "video"),
    "2019/film.MTS": (b"G@\0\x10", "video"),
    "2019/film.wmv": (b"0&\xb2u", "video in another format"),
    "2019/module.mts": (b"export const a = 1;", "not a picture"),
    "2019/song.m4a": (b"\0\0\0\x14ftypisom", "not a picture"),
    "2019/unnamed": (b"\0\0\0\x08wide\0\0\0\0mdat", "video"),
    "2019/._beach.JPG": (b"\0\5\x16\7", "hidden"),
    "BMW notes.txt": (b"BMW service history, 2019 to 2024\n", "not a picture"),
    "P1 notes": (b"P1 is the first priority\n", "not a picture"),
    "The free notes": (b"The free text of a note", "not a picture"),
    "empty": (b"", "not a picture"),
    "empty.jpg": (b"", None),
    "no-extension": (JPEG, None),
    "really-a-bmp.dat": (saved(SCENE, "BMP"), None),
    "really-a-heic.mov": (saved(SCENE, "HEIF"), None),
    "really-a-ppm": (saved(SCENE, "PPM"), None),
}


def write(root, name, data=JPEG):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_bytes(data)
    return root / name


def outcomes(root):
    return {str(entry.path.relative_to(root)): entry.skipped or entry.error for entry in walk(root)}


def test_a_library_is_sorted_into_pictures_and_reasons(tmp_path):
    for name, (data, _) in LIBRARY.items():
        write(tmp_path, name, data)
    expected = {name: reason for name, (_, reason) in sorted(LIBRARY.items())}
    assert list(outcomes(tmp_path).items()) == list(expected.items())
    assert {name: skip_reason(tmp_path / name, tmp_path) for name in LIBRARY} == expected
    wanted = [
        entry.path.name for entry in walk(tmp_path / "2019", videos=True) if not entry.skipped
    ]
    assert wanted == ["beach.JPG", "clip.mov", "film.MTS", "unnamed"]


@pytest.mark.parametrize("folder", [".git", "@eaDir", "$RECYCLE.BIN", "Catalog Previews.lrdata"])
def test_hidden_and_thumbnail_folders_are_skipped_whole(tmp_path, folder):
    picture = write(tmp_path, f"{folder}/deep/a.jpg")
    [entry] = walk(tmp_path)
    assert entry.path == tmp_path / folder
    assert entry.skipped == skip_reason(picture, tmp_path) is not None


def test_a_root_is_never_skipped_for_its_name(tmp_path):
    picture = write(tmp_path, ".hidden/a.jpg")
    assert outcomes(picture.parent) == {"a.jpg": None}
    assert skip_reason(picture, picture.parent) is None
    assert outcomes(write(tmp_path, ".notes.txt", b"words")) == {".": None}


def test_a_deleted_file_is_judged_by_its_name(tmp_path):
    assert skip_reason(tmp_path / "gone", tmp_path) is None
    assert skip_reason(tmp_path / ".gone.jpg", tmp_path) == "hidden"


def test_links_are_followed_once_and_real_paths_win(tmp_path):
    root = write(tmp_path, "root/real/a.jpg").parent.parent
    write(tmp_path, "elsewhere/b.jpg")
    (root / "alias").symlink_to("real")
    (root / "outside").symlink_to("../elsewhere")
    (root / "real/up").symlink_to("..")
    (root / "self.jpg").symlink_to("self.jpg")
    (root / "dangling.jpg").symlink_to("nowhere")
    assert outcomes(root) == {
        "real/a.jpg": None,
        "outside/b.jpg": None,
        "alias": "folder already visited",
        "real/up": "folder already visited",
        "self.jpg": "cannot be read: Too many levels of symbolic links",
        "dangling.jpg": "cannot be read: No such file or directory",
    }


def test_a_pipe_is_never_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    assert outcomes(tmp_path) == {"pipe.jpg": "not a regular file"}


def test_a_missing_root_is_an_error(tmp_path):
    assert outcomes(tmp_path / "unplugged") == {".": "cannot be read: No such file or directory"}


AS_AN_ORDINARY_USER = """
import os
from pathlib import Path
from core.folders import walk

if os.geteuid() == 0:
    os.setuid(65534)
for entry in walk(Path()):
    print(entry.path, entry.error)
"""


def test_unreadable_files_and_folders_are_errors_and_the_walk_goes_on(tmp_path):
    write(tmp_path, "a/inside.jpg").parent.chmod(0)
    write(tmp_path, "b").chmod(0)  # One with a picture's suffix is not opened until it is decoded.
    write(tmp_path, "c.jpg").chmod(0o644)
    tmp_path.chmod(0o755)
    command = [sys.executable, "-c", AS_AN_ORDINARY_USER]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    (tmp_path / "a").chmod(0o755)
    assert output.stdout.splitlines() == [
        "a cannot be read: Permission denied",
        "b cannot be read: Permission denied",
        "c.jpg None",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8_stay_distinct_valid_text(tmp_path):
    for name in (b"caf\xe8.jpg", b"caf\xe9.jpg", "写真 café.jpg".encode()):
        write(tmp_path, os.fsdecode(name))
    names = {display_name(entry.path.name) for entry in walk(tmp_path)}
    assert names == {"caf\\xe8.jpg", "caf\\xe9.jpg", "写真 café.jpg"}


TREE = ["a.gif", "a.jpg", "rejects/b.jpg", "y/a.gif", "y/keep.jpg", "y/rejects/c.jpg", "z/rejects"]


def found(root, **options):
    entries = walk(root, **options)
    return [entry.path.relative_to(root).as_posix() for entry in entries if not entry.skipped]


@pytest.mark.parametrize(
    ("exclude", "gone"),
    [
        (["*.gif"], ["a.gif", "y/a.gif"]),
        (["/a.gif"], ["a.gif"]),
        (["rejects"], ["rejects/b.jpg", "y/rejects/c.jpg", "z/rejects"]),
        (["rejects/"], ["rejects/b.jpg", "y/rejects/c.jpg"]),
        (["y/rejects/"], ["y/rejects/c.jpg"]),
        (["y/*", "!y/keep.jpg"], ["y/a.gif", "y/rejects/c.jpg"]),
        (["y/**", "!y/keep.jpg"], ["y/a.gif", "y/rejects/c.jpg"]),
        (["y/**/"], ["y/rejects/c.jpg"]),
        (["y/", "!y/keep.jpg"], ["y/a.gif", "y/keep.jpg", "y/rejects/c.jpg"]),
        (["*", "!*/", "!*.jpg"], ["a.gif", "y/a.gif", "z/rejects"]),
    ],
)
def test_patterns_exclude_what_git_would_ignore(tmp_path, exclude, gone):
    for name in TREE:
        write(tmp_path, name)
    kept = [name for name in TREE if name not in gone]
    assert found(tmp_path, exclude=exclude) == kept
    assert [n for n in TREE if skip_reason(tmp_path / n, tmp_path, exclude=exclude)] == gone
    for start in ("y", "y/rejects", "y/a.gif"):
        inside = [name for name in kept if name.startswith(start)]
        assert found(tmp_path, exclude=exclude, start=tmp_path / start) == inside


def test_a_pattern_matches_an_accent_however_it_is_stored(tmp_path):
    write(tmp_path, "cafe\u0301/a.jpg")
    assert found(tmp_path, exclude=["caf\u00e9/"]) == []


def test_a_bad_pattern_is_named(tmp_path):
    with pytest.raises(InputError, match=r"--exclude.*rejects"):
        found(tmp_path, exclude=["rejects\\"])


@pytest.mark.parametrize(
    ("bundle", "originals", "derived"),
    [
        ("Photos Library.photoslibrary", "originals", "resources/derivatives"),
        ("Old.PhotosLibrary", "Masters", "resources/proxies"),
        ("iPhoto Library.photolibrary", "Originals", "Modified/2009"),
        ("Aperture Library.aplibrary", "Masters", "Previews/2012"),
        ("Aperture Library.migratedaplibrary", "Masters", "Thumbnails/2012"),
    ],
)
def test_only_the_originals_of_a_photo_library_are_found(tmp_path, bundle, originals, derived):
    original = write(tmp_path, f"{bundle}/{originals}/0/a.jpg")
    derivative = write(tmp_path, f"{bundle}/{derived}/a.jpg")
    for root in (tmp_path, tmp_path / bundle, original.parent):
        assert [root / name for name in found(root)] == [original]
    for root in (tmp_path, tmp_path / bundle, derivative.parent):
        assert skip_reason(derivative, root) == "not an original of its photo library"
    assert found(derivative.parent) == []
    assert found(derivative) == ["."]
