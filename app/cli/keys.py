"""likethese keys"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import click

from app import limits
from app.cli.options import as_json, collection_name, with_place
from app.cli.output import printable, report
from app.settings import Settings

if TYPE_CHECKING:
    from app.keys import Keys
    from app.storage.database import AnyRow
    from app.storage.stores import Stores


@contextmanager
def _keys(settings: Settings, *, create: bool = False) -> Iterator[tuple["Keys", "Stores"]]:
    from app.keys import Keys
    from app.storage.store import Store
    from app.storage.stores import Stores

    with closing(Store(settings, create=create)) as store:
        yield Keys(store.database), Stores(store)


def _standing(key: "AnyRow") -> str:
    if key.revoked_at or key.suspended:
        return "revoked" if key.revoked_at else "suspended"
    if key.only_searches:
        return "search-only"
    return "read-write" if key.can_write else "read-only"


@click.group("keys")
def command() -> None:
    """Make, list and revoke access keys. A running server follows at once."""


@command.command("create")
@click.argument("name", default="unnamed")
@click.option("--read-only", is_flag=True, help="The key can search, but change no image.")
@click.option(
    "--search-only",
    is_flag=True,
    help="The key can only search and show thumbnails: for a public page.",
)
@click.option(
    "--collection",
    "names",
    type=collection_name,
    multiple=True,
    metavar="NAME",
    help="Limit the key to this collection. Repeatable.",
)
@with_place()
@as_json
def create(
    settings: Settings,
    name: str,
    read_only: bool,
    search_only: bool,
    names: tuple[str, ...],
    as_json: bool,
) -> None:
    """Print a new key. It cannot be shown again."""
    with _keys(settings, create=True) as (keys, stores):
        key_id, key = keys.create(
            printable(name),
            can_write=not (read_only or search_only),
            collections=list(map(stores.require, names)) or None,
            only_searches=search_only,
        )
    report({"id": key_id, "key": key}, [key], as_json=as_json)


@command.command("list")
@with_place()
@as_json
def list_keys(settings: Settings, as_json: bool) -> None:
    """Show each key's id, rights and name."""
    with _keys(settings) as (keys, stores):
        rows, entries = keys.all(), stores.entries()
    described, lines = [], []
    for row in rows:
        names, limit = None, ""
        if row.collections is not None:
            names = [entry.name for entry in entries if entry.uuid in row.collections]
            limit = f"  (only {', '.join(names) or 'deleted collections'})"
        described.append(row._asdict() | {"collections": names})
        lines.append(
            f"{row.id:>4}  {row.created_at:%Y-%m-%d}  {_standing(row):<11}  {row.name}{limit}"
        )
    report(described, lines, as_json=as_json)


@command.command("revoke")
@click.argument("key_id", metavar="ID", type=click.IntRange(0, limits.LARGEST_ID))
@with_place()
def revoke(settings: Settings, key_id: int) -> None:
    """Stop a key from working."""
    with _keys(settings) as (keys, _):
        keys.revoke(key_id)
    click.echo(f"Key {key_id} is revoked.")


@command.command("resume")
@click.argument("key_id", metavar="ID", type=click.IntRange(0, limits.LARGEST_ID))
@with_place()
def resume(settings: Settings, key_id: int) -> None:
    """Let a key that `restore` suspended work again."""
    with _keys(settings) as (keys, _):
        keys.resume(key_id)
    click.echo(f"Key {key_id} works again.")
