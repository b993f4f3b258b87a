"""What commands print."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from app.jobs.jobs import JobProgress
    from app.maintenance.transfer import Copied

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """A file's name must not be able to steer the terminal or start a line of its own."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


as_json = click.option(
    "--json",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _option, given: context.meta.update(json=given),
    help="Print the report as JSON.",
)


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def report(data: Any, lines: Iterable[str]) -> None:
    """The data if the command was given --json, and otherwise the lines."""
    if wants_json():
        click.echo(json.dumps(data, default=str))
    else:
        for line in lines:
            click.echo(printable(line))


def image_line(image: dict[str, Any], between: str = "") -> str:
    return f"{image['id']:>9}{between}  {next(iter(image['paths']), image['name'])}"


def show_jobs(progress: Iterable["JobProgress"]) -> None:
    """Runs them to their end, with a bar for each that counts as `likethese jobs` does."""
    from tqdm import tqdm

    for kind, steps in groupby(progress, lambda step: step.kind):
        first = next(steps)
        with tqdm(desc=kind, unit=" pictures", initial=first.done, disable=None, delay=1) as bar:
            for step in steps:  # noqa: B031
                bar.total = step.done + step.waiting
                bar.update(step.done - bar.n)


def report_copy(copied: "Copied", done: str) -> None:
    lines = [f"warning: the original of {name} is missing" for name in copied.missing_originals]
    if copied.suspended_keys:
        lines.append(
            f"{copied.suspended_keys:,} keys are suspended, as some may have been revoked since. "
            "See `likethese keys list`, and `likethese keys resume ID` for those still wanted."
        )
    report(asdict(copied), [*lines, f"{copied.images:,} images {done}"])
