"""What the commands about labels share."""

import json
from typing import Any

import click

from app.cli.options import Decorator, UserPath, together

FILES_AT_ONCE = 64

files = click.argument("files", nargs=-1, type=UserPath(exists=True, dir_okay=False))


def by(**options: Any) -> Decorator:
    description = "A metadata key whose values are the classes."
    return click.option("--by", metavar="KEY", help=description, **options)


by_or_concept = together(by(), click.option("--concept", metavar="NAME", help="Or a concept."))


def shown(label: Any) -> str:
    return label if isinstance(label, str) else json.dumps(label, ensure_ascii=False)
