"""The generated references cannot drift. `make reference` runs this file to write them."""

import inspect
import json
import re
from collections import Counter
from pathlib import Path

import click
import pytest

from app.api.application import build_routes
from app.cli.main import likethese

ROOT = Path(__file__).resolve().parents[2]


def openapi():
    return json.dumps(build_routes().openapi(), indent=1) + "\n"


def leaves(group, parent):
    """The context of each command below the group."""
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        context = click.Context(command, parent, name)
        if isinstance(command, click.Group) and not command.params:
            yield from leaves(command, context)
        else:
            yield context


def options(context):
    """Each option's name, and the line that describes it."""
    for option in context.command.params:
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            usage, meaning = record
            meaning = re.sub(r"env var: (\w+)", r"`\1`", " ".join(meaning.split()))
            yield option.opts[0], f"- `{usage.replace('INTEGER RANGE', 'N')}` {meaning}"


def description(command):
    """Its help as Markdown. Click keeps the lines of a paragraph that starts with a backspace."""
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        yield f"```text{paragraph[1:]}\n```" if paragraph.startswith("\b") else paragraph


def sections(title, contexts):
    """The options that these commands share, and then each command."""
    uses = Counter(option for context in contexts for option in options(context))
    # An option that means several things is shared only in its commonest meaning.
    shared = {name: line for (name, line), count in uses.most_common()[::-1] if count > 2}
    yield f"## {title}"
    yield "These options are shared. Each command names those that it takes, after *Also*."
    yield "\n".join(shared[name] for name in sorted(shared))
    for context in contexts:
        command, own = context.command, dict(options(context))
        also = [name for name in own if own[name] == shared.get(name)]
        arguments = " ".join(command.collect_usage_pieces(context)[1:])
        yield f"### {context.command_path.removeprefix('likethese ')}"
        yield arguments and f"`{context.command_path} {arguments}`"
        yield from description(command)
        yield "\n".join(line for name, line in own.items() if name not in also)
        yield also and f"Also `{' '.join(also)}`."


def commands():
    root = click.Context(likethese, None, "likethese", **likethese.context_settings)
    every = list(leaves(likethese, root))
    lab = [each for each in every if each.command_path.split()[1] in ("bench", "eval", "train")]
    parts = [
        "# Commands and settings",
        "`make reference` writes this page from what `likethese COMMAND --help` prints. A name\n"
        "such as `LIKETHESE_DATA` is an environment variable that sets the option. The folders\n"
        "of `serve` can also be given as `LIKETHESE_FOLDERS`.",
        *sections("Everyday commands", [each for each in every if each not in lab]),
        *sections("Measuring and training", lab),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


GENERATED = {"openapi.json": openapi, "commands.md": commands}


@pytest.mark.parametrize("name", GENERATED)
def test_the_reference_is_current(name):
    assert (ROOT / "docs" / name).read_text() == GENERATED[name](), "run `make reference`"


def test_the_reference_names_every_option_of_every_command():
    page = commands()
    for context in leaves(likethese, click.Context(likethese, None, "likethese")):
        title = context.command_path.removeprefix("likethese ")
        section = page.split(f"\n### {title}\n")[1].split("\n##")[0]
        assert {name for name, _ in options(context)} <= set(re.findall(r"--[\w-]+", section))


def test_the_manual_names_every_call():
    manual = (ROOT / "docs/api.md").read_text()
    assert [path for path in build_routes().openapi()["paths"] if f"{path}`" not in manual] == []


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links():
    """Each link between documents, as its page, the file that it names and its anchor."""
    return [
        (page, (page.parent / path).resolve() if path else page, anchor)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    ]


def test_links_between_documents_lead_somewhere():
    assert any(anchor for _, _, anchor in links())
    assert [
        (page.name, target.name, anchor)
        for page, target, anchor in links()
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_the_readme_lists_every_page_and_every_picture_is_shown():
    listed = {target for page, target, _ in links() if page == ROOT / "README.md"}
    assert set(ROOT.glob("docs/**/*.md")) - listed == set()
    assert set(ROOT.glob("docs/images/*")) - {target for _, target, _ in links()} == set()


if __name__ == "__main__":
    for name, generate in GENERATED.items():
        (ROOT / "docs" / name).write_text(generate())
