"""likethese eval search"""

from typing import Any

import click

from app.cli.output import report
from lab.commands.eval.options import (
    encode_folder,
    headline,
    queries_option,
    shared_options,
    table_lines,
)


@click.command("search")
@shared_options
@queries_option
@click.option(
    "--examples",
    type=click.IntRange(1),
    default=5,
    show_default=True,
    help="Positive examples in a query.",
)
@click.option("--augment", is_flag=True, help="Also try each example with augmented copies.")
def command(queries: int, examples: int, augment: bool, seed: int, **data: Any) -> None:
    """Measure a first query's ranking, beside float search. FOLDER holds class folders.

    With features that understand words, each class's name is also searched for.
    """
    import numpy as np

    from core.features.augmentation import KINDS, AugmentedFeatures
    from lab.evaluation import search

    encoded = encode_folder(examples + 1, **data)
    pictures = encoded.pictures
    trials = search.draw_trials(pictures, examples, queries, seed)
    table = search.by_example(pictures, encoded.features, trials)
    if augment:
        ids = np.concatenate([trial.positives for trial in trials])
        pooled = encoded.variants(
            AugmentedFeatures(encoded.encoder.extractor, KINDS), ids, pooled=True
        )
        table |= search.augmented(pictures, trials, pooled)
    heading = encoded.heading | {"examples": examples, "queries": len(trials)}
    figures: dict[str, Any] = {"by_example": table}
    lines = [headline(heading), *table_lines("by example", table)]

    def compare(key: str, found: search.Table, measure: str, *baselines: str) -> None:
        best = max(found[name][measure] for name in baselines)
        figures[key] = ratio = found[search.OURS][measure] / best if best else None
        if ratio is not None:
            lines.append(f"{key.replace('_', ' ')}: {ratio:.3f}")

    compare("precision_over_float_svm", table, "precision_at_25", "float SVM", "float SVM, centred")
    if words := encoded.class_words():
        figures["by_words"] = table = search.by_words(pictures, encoded.features, *words, trials)
        lines += table_lines("by words", table)
        compare("map_over_float_text_search", table, "map", "float text search")
    report(heading | figures, lines)
