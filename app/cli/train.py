"""`likethese train`: learn a descriptor."""

from dataclasses import replace
from pathlib import Path

import click

from app.cli import output
from app.cli import training_options as options
from app.cli.options import DEVICE
from app.cli.output import as_json
from core.descriptors.descriptor import Descriptor
from core.descriptors.layout import LAYOUTS, Layout
from core.descriptors.learners import FEWEST_PICTURES, METHODS, NAMED_METHODS, check_length
from core.errors import InputError


@click.command()
@click.argument("method", type=click.Choice(METHODS))
@click.argument("folder", type=options.FOLDER, required=False)
@click.option("--features", default="siglip2", show_default=True, help="As for serve.")
@click.option(
    "--bits",
    type=click.IntRange(1),
    help="Bits for each piece. [default: 1024; classemes and metaclass: one for each classifier]",
)
@click.option("--out", type=options.NEW_FILE, required=True, help="The descriptor file to write.")
@click.option("--words", type=options.FILE, help="Make classemes from this list, one to a line.")
@click.option(
    "--threshold",
    type=click.Choice(["median", "zero"]),
    default="median",
    show_default=True,
    help="Where the classifiers of classemes and metaclass turn their bits on.",
)
@click.option(
    "--cost",
    "costs",
    type=options.Several(click.IntRange(1, 10_000)),
    default="50",
    show_default=True,
    help="How hard picodes fits the classes. Of several, the best on held-out pictures is kept.",
)
@click.option(
    "--rounds",
    type=click.IntRange(0),
    default=3,
    show_default=True,
    help="Of picodes' alternation.",
)
@click.option(
    "--encoding",
    type=click.Choice(LAYOUTS),
    default="whole",
    show_default=True,
    help="Which pieces of a picture its code describes.",
)
@options.levels_option
@options.windows_option
@options.per_class_option
@click.option("--exclude", type=options.Several(click.STRING), default=(), help="Classes to omit.")
@options.seed_option
@DEVICE
@as_json
def command(
    method: str,
    folder: Path | None,
    features: str,
    bits: int | None,
    out: Path,
    words: Path | None,
    threshold: str,
    costs: tuple[float, ...],
    rounds: int,
    encoding: str,
    levels: int,
    windows: int,
    per_class: int | None,
    exclude: tuple[str, ...],
    seed: int,
) -> None:
    """Learn a descriptor from FOLDER, which holds a folder of pictures for each class.

    Use the result with `serve --descriptor` or `reencode --descriptor`. Classemes have one bit
    for each class and metaclass twice that, less one; a smaller --bits keeps the most useful.
    """
    from core.datasets import class_names, load_dataset
    from core.descriptors.learners.catalog import Learner
    from core.descriptors.learners.picodes import Tuning
    from core.features.catalog import load_extractor

    options.require_parent(out)
    if words is not None:
        if method != "classemes" or folder is not None:
            raise InputError(
                "--words makes classemes without pictures: train classemes --words FILE"
            )
        descriptor = _from_words(words, features, bits)
    elif folder is None:
        raise InputError("give a FOLDER of class folders to learn from")
    else:
        options.require_classes(folder, exclude)
        extractor = load_extractor(features)
        check_length(method, bits, sum(extractor.channels), len(class_names(folder) - {*exclude}))
        dataset = load_dataset(
            folder, min_per_class=FEWEST_PICTURES[method], per_class=per_class, exclude=exclude
        )
        learner = Learner.on(dataset, extractor, seed)
        descriptor = learner.learn(method, bits, threshold, Tuning(costs, rounds))
    if method in NAMED_METHODS and bits and descriptor.bits < bits:
        click.echo(
            f"{method} has one bit for each classifier, so {descriptor.bits} here, not {bits}; "
            "mc-lsh and picodes give any length",
            err=True,
        )
    descriptor = replace(descriptor, layout=Layout.of(encoding, levels, windows))
    descriptor.save(out)
    report = {name: getattr(descriptor, name) for name in ("method", "features", "bits")}
    summary = f"Wrote {out}: {method} on {descriptor.features} features, {descriptor.bits:,} bits."
    output.report({"out": out, **report, "encoding": encoding}, [summary])


def _from_words(path: Path, features: str, bits: int | None) -> Descriptor:
    import numpy as np
    from tqdm import tqdm

    from core.descriptors.learners.classemes import word_classemes
    from core.descriptors.learners.word_list import read_words
    from core.features.catalog import feature_mean, load_extractor, load_text_encoder

    words = read_words(path)
    if bits and bits < len(words):
        raise InputError(f"{path} has {len(words)} words, one for each bit; leave out --bits")
    text, centre = load_text_encoder(features), feature_mean(features)
    if text is None or centre is None:
        raise InputError(f"{features} features do not understand words; use --features siglip2")
    vectors = np.vstack([text.encode([word]) for word in tqdm(words, desc="words")])
    return word_classemes(load_extractor(features), words, vectors - text.mean, centre)
