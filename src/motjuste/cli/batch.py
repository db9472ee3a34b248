"""`motjuste batch`, and the options that it shares with `motjuste augment`."""

from pathlib import Path
from typing import Annotated

import typer

from motjuste.cli import options

InputPath = Annotated[
    Path, typer.Argument(metavar="IN", help="JSON, CSV, TSV, Excel, Parquet or plain lines; - for standard input.")
]
OutputPath = Annotated[
    Path | None,
    typer.Option(
        "-o",
        "--out",
        metavar="OUT",
        help="The output file. Its suffix sets its format.",
        show_default="standard output",
    ),
]
Force = Annotated[bool, typer.Option("--force", help="Replace an existing OUT when the run has finished.")]
Column = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column or field that holds the text.", show_default="text")
]
InputFormat = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="F",
        help="The format of IN: jsonl, json, csv, tsv, xlsx, parquet or lines.",
        show_default="by suffix",
    ),
]
WorkerCount = Annotated[
    int | None,
    typer.Option(metavar="N", help="The number of worker processes.", show_default="one per core for a long input"),
]
Ray = Annotated[bool, typer.Option("--ray", help="Run on a local Ray, or on the cluster in RAY_ADDRESS.")]


def batch(
    input_path: InputPath,
    output_path: OutputPath = None,
    force: Force = False,
    column: Column = None,
    format_: InputFormat = None,
    encoding: options.Encoding = None,
    top: options.Top = None,
    prefer: options.Prefer = None,
    lang: options.Lang = None,
    method: options.EitherMethod = None,
    index: options.Index = None,
    model: options.Model = None,
    workers: WorkerCount = None,
    ray: Ray = False,
) -> None:
    """Answer each record of a file: {"text": ..., "target": ...} or {"query": ...}."""
    from motjuste.bulk.runner import run_worker
    from motjuste.bulk.workers import Answering

    # The order of these keywords is stored in the resume state.
    worker = Answering(column, index=index, lang=lang, method=method, model=model, top=top, prefer=prefer)
    run_worker(
        worker, input_path, output_path, format_=format_, encoding=encoding, force=force, workers=workers, ray=ray
    )
