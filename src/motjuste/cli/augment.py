"""`motjuste augment`."""

from typing import Annotated

import typer

from motjuste.api.augmenter import DEFAULT_MIN_SCORE, DEFAULT_RATE
from motjuste.api.registry import DEFAULT_METHODS
from motjuste.cli import batch, options

Rate = Annotated[float, typer.Option(metavar="R", help="The fraction of content words to replace.")]
MinScore = Annotated[float, typer.Option(metavar="P", help="The minimum score of a substitute.")]
Keep = Annotated[
    list[str] | None, typer.Option(metavar="A,B,C", help="Words and phrases to leave unchanged. May be repeated.")
]


def augment(
    input_path: batch.InputPath,
    output_path: batch.OutputPath = None,
    force: batch.Force = False,
    column: batch.Column = None,
    format_: batch.InputFormat = None,
    encoding: options.Encoding = None,
    rate: Rate = DEFAULT_RATE,
    copies: Annotated[int, typer.Option(metavar="N", help="The number of output records per input record.")] = 1,
    seed: Annotated[int, typer.Option(metavar="S", help="The random seed.")] = 0,
    min_score: MinScore = DEFAULT_MIN_SCORE,
    keep: Keep = None,
    prefer: options.Prefer = None,
    lang: options.Lang = None,
    method: options.Method = DEFAULT_METHODS["suggest"],
    model: options.Model = None,
    workers: batch.WorkerCount = None,
    ray: batch.Ray = False,
) -> None:
    """Replace a fraction of the words of each text in a file, and list the edits."""
    from motjuste.bulk.runner import run_worker
    from motjuste.bulk.workers import Augmenting

    # The order of these keywords is stored in the resume state.
    worker = Augmenting(
        column,
        lang=lang,
        method=method,
        model=model,
        rate=rate,
        copies=copies,
        seed=seed,
        min_score=min_score,
        keep=[word for word_list in keep or () for word in word_list.split(",")],
        prefer=prefer,
    )
    run_worker(
        worker, input_path, output_path, format_=format_, encoding=encoding, force=force, workers=workers, ray=ray
    )
