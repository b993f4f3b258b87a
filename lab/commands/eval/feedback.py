"""likethese eval feedback"""

from pathlib import Path
from typing import Any

import click

from app.cli.output import report
from app.cli.training_options import NEW_FILE, require_parent
from core.extras import require
from lab.commands.eval.options import (
    encode_folder,
    headline,
    queries_option,
    shared_options,
    table_lines,
)


@click.command("feedback")
@shared_options
@queries_option
@click.option(
    "--rounds",
    type=click.IntRange(1, 100),
    default=6,
    show_default=True,
    help="Rounds of ten judgements.",
)
@click.option("--plot", type=NEW_FILE, help="Draw recall against judgements in this PNG file.")
def command(queries: int, rounds: int, plot: Path | None, seed: int, **data: Any) -> None:
    """Measure feedback from a simulated user, beside float Rocchio. FOLDER holds class folders.

    \b
    recall     the share of the class in an answer of the class's size
    confirmed  the share of the class that has been judged right
    f1         of those judged right together with the estimated matches
    """
    from core.folders import display_name
    from lab.evaluation.feedback import save_plot, simulate
    from lab.evaluation.search import draw_trials
    from lab.evaluation.things import ROUND

    if plot:
        require("matplotlib", "plots")
        require_parent(plot)
    encoded = encode_folder(2, **data)
    trials = draw_trials(encoded.pictures, 1, queries, seed)
    curves = simulate(encoded.pictures, encoded.features, trials, rounds)
    judgements = [ROUND * done for done in range(rounds + 1)]
    heading = encoded.heading | {"sessions": len(trials)}
    lines = [headline(heading)]
    for measure in ("recall", "confirmed", "f1"):
        table = {
            tool: dict(zip(map(str, judgements), measures[measure], strict=True))
            for tool, measures in curves.items()
            if measure in measures
        }
        lines += table_lines(f"{measure} after this many judgements", table)
    report(heading | {"judgements": judgements, "curves": curves}, lines)
    if plot:
        folder = display_name(encoded.dataset.root.resolve().name)
        save_plot(curves, f"{folder}, {Path(encoded.encoder.descriptor.features).name}", plot)
