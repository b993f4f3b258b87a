"""Sidecars are shared with other programs and other collections, and harm none of them."""

import pytest

from tests.app.api import listed
from tests.app.pictures import picture
from tests.app.test_giving_back import add
from tests.core.exiftool import exiftool
from tests.core.metadata import xmp


@pytest.fixture
def original(tmp_path):
    (tmp_path / "library").mkdir()
    (path := tmp_path / "library/a.jpg").write_bytes(picture("rocket"))
    return path


@pytest.fixture
def sidecar(original):
    return original.with_name("a.jpg.xmp")


def edit(path, *changes):
    exiftool("-overwrite_original", *changes, path)


def scanned(client, original):
    add(client, original.parent)
    [image] = listed(client)
    return image


def test_a_keyword_goes_when_a_program_takes_it_out_of_the_lists_that_it_knows(
    local, original, sidecar
):
    def tags(*changes):
        edit(sidecar, *changes)
        return " ".join(scanned(local, original)["tags"])

    sidecar.write_bytes(xmp("a", "b", "c", "flat", lr_hierarchicalSubject=["a", "b", "Up|c"]))
    assert tags("-Rating=1") == "Up a b c flat"
    assert tags("-TagsList=a", "-TagsList=Up/c", "-TagsList=new") == "Up a c flat new"  # Immich
    assert tags("-Subject+=d", "-HierarchicalSubject+=d") == "Up a c d flat new"  # Lightroom
    assert tags("-Subject-=a", "-HierarchicalSubject-=a") == "Up c d flat new"
    assert tags("-TagsList-=Up/c", "-TagsList+=b") == "b d flat new"
