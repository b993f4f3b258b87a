"""The generated references cannot drift. `make reference` runs this file to write them."""

import json
import re
from pathlib import Path

import click
import pytest

from app.api.application import build_routes
from app.cli.main import likethese

ROOT = Path(__file__).parents[2]


def openapi():
    return json.dumps(build_routes().openapi(), indent=1) + "\n"


def command_sections(group, parent):
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        context = click.Context(command, parent, name, terminal_width=96, max_content_width=96)
        if isinstance(command, click.Group) and not command.params:
            yield from command_sections(command, context)
        else:
            title = context.command_path.removeprefix("likethese ")
            yield f"## {title}\n\n```text\n{command.get_help(context)}\n```\n"


def commands():
    title = (
        "# Commands and settings\n\n"
        "What `likethese COMMAND --help` prints; `make reference` writes this page. "
        "The folders of `serve` can also be given as `LIKETHESE_FOLDERS`.\n"
    )
    return "\n".join(
        [
            title,
            *command_sections(
                likethese, click.Context(likethese, None, "likethese", **likethese.context_settings)
            ),
        ]
    )


GENERATED = {"openapi.json": openapi, "commands.md": commands}


@pytest.mark.parametrize("name", GENERATED)
def test_the_reference_is_current(name):
    assert (ROOT / "docs" / name).read_text() == GENERATED[name](), "run `make reference`"


def test_the_manual_names_every_call():
    manual = "".join((ROOT / "docs" / name).read_text() for name in ("api.md", "operations.md"))
    assert [path for path in build_routes().openapi()["paths"] if f"{path}`" not in manual] == []


def test_links_between_documents_lead_somewhere():
    links = [
        page.parent / target
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


if __name__ == "__main__":
    for name, generate in GENERATED.items():
        (ROOT / "docs" / name).write_text(generate())
