"""A folder that has moved takes its pictures' labels along; one that is absent keeps them."""

import shutil

import pytest

from app.storage.schema import files
from tests.app.api import in_step, listed, ok, running
from tests.app.pictures import noise, picture
from tests.app.test_missing import brightened

COPIED = {f"{n}.png": noise(n) for n in range(4)}
OWN = {"own.png": noise(4), "IMG_1.jpg": picture("coffee")}


def write(folder, contents):
    folder.mkdir(exist_ok=True)
    for name, content in contents.items():
        (folder / name).write_bytes(content)


def scanned(settings, *folders, label=False):
    """Each picture's tags and paths, by its id."""
    with running(settings, folders) as client:
        in_step(client)
        for image in listed(client) if label else ():
            ok(client.patch(f"/v1/images/{image['id']}", json={"tags": [image["name"]]}))
        return {each["id"]: (each["tags"], each["paths"]) for each in listed(client)}


def alter_files(settings, **columns):
    with running(settings) as client, client.collection.store.database.write() as connection:
        connection.execute(files.update().values(**columns))


@pytest.mark.parametrize("copies", ["old", "old, with no inode known", "new"])
def test_an_absent_folder_keeps_its_pictures_whatever_was_copied(embedded, tmp_path, copies):
    here, drive = tmp_path / "here", tmp_path / "drive"
    write(drive, COPIED | OWN)
    write(here, COPIED)
    before = scanned(embedded, drive, *[here] * (copies != "new"), label=True)
    if "inode" in copies:
        alter_files(embedded, inode=None)
    drive.rename(tmp_path / "away")
    write(here, {"IMG_1.jpg": picture("rocket")})

    after = scanned(embedded, here, drive)
    assert after.pop(7) == ([], [str(here / "IMG_1.jpg")])
    assert after.keys() == before.keys()
    for image_id, (tags, paths) in before.items():
        assert after[image_id][0] == tags and set(paths) <= set(after[image_id][1])

    (here / "0.png").unlink()
    assert scanned(embedded, here, drive)[1] == (["0.png"], [str(drive / "0.png")])


@pytest.mark.parametrize("how", ["renamed", "emptied", "remounted", "no inode known"])
def test_the_rest_of_a_folder_follows_its_very_files(embedded, tmp_path, how):
    old, new = tmp_path / "old", tmp_path / "new"
    write(old, COPIED | OWN)
    scanned(embedded, old, label=True)
    if how == "remounted":
        alter_files(embedded, device="another", inode="1")
    elif how == "no inode known":
        alter_files(embedded, inode=None)
    if how == "emptied":
        new.mkdir()
        for path in list(old.iterdir()):
            path.rename(new / path.name)
    else:
        old.rename(new)
    (new / "own.png").unlink()
    write(new, {"IMG_1.jpg": picture("coffee", 5)})
    kept = enumerate([*COPIED, "IMG_1.jpg"], 1)
    assert scanned(embedded, new) == {at: ([name], [str(new / name)]) for at, name in kept}


@pytest.mark.parametrize("is_edit", [True, False])
def test_after_a_move_by_copying_only_an_edit_takes_over_a_name(embedded, tmp_path, is_edit):
    old, new = tmp_path / "old", tmp_path / "new"
    write(old, COPIED | OWN)
    scanned(embedded, old, label=True)
    shutil.copytree(old, new)
    shutil.rmtree(old)
    write(new, {"IMG_1.jpg": brightened(OWN["IMG_1.jpg"]) if is_edit else picture("rocket")})
    after = scanned(embedded, new)
    assert after[1] == (["0.png"], [str(new / "0.png")])
    assert after[5] == (["IMG_1.jpg"], [str((new if is_edit else old) / "IMG_1.jpg")])
    assert len(after) == 7 - is_edit
