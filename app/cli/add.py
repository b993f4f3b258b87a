"""likethese add"""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli.options import ENCODING, RAY, UserPath, as_json, with_settings
from app.cli.output import report
from app.settings import Settings

if TYPE_CHECKING:
    from app.ingestion.records import Progress


@click.command("add")
@click.argument("paths", nargs=-1, required=True, type=UserPath(exists=True, readable=False))
@with_settings(*ENCODING, RAY)
@as_json
def command(settings: Settings, paths: tuple[Path, ...], as_json: bool) -> None:
    """Index files and folders, which stay where they are.

    Run it again to resume. It fails only if some files failed and none is in the collection.
    """
    from tqdm import tqdm

    from app.collection.collection import Collection
    from app.ingestion.cluster import cluster_pipeline
    from app.ingestion.folders import FolderIndexer, indexable
    from app.ingestion.pipeline import Pipeline
    from app.ingestion.vanished import forget_moved, retire_superseded

    with Collection(settings) as collection:
        collection.settle_encoding()
        collection.encoding().load_model()
        pipeline = cluster_pipeline(collection) if settings.ray else Pipeline(collection)
        with closing(pipeline):
            indexer = FolderIndexer(collection.store, pipeline, restore_deleted=True)
            roots = [indexable(collection.store, path) for path in paths]
            sources = [source for root in roots for source in indexer.find(root, root)]
            with closing(indexer.add(sources)) as outcomes:
                for _ in tqdm(outcomes, "Indexing", len(sources), unit=" files", disable=None):
                    pass
        retire_superseded(collection.store)
        for root in roots:
            forget_moved(collection.store, root)
    done = indexer.progress
    report(done.model_dump(exclude={"active", "found", "removed"}), _lines(done), as_json=as_json)
    if done.failed and not (done.added or done.duplicate or done.unchanged):
        first = done.failures[0]
        raise click.ClickException(f"Nothing could be added. {first.name}: {first.reason}")


def _lines(done: "Progress") -> Iterator[str]:
    for trouble in done.warnings:
        yield f"warning: {trouble.name}: {trouble.reason}"
    for trouble in done.failures:
        yield f"failed: {trouble.name}: {trouble.reason}"
    why = ", ".join(f"{count:,} {reason}" for reason, count in sorted(done.skipped_because.items()))
    yield (
        f"{done.added:,} added, {done.duplicate:,} duplicate, {done.unchanged:,} unchanged, "
        f"{done.skipped:,} skipped{f' ({why})' if why else ''}, {done.failed:,} failed"
    )
