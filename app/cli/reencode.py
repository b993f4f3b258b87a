"""likethese reencode"""

import click

from app.cli.options import ENCODING, with_settings
from app.cli.output import as_json, report, show_jobs
from app.settings import Settings


@click.command("reencode")
@with_settings(*ENCODING)
@as_json
def command(settings: Settings) -> None:
    """Move the collection to another descriptor, to other features' default one, or to
    another number of regions.

    A server may keep running. Interrupted, the old collection is whole; run it again to resume.
    """
    from app.runtime import open_collection

    if not (settings.descriptor or settings.features) and settings.regions is None:
        raise click.UsageError("Give --descriptor FILE, --features NAME or --regions N.")
    with open_collection(settings) as collection:
        done = collection.reencode(settings, show_jobs)
        view = collection.current.view()
        images, bits, regions = view.size, view.encoding.bits, view.encoding.regions
    source = "stored features" if done.reuses_features else "pictures"
    parts = f" and {regions} regions" if regions else ""
    report(
        {
            "images": images,
            "bits": bits,
            "regions": regions,
            "from": source,
            "from_thumbnails": done.from_thumbnails,
        },
        [
            *(
                f"warning: {name}: its original cannot be read, so its thumbnail was used"
                for name in done.from_thumbnails
            ),
            f"{images:,} images have {bits:,}-bit codes{parts}, made from their {source}",
        ],
    )
