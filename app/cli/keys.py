"""likethese keys"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import click

from app import limits
from app.cli.options import as_json, with_settings
from app.cli.output import printable, report
from app.settings import Settings

if TYPE_CHECKING:
    from app.keys import Keys
    from app.storage.database import AnyRow


@contextmanager
def _keys(settings: Settings, *, create: bool = False) -> Iterator["Keys"]:
    from app.keys import Keys
    from app.storage.store import Store

    with closing(Store(settings, create=create)) as store:
        yield Keys(store.database)


def _standing(key: "AnyRow") -> str:
    if key.revoked_at or key.suspended:
        return "revoked" if key.revoked_at else "suspended"
    return "read-write" if key.can_write else "read-only"


@click.group("keys")
def command() -> None:
    """Make, list and revoke access keys. A running server follows at once."""


@command.command("create")
@click.argument("name", default="unnamed")
@click.option("--read-only", is_flag=True, help="The key can search, but change no image.")
@with_settings()
@as_json
def create(settings: Settings, name: str, read_only: bool, as_json: bool) -> None:
    """Print a new key. It cannot be shown again."""
    with _keys(settings, create=True) as keys:
        key_id, key = keys.create(printable(name), can_write=not read_only)
    report({"id": key_id, "key": key}, [key], as_json=as_json)


@command.command("list")
@with_settings()
@as_json
def list_keys(settings: Settings, as_json: bool) -> None:
    """Show each key's id, rights and name."""
    with _keys(settings) as keys:
        rows = keys.all()
    lines = (
        f"{row.id:>4}  {row.created_at:%Y-%m-%d}  {_standing(row):<10}  {row.name}" for row in rows
    )
    report([row._asdict() for row in rows], lines, as_json=as_json)


@command.command("revoke")
@click.argument("key_id", metavar="ID", type=click.IntRange(0, limits.LARGEST_ID))
@with_settings()
def revoke(settings: Settings, key_id: int) -> None:
    """Stop a key from working."""
    with _keys(settings) as keys:
        keys.revoke(key_id)
    click.echo(f"Key {key_id} is revoked.")


@command.command("resume")
@click.argument("key_id", metavar="ID", type=click.IntRange(0, limits.LARGEST_ID))
@with_settings()
def resume(settings: Settings, key_id: int) -> None:
    """Let a key that `restore` suspended work again."""
    with _keys(settings) as keys:
        keys.resume(key_id)
    click.echo(f"Key {key_id} works again.")
