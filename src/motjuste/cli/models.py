"""`motjuste models`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from motjuste import languages
from motjuste.api import Searcher, Suggester
from motjuste.api.registry import DEFAULT_METHODS, METHODS, MethodSpec
from motjuste.models.catalog import BASE_MODELS, PUBLIC_REPOSITORIES, get_base_model
from motjuste.utils.terminal import escape_for_terminal

_SHORT_REVISION_LENGTH = 8

app = typer.Typer(help="Manage the downloaded models.", no_args_is_help=True)


@app.command("list")
def list_models() -> None:
    """List the base models, with the status and size of each in the cache."""
    from motjuste.models import cache

    for base in BASE_MODELS.values():
        source = f"{base.repository}@{base.revision[:_SHORT_REVISION_LENGTH]}"
        status = "ready" if cache.list_entries(base.name) else "not fetched"
        typer.echo(f"{base.name}  {source}  {status}  {_format_megabytes(cache.get_disk_usage(base.name))}")
    for name, cache_name in _get_cache_names().items():
        if cache_name not in BASE_MODELS:
            typer.echo(f"{name}  downloaded  {_format_megabytes(cache.get_disk_usage(cache_name))}")
    typer.echo(escape_for_terminal(f"Cache: {cache.get_cache_directory()}"))


@app.command("fetch")
def fetch_models(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Base models.")] = None,
    lang: Annotated[
        str | None, typer.Option(metavar="L", help="Fetch this language's models.", show_default=languages.DEFAULT_LANG)
    ] = None,
    best: Annotated[bool, typer.Option("--best", help="Also fetch the models of `--method best`.")] = False,
) -> None:
    """Download models and build their graphs now, so that later runs need no network."""
    requested_models = {get_base_model(name).name for name in names or ()}
    if names and not lang:
        language_codes = languages.list_language_codes()
    else:
        language_codes = [languages.validate_language_code(lang or languages.DEFAULT_LANG)]
    for code in language_codes:
        for method, weights_name, base_models in _iter_shipped_methods(code):
            # The larger models of a non-default method are fetched only on request.
            is_selected = not names if _is_default_method(method) else best
            if is_selected or base_models & requested_models:
                api_class = Searcher if method.task == "search" else Suggester
                api_class(lang=code, method=method.name).load()
                typer.echo(f"Ready: {', '.join(sorted(base_models))} ({code}, {weights_name}).")


@app.command("remove")
def remove_models(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Base models.", show_default="all")
    ] = None,
) -> None:
    """Delete models from the cache. They are downloaded again on their next use."""
    from motjuste.models import cache

    cache_names = _get_cache_names()
    requested_names = [PUBLIC_REPOSITORIES.get(name, name) for name in names or BASE_MODELS | cache_names]
    # An unknown name fails here, before anything is deleted.
    removals = [(name, cache_names.get(name) or get_base_model(name).name) for name in requested_names]
    for name, cache_name in removals:
        size = cache.get_disk_usage(cache_name)
        cache.remove_model(cache_name)
        typer.echo(f"Removed {name}: {_format_megabytes(size)} freed." if size else f"{name} is not in the cache.")


def _iter_shipped_methods(lang: str) -> Iterator[tuple[MethodSpec, str, set[str]]]:
    """Yield each method with shipped weights for `lang`, their name, and the base models that it adds."""
    language = languages.load_language(lang)
    methods_by_weights = {method.trainer.name: method for method in METHODS.values() if method.trainer}
    for weights_name, base_model in language.base_models.items():
        method = methods_by_weights[weights_name]
        base_models = {base_model}
        if not _is_default_method(method):
            # It reranks the default method's results, with the help of the sentence encoder.
            base_models.add(language.sentence_encoder)
            base_models.discard(language.base_models[DEFAULT_METHODS[method.task]])
        yield method, weights_name, base_models


def _is_default_method(method: MethodSpec) -> bool:
    return method.name == DEFAULT_METHODS[method.task]


def _get_cache_names() -> dict[str, str]:
    """Map the name of each cached model to its directory name, in which a hub name's `/` is `--`."""
    from motjuste.models import cache

    return {cache_name.replace("--", "/"): cache_name for cache_name in cache.list_cached_models()}


def _format_megabytes(byte_count: int) -> str:
    return f"{byte_count / 1e6:.0f} MB"
