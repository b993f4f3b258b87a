"""What the commands that evaluate search share: their options, their data and their tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app.cli import training_options
from app.cli.options import DEVICE, REGIONS, REGIONS_HELP, as_json

if TYPE_CHECKING:
    from core.datasets import Dataset
    from core.descriptors.encoder import Encoder
    from core.evaluation.labelled import Labelled
    from core.features.extractor import Extractor, Features
    from core.query.vectors import Examples, Ids

_CLASS_FOLDERS = (
    click.argument("folder", type=training_options.FOLDER),
    click.option("--classes", type=click.IntRange(2), help="Use only the first classes, by name."),
    training_options.per_class_option,
)
_MODEL = (
    click.option("--features", help="As for serve. [default: siglip2]"),
    click.option(
        "--descriptor",
        type=training_options.FILE,
        help="A descriptor from `train`, instead of the default 1,024 bits.",
    ),
    click.option("--regions", type=REGIONS, help=REGIONS_HELP),
    click.option(
        "--tune",
        multiple=True,
        metavar="NAME=VALUE",
        help="Try another value of a constant in core/query/tuning.py.",
    ),
    training_options.seed_option,
    DEVICE,
    as_json,
)

_HALVES = {"all": slice(None), "even": slice(0, None, 2), "odd": slice(1, None, 2)}
half_option = click.option(
    "--half",
    type=click.Choice(list(_HALVES)),
    default="all",
    show_default=True,
    callback=lambda _context, _option, half: _HALVES[half],
    help="Every other class, counted from 0: tune on one half and check on the other.",
)

queries_option = click.option(
    "--queries",
    type=click.IntRange(1, 1000),
    default=1,
    show_default=True,
    help="Random queries for each class.",
)


def _adding(*options: Callable[..., Any]) -> Callable[..., Any]:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


model_options = _adding(*_MODEL)
shared_options = _adding(*_CLASS_FOLDERS, *_MODEL)


@dataclass(frozen=True, eq=False)
class EncodedFolder:
    """A labelled folder, encoded and indexed as the service would."""

    dataset: "Dataset"
    encoder: "Encoder"
    pictures: "Labelled"
    features: "Features"
    """Of the whole pictures, for the baselines."""

    @property
    def heading(self) -> dict[str, Any]:
        return {
            "features": self.encoder.descriptor.features,
            "descriptor": self.encoder.descriptor.method,
            "bits": self.encoder.descriptor.bits,
            "regions": self.pictures.regions.codes.shape[1] if self.pictures.regions else 0,
            "images": len(self.dataset.paths),
            "classes": len(self.dataset.classes),
        }

    def class_words(self) -> "tuple[Features, Features] | None":
        """A vector for each class's name, and the mean of all texts; None without a text tower."""
        if (encoder := self.encoder.text_encoder) is None:
            return None
        names = [name.replace("_", " ") for name in self.dataset.classes]
        return encoder.encode(names), encoder.mean

    def variants(self, extractor: "Extractor", ids: "Ids", *, pooled: bool) -> "Examples":
        """What `extractor`, which gives several vectors a picture, makes of these pictures."""
        import numpy as np

        from core.features.cache import cached_features
        from core.query.augmenting import pool_copies
        from core.query.vectors import Examples

        rows = cached_features(extractor, [self.dataset.paths[each - 1] for each in ids])
        groups = rows.reshape(len(ids), -1, sum(self.encoder.extractor.channels))
        rows = np.concatenate([pool_copies(g) if pooled else g for g in groups], dtype=np.float32)
        codes = self.encoder.codes(rows.astype(np.float16))
        return Examples(codes, None if self.pictures.features is None else rows)


def encode_folder(
    least_per_class: int, folder: Path, classes: int | None, per_class: int | None, **model: Any
) -> EncodedFolder:
    from core.datasets import class_names, load_dataset

    later = sorted(class_names(folder))[classes:] if classes else []
    dataset = load_dataset(
        folder, min_per_class=least_per_class, per_class=per_class, exclude=later
    )
    return encode_dataset(dataset, **model)


def encode_dataset(
    dataset: "Dataset",
    features: str | None,
    descriptor: Path | None,
    regions: int | None = None,
    tune: Sequence[str] = (),
) -> EncodedFolder:
    import numpy as np

    from core.descriptors.descriptor import Descriptor
    from core.descriptors.encoder import Encoder, regions_for
    from core.evaluation.frames import cached_frames
    from core.evaluation.labelled import Labelled
    from core.features.cache import cached_features
    from core.query.engine import warm_up
    from core.query.tuning import parse_tuning
    from index.local import LocalIndex

    tuning = parse_tuning(tune)
    if descriptor is None:
        encoder = Encoder.default(features or "siglip2")
    else:
        encoder = Encoder(Descriptor.load(descriptor), features=features)
    frames = []
    if regions := regions_for(encoder.descriptor, regions):
        warm_up()
        frames = cached_frames(encoder.extractor, dataset.paths, regions)
        stored = np.array([frame.whole for frame in frames], np.float32)
    else:
        stored = cached_features(encoder.extractor, dataset.paths)
    pictures = Labelled.of(dataset.labels, stored, encoder.descriptor, LocalIndex)
    pictures = pictures.with_regions(frames) if frames else pictures
    whole = np.ascontiguousarray(stored[:, : encoder.descriptor.dimensions])
    warm_up()
    return EncodedFolder(dataset, encoder, replace(pictures, tuning=tuning), whole)


def headline(heading: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in heading.items())


def table_lines(title: str, table: Mapping[str, Mapping[str, float]]) -> Iterator[str]:
    """Aligned text, after an empty line."""
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    rows = [[title, *(column.replace("_", " ").replace("map", "mAP") for column in columns)]]
    rows += [[name, *(_cell(row.get(column)) for column in columns)] for name, row in table.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield ""
    for name, *cells in rows:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])


def _cell(value: float | None) -> str:
    return "" if value is None else str(value) if isinstance(value, int) else f"{value:.3f}"
