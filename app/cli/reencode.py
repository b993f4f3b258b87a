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
    from app.collection.collection import Collection, requested_encoding
    from app.maintenance.copying import count_images
    from app.maintenance.reencode import Reencoder

    if not (settings.descriptor or settings.features):
        raise click.UsageError("Give --descriptor FILE or --features NAME.")
    with Collection(settings, create=False) as collection:
        encoding = requested_encoding(settings)
        reencoder = Reencoder(collection, encoding)
        reencoder.run()
        images = count_images(collection.store)
    source = "stored features" if reencoder.reuses_features else "pictures"
    report(
        {"images": images, "bits": encoding.bits, "from": source},
        [f"{images:,} images have {encoding.bits:,}-bit codes, made from their {source}"],
        as_json=as_json,
    )
