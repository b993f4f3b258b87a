"""likethese objects"""

from typing import Any

import click

from app.cli.concept import find_concept
from app.cli.connection import Connection, with_api
from app.cli.options import DEVICE
from app.cli.output import as_json, report
from app.cli.query_options import NumberRange

_FRACTION = NumberRange(0, 1)


@click.command("objects")
@click.argument("image_id", type=click.IntRange(0), metavar="ID")
@click.option("--text", metavar="WORDS", help="What to outline; needs siglip2 features.")
@click.option("--session", "session_id", type=click.IntRange(0), help="What this one seeks.")
@click.option("--concept", metavar="NAME", help="What this one seeks.")
@click.option("--point", type=_FRACTION, nargs=2, metavar="X Y", help="What lies here.")
@click.option("--box", type=_FRACTION, nargs=4, metavar="L T R B", help="What fills this.")
@click.option("--time", type=click.FloatRange(0), metavar="SECONDS", help="Into a video.")
@with_api(DEVICE)
@as_json
def command(api: Connection, image_id: int, concept: str | None, **sought: Any) -> None:
    """Outline objects in one picture, and print each one's probability and box, as fractions."""
    if concept:
        sought["concept_id"] = find_concept(api, concept)["id"]
    found = api.post(f"images/{image_id}/objects", sought)
    numbers = ((each["probability"], *each["box"]) for each in found["items"])
    report(found, ["  ".join(f"{n:.3f}" for n in each) for each in numbers] or ["Nothing found."])
