"""The `likethese` command. Each module beside this one holds the command of its name."""

import importlib
import pkgutil
import signal
import sys
from collections.abc import Sequence
from typing import Any

import click

from core.errors import InputError

_NOT_COMMANDS = ("connection", "in_process", "main", "options", "output")


class Commands(click.Group):
    """A command for each module of `packages`, imported only when it is run: some load slowly."""

    def __init__(self, *arguments: Any, packages: Sequence[str], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._modules = {
            module.name.replace("_", "-"): f"{package}.{module.name}"
            for package in packages
            for module in pkgutil.iter_modules(importlib.import_module(package).__path__)
            if not module.name.endswith(_NOT_COMMANDS)
        }

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules:
            return None
        command: click.Command = importlib.import_module(self._modules[cmd_name]).command
        return command


@click.group(
    cls=Commands,
    packages=["app.cli", "lab.commands"],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="likethese")
def likethese() -> None:
    """Search pictures by example."""


def _cause(error: Exception) -> str | None:
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, InputError):
        return str(error)
    from app.storage.failures import explained

    if reason := explained(error):
        return str(reason)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    return None


def main() -> None:
    # Like Ctrl-C, so that a command that is stopped clears away what it had begun.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(likethese.main(prog_name="likethese", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit("Interrupted.")
    except Exception as error:
        cause = _cause(error)
        if cause is None:
            raise
        from app.cli.output import printable

        click.echo(f"Error: {printable(' '.join(cause.split()))}", err=True)
        sys.exit(error.exit_code if isinstance(error, click.ClickException) else 1)
