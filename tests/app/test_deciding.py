"""Which picture a file is, case by case."""

from dataclasses import replace
from functools import partial

import pytest

from app.ingestion.decide.plan import Case, Picture, Plan, Seen, Stored, decide

FILE, UPLOAD = Seen(), Seen(is_upload=True)
WATCHED, FIRST_PASS = Seen(wanted="unless_deleted"), Seen(wanted="if_known")
ROW, SENT_RECORD = Seen(has_external_id=True), Seen(has_external_id=True, is_upload=True)
RAW, CLIP = Seen(companion="raw"), Seen(companion="clip")

same = partial(Picture, same_bytes=True)
alike = partial(Picture, looks_alike=True)
missing = partial(Picture, is_missing=True)
record = partial(Picture, is_record=True)

NEW, EDITED = Plan(Case.NEW), Plan(Case.EDITED, 1)
REPAINTED = Plan(Case.EDITED, 1, is_unlike=True)
REPLACED = Plan(Case.REPLACED, 1)
REPLACED_ELSEWHERE = replace(REPLACED, leaves_files=True)

CASES = {
    "new": (FILE, Stored(), NEW),
    "touched": (FILE, Stored(at_path=same(1), identical=same(1)), Plan(Case.UNCHANGED, 1)),
    "moved or repeated": (UPLOAD, Stored(identical=same(1)), Plan(Case.IDENTICAL, 1)),
    "names swapped": (FILE, Stored(at_path=Picture(2), identical=same(1)), Plan(Case.IDENTICAL, 1)),
    "back": (FILE, Stored(identical=missing(1, same_bytes=True)), Plan(Case.RETURNED, 1)),
    "new bytes wait": (FIRST_PASS, Stored(at_path=alike(1)), Plan(Case.POSTPONED)),
    "deleted, and watched": (WATCHED, Stored(was_deleted=True), Plan(Case.DELETED)),
    "deleted, and added again": (FILE, Stored(was_deleted=True), NEW),
    "edited in place": (FILE, Stored(at_path=alike(1)), EDITED),
    "painted over": (FILE, Stored(at_path=Picture(1)), REPAINTED),
    "all its files edited": (FILE, Stored(at_path=alike(1, other_files="changed")), EDITED),
    "one of two files edited": (
        FILE,
        Stored(at_path=alike(1, other_files="unchanged")),
        Plan(Case.NEW, labels_from=1),
    ),
    "a moved file's name reused": (FILE, Stored(at_path=Picture(1, other_files="unchanged")), NEW),
    "an upload outlives its file": (
        FILE,
        Stored(at_path=alike(1, is_uploaded=True)),
        Plan(Case.NEW, labels_from=1),
    ),
    "an older version of a missing picture": (
        FILE,
        Stored(former=missing(1, looks_alike=True), at_path=alike(2)),
        EDITED,
    ),
    "an older version beside the edit": (FILE, Stored(former=alike(1)), NEW),
    "it had only made way": (
        FILE,
        Stored(former=Picture(1, other_files="unchanged"), former_was_replaced=True),
        replace(REPAINTED, splits=True),
    ),
    "the JPEG of a RAW": (FILE, Stored(other_half=Picture(1)), EDITED),
    "the JPEG of a record's RAW": (FILE, Stored(other_half=record(1)), NEW),
    "the JPEG of an uploaded RAW": (FILE, Stored(other_half=Picture(1, is_uploaded=True)), NEW),
    "edited in a moved folder": (FILE, Stored(moved_from=alike(1)), EDITED),
    "a namesake in a moved folder": (FILE, Stored(moved_from=Picture(1)), NEW),
    "saved slowly": (FILE, Stored(lost_here=(missing(2), missing(1, looks_alike=True))), EDITED),
    "a missing picture's name reused": (FILE, Stored(lost_here=(missing(1),)), NEW),
    "moved, with new metadata": (
        FILE,
        Stored(lost_elsewhere=(missing(1, same_pixels=True, looks_alike=True),)),
        EDITED,
    ),
    "like one lost elsewhere": (FILE, Stored(lost_elsewhere=(missing(1, looks_alike=True),)), NEW),
    "a record follows its path": (FILE, Stored(at_path=record(1), identical=same(2)), EDITED),
    "unless it is still elsewhere": (
        FILE,
        Stored(at_path=record(1, looks_alike=True, other_files="unchanged")),
        NEW,
    ),
    "or may yet turn up": (
        FIRST_PASS,
        Stored(at_path=record(1, other_files="changed"), identical=same(2)),
        Plan(Case.IDENTICAL, 2),
    ),
    "a record's path is back": (FILE, Stored(record_lost_here=record(1, is_missing=True)), EDITED),
    "a record follows its bytes": (
        FILE,
        Stored(record_moved=record(1, same_bytes=True)),
        Plan(Case.IDENTICAL, 1),
    ),
    "but not to another picture's file": (
        FILE,
        Stored(record_moved=record(1, same_bytes=True), identical=same(2)),
        Plan(Case.IDENTICAL, 2),
    ),
    "unless that has its name": (
        FILE,
        Stored(record_moved=record(1, same_bytes=True), record_kept_name=True, identical=same(2)),
        Plan(Case.IDENTICAL, 1),
    ),
    "a new record with known bytes": (SENT_RECORD, Stored(identical=same(2)), NEW),
    "a record sent again": (SENT_RECORD, Stored(named=record(1, same_bytes=True)), REPLACED),
    "with other bytes": (SENT_RECORD, Stored(named=record(1)), REPLACED_ELSEWHERE),
    "an indexed file becomes a record": (ROW, Stored(at_path=same(1)), REPLACED),
    "one of two files does not": (ROW, Stored(at_path=same(1, other_files="unchanged")), NEW),
    "a record takes in its new file's picture": (
        ROW,
        Stored(named=record(1), at_path=same(2)),
        replace(REPLACED_ELSEWHERE, labels_from=2, merges=True),
    ),
    "two records of one file": (ROW, Stored(at_path=record(2)), Plan(Case.NEW, shares_with=2)),
    "listed again": (
        ROW,
        Stored(named=record(1, files_of=2), at_path=record(2)),
        replace(REPLACED, shares_with=2),
    ),
    "a RAW joins": (RAW, Stored(still=Picture(1)), Plan(Case.COMPANION, 1)),
    "a RAW's picture merges": (
        RAW,
        Stored(still=Picture(1), at_path=Picture(2)),
        Plan(Case.COMPANION, 1, labels_from=2, merges=True),
    ),
    "unless it has another file": (
        RAW,
        Stored(still=Picture(1), at_path=Picture(2, other_files="unchanged")),
        Plan(Case.COMPANION, 1, labels_from=2),
    ),
    "a clip's picture only lends its labels": (
        CLIP,
        Stored(still=Picture(1), at_path=Picture(2)),
        Plan(Case.COMPANION, 1, labels_from=2),
    ),
    "a record stays apart": (
        CLIP,
        Stored(still=Picture(1), at_path=record(2)),
        Plan(Case.UNCHANGED, 2),
    ),
    "the RAW was kept, the JPEG deleted": (
        RAW,
        Stored(at_path=Picture(2)),
        Plan(Case.UNCHANGED, 2),
    ),
    "the companion of a deleted picture": (RAW, Stored(), Plan(Case.COMPANION)),
}


@pytest.mark.parametrize(("seen", "stored", "plan"), CASES.values(), ids=CASES)
def test_which_picture_a_file_is(seen, stored, plan):
    assert decide(seen, stored) == plan
