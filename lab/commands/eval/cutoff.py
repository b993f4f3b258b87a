"""likethese eval cutoff"""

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

_EXAMPLES = {"one example": 1, "five examples": 5}


@click.command("cutoff")
@shared_options
@queries_option
def command(queries: int, seed: int, **data: Any) -> None:
    """Measure which results a first query takes for matches. FOLDER holds class folders.

    Each class is sought whole, as a third of a collection, with only five of its pictures left,
    and through a filter that leaves none.
    """
    from lab.evaluation.cutoffs import cutoff_quality
    from lab.evaluation.search import draw_trials, word_trials

    encoded = encode_folder(max(_EXAMPLES.values()) + 1, **data)
    pictures = encoded.pictures
    starts = {name: draw_trials(pictures, n, queries, seed) for name, n in _EXAMPLES.items()}
    if words := encoded.class_words():
        starts["words"] = word_trials(words[0] - words[1])
    tables = {name: cutoff_quality(pictures, trials, seed) for name, trials in starts.items()}
    lines = [line for name, table in tables.items() for line in table_lines(name, table)]
    report(encoded.heading | tables, [headline(encoded.heading), *lines])
