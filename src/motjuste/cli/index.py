"""The `motjuste index` commands."""

import json
from pathlib import Path
from typing import Annotated

import typer

from motjuste.cli.options import Encoding, Json
from motjuste.utils.terminal import escape_for_terminal

app = typer.Typer(help="Build and inspect an n-gram index of your own corpus.", no_args_is_help=True)


@app.command("build")
def run_build(
    paths: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Files or directories: plain text, gz, bz2, xz or zst.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The output directory.")],
    counts: Annotated[
        bool, typer.Option("--counts", help="The sources list phrases with counts, as Web 1T and Google Books do.")
    ] = False,
    min_count: Annotated[int, typer.Option(metavar="N", help="Omit phrases that occur fewer than N times.")] = 1,
    max_words: Annotated[int, typer.Option(metavar="N", help="The maximum phrase length, including punctuation.")] = 5,
    memory: Annotated[str, typer.Option(metavar="SIZE", help="The memory limit for counting and sorting.")] = "1GB",
    encoding: Encoding = None,
) -> None:
    """Build an index for `motjuste search --index`."""
    from motjuste.index.build import build_index

    summary = build_index(
        paths, output, counts=counts, min_count=min_count, max_words=max_words, memory=memory, encoding=encoding
    )
    message = f"Indexed {summary.word_count:,} words and {sum(summary.ngram_counts):,} distinct phrases in {output}."
    typer.echo(escape_for_terminal(message))


@app.command("info")
def show_info(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The index directory.")], as_json: Json = False
) -> None:
    """Verify the checksums of an index, and show its statistics."""
    from motjuste.index import Index
    from motjuste.index.storage import FORMAT_VERSION

    index = Index(directory, verify=True)
    summary = index.summary
    if as_json:
        typer.echo(json.dumps({"version": FORMAT_VERSION, **summary.to_json(), "bytes": index.size_bytes}))
        return
    file_noun = "file" if summary.file_count == 1 else "files"
    values_by_label = {
        "Source": f"{summary.source_type}, {summary.file_count:,} {file_noun}",
        "Words": f"{summary.word_count:,}",
        "Distinct words": f"{summary.vocabulary_size:,}",
        **{f"Phrases of {length}": f"{count:,}" for length, count in enumerate(summary.ngram_counts, 1)},
        "Minimum count": f"{summary.min_count:,}",
        "Size": f"{index.size_bytes / 1e6:,.1f} MB",
        "Format version": FORMAT_VERSION,
    }
    for label, value in values_by_label.items():
        typer.echo(f"{label:<16}{value}")
