"""Random file operations, partial scans and restarts never cost a picture its id or its labels.

TEST_SEEDS=200 makes the long run.
"""

import hashlib
import io
import itertools
import os
import random
import shutil
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from PIL import Image, PngImagePlugin

from app.ingestion.pipeline import Pipeline
from app.ingestion.sources.folders.scan import FolderIndexer
from app.keys import LOCAL_USER
from app.pictures.listing import Order
from app.pictures.schemas import ImageChange
from app.runtime import open_collection
from app.search.pages import Paging
from app.search.question import Asked
from app.storage.blobs import thumbnail_key
from tests.app.pictures import noise

SEEDS = int(os.environ.get("TEST_SEEDS", "2"))
OPERATIONS = 200


@dataclass(eq=False)
class Photo:
    """What a person takes for one picture, whatever becomes of its file."""

    tag: str
    content: bytes
    path: str | None
    id: int | None = None
    name: str | None = None
    pixels_changed: bool = False
    """Since the last whole scan. It then stays put: retouched and moved, no one could tell."""
    moved: bool = False
    spare: str | None = None
    """Its path on the second drive, where files are only ever added."""


class Library:
    def __init__(self, settings, folder, seed):
        self.settings, self.root = settings, folder / "photos"
        self.choose = random.Random(seed)
        self.numbers = itertools.count()
        self.photos = []
        self.session = None
        self.opened = ExitStack()
        self.disk, self.drive = folder / "disk", folder / "media" / "drive"
        self.is_plugged_in = True
        (self.disk / "drive").mkdir(parents=True)
        self.drive.parent.symlink_to(self.disk)
        self.root.mkdir()
        (self.root / "notes.txt").write_text("An empty folder would pass for an unplugged drive.")
        self.restart()
        for _ in range(8):
            self.add()
        self.scan()
        self.add_to_drive()
        self.back_up()

    def restart(self):
        self.opened.close()
        self.collection = self.opened.enter_context(open_collection(self.settings, create=True))
        self.collection.current.choose_encoding()
        pipeline = Pipeline()
        self.opened.callback(pipeline.close)
        self.indexer = FolderIndexer(self.collection.current, pipeline, watching=True)

    def free_path(self):
        return f"{self.choose.choice('abc')}/{next(self.numbers)}.png"

    def write(self, photo):
        (self.root / photo.path).parent.mkdir(exist_ok=True)
        (self.root / photo.path).write_bytes(photo.content)

    def some(self, count=1, *, movable=True):
        fit = [
            each
            for each in self.photos
            if each.path and not (each.pixels_changed if movable else each.moved or each.spare)
        ]
        return self.choose.sample(fit, count) if len(fit) >= count else []

    def put(self, photo, path):
        if photo.path:
            (self.root / photo.path).unlink()
        photo.path, photo.moved = path, True
        if path:
            self.write(photo)

    def add(self, path=None):
        number = next(self.numbers)
        photo = Photo(f"tag {number}", noise(number), path or self.free_path())
        self.photos.append(photo)
        self.write(photo)
        return photo

    def rename(self):
        for photo in self.some():
            self.put(photo, self.free_path())

    def bin(self):
        for photo in self.some():
            self.put(photo, None)

    def restore(self):
        if binned := [each for each in self.photos if not each.path]:
            self.put(self.choose.choice(binned), self.free_path())

    def rotate_names(self):
        photos = self.some(self.choose.randint(2, 3))
        paths = [each.path for each in photos]
        for photo in photos:
            self.put(photo, None)
        for photo, path in zip(photos, paths[1:] + paths[:1], strict=True):
            self.maybe_scan_a_little()
            self.put(photo, path)

    def make_way(self):
        """Another picture takes the name of one that is out of sight for a moment."""
        for photo in self.some():
            path = photo.path
            self.put(photo, None)
            self.add(path).pixels_changed = True
            self.maybe_scan_a_little()
            self.put(photo, self.free_path())
            photo.pixels_changed = True

    def rate(self):
        for photo in self.some(movable=False):
            notes, file = PngImagePlugin.PngInfo(), io.BytesIO()
            notes.add_text("Rating", f"{next(self.numbers):05}")
            Image.open(io.BytesIO(photo.content)).save(file, "PNG", pnginfo=notes)
            self.overwrite(photo, file.getvalue())

    def retouch(self):
        for photo in self.some(movable=False):
            self.overwrite(photo, noise(next(self.numbers)))

    def overwrite(self, photo, content):
        before = (self.root / photo.path).stat()
        photo.content, photo.pixels_changed = content, True
        self.write(photo)
        os.utime(self.root / photo.path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def rename_folder(self):
        old, new = self.choose.choice("abc"), f"album {next(self.numbers)}"
        inside = [each for each in self.photos if each.path and each.path.startswith(f"{old}/")]
        if inside and not any(each.pixels_changed for each in inside):
            (self.root / old).rename(self.root / new)
            for photo in inside:
                photo.path, photo.moved = new + photo.path[1:], True

    def rename_root(self):
        """With an edit and a deletion before anything is seen at the new place."""
        self.scan()
        self.root = self.root.rename(self.root.with_name(f"photos {next(self.numbers)}"))
        if len(self.some(4)) == 4:
            self.retouch()
            self.bin()
        self.maybe_scan_a_little()
        self.restart()
        self.scan()

    def put_on_drive(self, photo, path):
        photo.spare = path
        (self.drive / path).parent.mkdir(exist_ok=True)
        (self.drive / path).write_bytes(photo.content)

    def free_on_drive(self):
        """The photos whose paths the drive has yet to use."""
        taken = {each.spare for each in self.photos}
        fit = (each for each in self.photos if each.path and not each.pixels_changed)
        return [each for each in fit if each.path not in taken and self.is_plugged_in]

    def back_up(self):
        for photo in [each for each in self.free_on_drive() if not each.spare][:2]:
            self.put_on_drive(photo, photo.path)

    def add_to_drive(self):
        """Under a name that another photo has here."""
        for namesake in self.free_on_drive()[-1:]:
            number = next(self.numbers)
            self.photos.append(Photo(f"tag {number}", noise(number), None))
            self.put_on_drive(self.photos[-1], namesake.path)

    def names_only_on_drive(self):
        taken = {each.path for each in self.photos}
        return [each for each in self.photos if each.spare and each.spare not in taken]

    def reuse_name(self):
        self.scan()  # Or it would be an edit of whatever lay there.
        for photo in self.names_only_on_drive()[:1]:
            self.add(photo.spare)
        self.scan()

    def copy_from_drive(self):
        """While that is unplugged, from some other copy of it."""
        self.scan()
        for photo in self.names_only_on_drive():
            if not photo.path:
                self.put(photo, photo.spare)

    def unplug_or_plug_in(self):
        """The drive goes, or only its folder does, or that is left empty as a mount point is."""
        away = self.disk.with_name("away")
        if self.is_plugged_in:
            self.scan()
            self.absent = self.choose.choice([self.disk, self.disk / "drive"])
            self.absent.rename(away)
            if self.choose.random() < 0.5 and self.absent != self.disk:
                self.absent.mkdir()
        else:
            shutil.rmtree(self.absent, ignore_errors=True)
            away.rename(self.absent)
        self.is_plugged_in = not self.is_plugged_in

    def sync(self, go_on=lambda: True):
        self.indexer.sync([(self.root, self.root), (self.drive, self.drive)], go_on)

    def paths_of(self, photo):
        places = ((self.root, photo.path), (self.drive, photo.spare))
        return [folder / path for folder, path in places if path]

    def maybe_scan_a_little(self):
        if self.choose.random() < 0.5:
            self.scan_a_little()

    def scan_a_little(self):
        steps = itertools.count(self.choose.randint(0, len(self.photos) + 12), -1)
        self.sync(lambda: next(steps) > 0)

    def scan(self):
        self.sync()
        page = self.collection.listing.page(None, Order(), limit=1000)
        found = {image.sha256: image for image in page.items}
        there = {hashlib.sha256(p.content).hexdigest(): p for p in self.photos if self.paths_of(p)}
        assert found.keys() == there.keys()
        assert page.total == len(there)
        assert set(self.collection.store.blobs.keys()) == set(map(thumbnail_key, there))
        for sha256, photo in there.items():
            image = found[sha256]
            assert sorted(image.paths) == sorted(map(str, self.paths_of(photo)))
            assert image.name in ([photo.name] if photo.name else [photo.path, photo.spare])
            if photo.id is None:
                assert (image.tags, image.metadata) == ([], {})
                self.label(photo, image.id)
            else:
                assert (image.id, image.tags) == (photo.id, [photo.tag])
                assert image.metadata == {"of": photo.tag}
        facets = self.collection.listing.facets()
        folders = Counter(str(path.parent) for p in there.values() for path in self.paths_of(p))
        assert {each.name: each.images for each in facets.folders} == folders
        assert [(each.name, each.images) for each in facets.tags] == sorted(
            (photo.tag, 1) for photo in there.values()
        )
        missing = {
            image.id: image.tags for image in self.collection.catalog.missing(limit=999).items
        }
        for photo in self.photos:
            photo.pixels_changed = photo.moved = False
            assert self.paths_of(photo) or not photo.id or missing[photo.id] == [photo.tag]
        marks = self.collection.searcher.session_round(self.session, LOCAL_USER, Paging(1)).marks
        assert {mark.image_id for mark in marks} == {photo.id for photo in there.values()}

    def label(self, photo, image_id):
        photo.id, photo.name = image_id, self.choose.choice([None, f"my {photo.tag}"])
        change = ImageChange(name=photo.name, tags=[photo.tag], metadata={"of": photo.tag})
        self.collection.catalog.change(image_id, change)
        judged = self.collection.question(Asked([image_id]))
        if self.session:
            self.collection.sessions.feedback(self.session, LOCAL_USER, judged)
        else:
            self.session = self.collection.sessions.create(judged, LOCAL_USER)


WEIGHTS = {
    Library.add: 4,
    Library.rename: 10,
    Library.bin: 8,
    Library.restore: 10,
    Library.rotate_names: 8,
    Library.make_way: 4,
    Library.rate: 8,
    Library.retouch: 8,
    Library.rename_folder: 4,
    Library.rename_root: 2,
    Library.back_up: 2,
    Library.add_to_drive: 2,
    Library.reuse_name: 2,
    Library.copy_from_drive: 2,
    Library.unplug_or_plug_in: 5,
    Library.scan_a_little: 16,
    Library.scan: 12,
    Library.restart: 3,
}


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.trial] * (seed > 0)) for seed in range(SEEDS)]
)
def test_a_picture_outlives_whatever_happens_to_its_file(settings, tmp_path, seed):
    library = Library(settings, tmp_path, seed)
    with library.opened:
        for operation in library.choose.choices(
            list(WEIGHTS), list(WEIGHTS.values()), k=OPERATIONS
        ):
            operation(library)
        if not library.is_plugged_in:
            library.unplug_or_plug_in()
        library.scan()
        assert library.collection.check(repair=False).problems == []
