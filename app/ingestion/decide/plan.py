"""Which picture a file is. Nothing here reads a file or the database: `lookup` has done that."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from app.ingestion.incoming import Wanted


@dataclass(frozen=True)
class Seen:
    """How the file came."""

    has_external_id: bool = False
    is_upload: bool = False
    wanted: Wanted = "always"
    companion: Literal["raw", "clip"] | None = None
    """What it is of the still beside it."""


@dataclass(frozen=True)
class Picture:
    """A stored picture, compared with the file."""

    id: int
    is_record: bool = False
    is_missing: bool = False
    is_uploaded: bool = False
    same_bytes: bool = False
    same_pixels: bool = False
    looks_alike: bool = False
    other_files: Literal["none", "changed", "unchanged"] = "none"
    """Its files at other paths: "unchanged" if any may still hold it."""
    files_of: int | None = None
    """For a record that shares its files: the record that holds them, which may be itself."""

    @property
    def has_only_this_file(self) -> bool:
        return self.other_files == "none" and not self.is_uploaded


@dataclass(frozen=True)
class Stored:
    """The pictures that the file could be."""

    at_path: Picture | None = None
    """What its path held when that was last seen."""
    identical: Picture | None = None
    """The one that has its bytes and is no record."""
    was_deleted: bool = False
    """The user deleted a picture with its bytes."""
    named: Picture | None = None
    """The record with its external id."""
    record_lost_here: Picture | None = None
    """A record that went missing from its path."""
    record_moved: Picture | None = None
    """A record with its bytes, all of whose paths are gone."""
    record_kept_name: bool = False
    """That record's file had the name that this one has."""
    former: Picture | None = None
    """The one that had its bytes before an edit."""
    former_was_replaced: bool = False
    """That edit looked like another picture, and no one has labelled it since."""
    other_half: Picture | None = None
    """That of its RAW or its deleted JPEG, if no further file holds it."""
    moved_from: Picture | None = None
    """The one that had its name in a folder that has moved."""
    lost_here: tuple[Picture, ...] = ()
    """Those that went missing from its path, and are no records."""
    lost_elsewhere: tuple[Picture, ...] = ()
    """Other such pictures, which have its code."""
    still: Picture | None = None
    """For a companion: its still's picture, unless the user deleted that."""


class Case(Enum):
    NEW = auto()
    UNCHANGED = auto()  # The picture had these bytes at this path.
    IDENTICAL = auto()  # It has them elsewhere: this is a move, a rename or a repeat.
    RETURNED = auto()  # It was missing, and these are its bytes.
    EDITED = auto()  # It takes these bytes, and keeps its id and labels.
    REPLACED = auto()  # The same, because the file came with its external id.
    COMPANION = auto()  # The file is its RAW or its clip.
    DELETED = auto()  # The file stays out of the collection.
    POSTPONED = auto()  # It is not yet the turn of new bytes.


@dataclass(frozen=True)
class Plan:
    case: Case
    picture: int | None = None
    labels_from: int | None = None
    """Another picture, whose labels this one gets too."""
    merges: bool = False
    """That other picture ends, and this one also gets its name, marks and concepts."""
    is_unlike: bool = False
    """The edit shows something else, so concepts judge it again."""
    splits: bool = False
    """The bytes that it gives up are still in a file, and become a new picture."""
    leaves_files: bool = False
    """The record no longer lies in the files that it had."""
    shares_with: int | None = None
    """Another record has this file, and keeps it."""


def decide(seen: Seen, stored: Stored) -> Plan:
    if seen.companion:
        return _companion(seen, stored)
    if seen.has_external_id:
        return _named_record(seen, stored)
    if picture := _record_of_file(seen, stored) or stored.identical:
        return Plan(_case(picture, stored), picture.id)
    if seen.wanted == "if_known":
        return Plan(Case.POSTPONED)
    if seen.wanted == "unless_deleted" and stored.was_deleted:
        return Plan(Case.DELETED)
    if picture := _edited(stored):
        return _edit(picture, stored)
    # One of several identical files was edited. The others keep the id; this one gets the labels.
    held = stored.at_path
    is_variant = held and held.looks_alike and not held.is_record
    return Plan(Case.NEW, labels_from=held.id if held and is_variant else None)


