"""`likethese eval classify`: train a classifier on one labelled folder, test it on another."""

from pathlib import Path

import click

from app.cli import output
from app.cli import training_options as options
from app.cli.options import DEVICE
from app.cli.output import as_json
from core.errors import InputError

MAX_KERNEL_ROWS = 40_000
"""Their kernel matrix takes 6.4 GB."""


@click.command()
@click.argument("train", type=options.FOLDER)
@click.option(
    "--test", type=options.FOLDER, help="Class folders to test on. [default: a fifth of TRAIN]"
)
@click.option("--features", help="As for serve; also hog and pixels. [default: siglip2]")
@click.option(
    "--descriptor",
    "descriptor_file",
    type=options.FILE,
    help="Classify this descriptor's codes instead of features.",
)
@click.option(
    "--classifier",
    type=click.Choice(["svm", "krr", "lp-beta"]),
    default="svm",
    show_default=True,
    help="Linear SVM, kernel ridge regression, or LP-beta over the channels.",
)
@click.option(
    "--kernel",
    type=click.Choice(["linear", "gaussian", "exponential", "laplacian"]),
    help="For krr. [default: gaussian]",
)
@click.option("--augment", default="", help="Copies of each training picture: flip,rotate,shift.")
@options.per_class_option
@options.seed_option
@DEVICE
@as_json
def command(
    train: Path,
    test: Path | None,
    features: str | None,
    descriptor_file: Path | None,
    classifier: str,
    kernel: str | None,
    augment: str,
    per_class: int | None,
    seed: int,
) -> None:
    """Measure classification accuracy. TRAIN is a folder of class folders."""
    import numpy as np

    from core.datasets import train_and_test
    from core.descriptors.descriptor import Descriptor
    from core.descriptors.encoder import Encoder
    from core.features.augmentation import AugmentedFeatures, parse_kinds
    from core.features.cache import cached_features
    from core.features.catalog import load_extractor
    from lab.evaluation.classify import accuracy, classify

    if kernel and classifier != "krr":
        raise InputError("--kernel applies only to --classifier krr")
    kinds = parse_kinds(augment)
    training, testing = train_and_test(train, test, per_class=per_class, seed=seed)
    rows = len(training.paths) * (1 + len(kinds))
    if classifier == "krr" and rows > MAX_KERNEL_ROWS:
        raise InputError(
            f"kernel ridge takes up to {MAX_KERNEL_ROWS:,} training pictures and copies, "
            f"and {train} gives {rows:,}; use --per-class"
        )
    descriptor = Descriptor.load(descriptor_file) if descriptor_file else None
    if descriptor:
        extractor = Encoder(descriptor, features=features).extractor
    else:
        extractor = load_extractor(features or "siglip2")
    augmented = AugmentedFeatures(extractor, kinds) if kinds else extractor
    known = cached_features(augmented, training.paths).reshape(rows, -1)
    unknown = cached_features(extractor, testing.paths)
    if descriptor:
        level = np.float32(descriptor.bits**-0.5)
        known, unknown = (np.where(descriptor.binary(x), level, -level) for x in (known, unknown))
    scores, chosen = classify(
        classifier,
        known.reshape(len(training.paths), -1, known.shape[1]),
        training.labels,
        unknown,
        channels=(descriptor.bits,) if descriptor else extractor.channels,
        kernel=kernel or "gaussian",
        seed=seed,
    )
    report = {
        "accuracy": float((scores.argmax(1) == testing.labels).mean()),
        "mean_class_accuracy": accuracy(scores, testing.members),
        "features": extractor.name,
        "classifier": classifier,
        **chosen,
        "augment": list(kinds),
        "classes": len(training.classes),
        "train": len(training.paths),
        "test": len(testing.paths),
    }
    lines = [
        f"{name.replace('_', ' '):20} {round(value, 4) if isinstance(value, float) else value}"
        for name, value in {**report, "augment": ", ".join(kinds) or "none"}.items()
    ]
    output.report(report, lines)
