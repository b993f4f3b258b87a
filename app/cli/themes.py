"""likethese themes"""

import click

from app import limits
from app.cli.connection import connect
from app.cli.options import as_json, with_settings
from app.cli.output import report
from app.settings import Settings


@click.command("themes")
@click.option("--filter", "wanted", metavar="JSON", help="A filter, as in the REST API.")
@click.option("--limit", type=click.IntRange(1), default=24, show_default=True, help="How many.")
@with_settings()
@as_json
def command(settings: Settings, wanted: str | None, limit: int, as_json: bool) -> None:
    """List what the collection holds: each theme's count, name, and the ids of its examples."""
    with connect(settings) as api:
        found = api.get("themes", filter=wanted, limit=min(limit, limits.PAGE_SIZE))
    width = max((len(theme["label"] or "") for theme in found["items"]), default=0)
    lines = [
        f"{theme['count']:>9,}  {theme['label'] or '':{width}}  {' '.join(map(str, theme['ids']))}"
        for theme in found["items"]
    ]
    if found["sampled"] < found["total"]:
        lines.append(f"counts are estimated from {found['sampled']:,} of {found['total']:,} images")
    report(found, lines, as_json=as_json)
