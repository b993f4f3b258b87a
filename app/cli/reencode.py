"""likethese reencode"""

import click

from app.cli.options import ENCODING, as_json, with_settings
from app.cli.output import report
from app.settings import Settings


@click.command("reencode")
@with_settings(*ENCODING)
@as_json
def command(settings: Settings, as_json: bool) -> None:
    """Move the collection to another descriptor, or to other features' default one.

    A server may keep running. Interrupted, the old collection is whole; run it again to resume.
    """
    from app.runtime import open_collection

    if not (settings.descriptor or settings.features):
        raise click.UsageError("Give --descriptor FILE or --features NAME.")
    with open_collection(settings) as collection:
        done = collection.reencode(settings)
        view = collection.current.view()
        images, bits = view.size, view.encoding.bits
    source = "stored features" if done.reuses_features else "pictures"
    report(
        {"images": images, "bits": bits, "from": source, "from_thumbnails": done.from_thumbnails},
        [
            *(
                f"warning: {name}: its original cannot be read, so its thumbnail was used"
                for name in done.from_thumbnails
            ),
            f"{images:,} images have {bits:,}-bit codes, made from their {source}",
        ],
        as_json=as_json,
    )