def _case(picture: Picture, stored: Stored) -> Case:
    if not picture.same_bytes:
        return Case.EDITED
    if picture.is_missing:
        return Case.RETURNED
    return Case.UNCHANGED if stored.at_path and stored.at_path.id == picture.id else Case.IDENTICAL


def _record_of_file(seen: Seen, stored: Stored) -> Picture | None:
    """A record follows its path while a file lies there, and its bytes once the path is gone."""
    held = stored.at_path
    if held and held.same_bytes:
        return held if held.is_record else None
    if held and held.is_record and not held.is_uploaded:
        # If all its files have changed, those that now hold known bytes are not it.
        if held.other_files == "none" or (
            held.other_files == "changed" and seen.wanted != "if_known"
        ):
            return held
    elif stored.record_lost_here:
        return stored.record_lost_here
    is_repeat = stored.identical and not stored.identical.is_missing
    return stored.record_moved if stored.record_kept_name or not is_repeat else None


def _edited(stored: Stored) -> Picture | None:
    """The picture that new bytes belong to, by the best clue that there is."""
    former, half, held = stored.former, stored.other_half, stored.at_path
    if former and (former.is_missing or stored.former_was_replaced):
        return former
    if half and not (half.is_uploaded or half.is_record):
        return half
    if held and held.other_files != "unchanged" and not held.is_uploaded:
        return held
    if stored.moved_from and stored.moved_from.looks_alike:
        return stored.moved_from
    lost = [each for each in stored.lost_here if each.same_pixels or each.looks_alike]
    lost += [each for each in stored.lost_elsewhere if each.same_pixels]
    return next(iter(lost), None)


def _edit(picture: Picture, stored: Stored) -> Plan:
    if stored.other_half and stored.other_half.id == picture.id:
        return Plan(Case.EDITED, picture.id)  # The same shot, however it was developed.
    # Its file had only been moved out of the way, and what took the name is another picture.
    former = stored.former
    splits = bool(former and former.id == picture.id and former.other_files == "unchanged")
    return Plan(Case.EDITED, picture.id, is_unlike=not picture.looks_alike, splits=splits)


def _named_record(seen: Seen, stored: Stored) -> Plan:
    """A picture that has just this file becomes the record, or merges into it, or shares it."""
    held = stored.at_path
    sole = held if held and held.has_only_this_file else None
    plain = sole if sole and not sole.is_record else None
    record = stored.named or plain
    other = sole.id if sole and not (record and record.id == sole.id) else None
    shares_with, merged = (None, other) if plain else (other, None)
    if record is None:
        return Plan(Case.NEW, shares_with=shares_with)
    if seen.is_upload:
        keeps_files = record.same_bytes and not record.files_of
    else:
        is_its_file = bool(held and held.id in (record.id, record.files_of))
        keeps_files = is_its_file and (record.same_bytes or sole is not None)
    return Plan(
        Case.REPLACED,
        record.id,
        labels_from=merged,
        merges=merged is not None,
        leaves_files=not keeps_files,
        shares_with=shares_with,
    )


def _companion(seen: Seen, stored: Stored) -> Plan:
    """If it was a picture of its own, a RAW merges into its still, and a clip goes missing."""
    own, still, is_raw = stored.at_path, stored.still, seen.companion == "raw"
    if own and (own.is_record or (is_raw and not still)):
        return Plan(Case.UNCHANGED, own.id)
    if not (own and still and own.id != still.id):
        return Plan(Case.COMPANION, still.id if still else None)
    merges = is_raw and own.has_only_this_file
    return Plan(Case.COMPANION, still.id, labels_from=own.id, merges=merges)
