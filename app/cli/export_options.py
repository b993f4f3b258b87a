"""What the commands that export share."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from app.cli.options import Command, Decorator, UserPath

FORMATS = {
    "csv": "a table",
    "jsonl": "the same in JSON Lines",
    "zip": "the originals",
    "xmp": "a zip of sidecars",
}

with_place = click.option(
    "--place",
    is_flag=True,
    help="Say where the pictures were taken. Originals do in any case, if they hold it.",
)


def export_options(formats: dict[str, str]) -> Decorator:
    options: Sequence[Decorator] = (
        click.option(
            "--format",
            "file_format",
            type=click.Choice(list(formats)),
            default="csv",
            show_default=True,
            help="; ".join(f"{name}: {meaning}" for name, meaning in formats.items()) + ".",
        ),
        click.option("--out", type=UserPath(), help="A new file, instead of the output."),
        with_place,
    )

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def check_destination(out: Path | None, file_format: str) -> None:
    if out and os.path.lexists(out):
        raise click.ClickException(f"{out} exists, and was not overwritten.")
    if out and not out.parent.is_dir():
        raise click.ClickException(f"There is no folder {out.parent}.")
    if out is None and file_format not in ("csv", "jsonl") and sys.stdout.isatty():
        raise click.UsageError("Give --out FILE for a zip.")


def save_export(chunks: Iterable[bytes], out: Path | None) -> None:
    from core.durable import atomic_path

    if out is None:
        sys.stdout.buffer.writelines(chunks)
    else:
        with atomic_path(out, mode=0o666) as partial, partial.open("wb") as file:
            file.writelines(chunks)
