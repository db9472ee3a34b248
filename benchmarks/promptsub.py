"""Measure PromptSub's beam search and its prompt templates. Needs the `train` extra."""

import json
import re
import statistics
import time
from itertools import islice
from pathlib import Path

from common import (
    add_corpus_argument,
    add_subcommand,
    create_parser,
    describe_machine,
    get_median_milliseconds,
    iter_sentences,
    run_subcommand,
    time_call,
)

from motjuste import Suggester
from motjuste.models.weights import MANIFEST_FILE, is_trained_model
from motjuste.substitution.pipeline import SubstitutionPipeline, analyze_span
from motjuste.substitution.promptsub.beam_search import BEAM_COUNT, run_beam_search, search_with_generate
from motjuste.substitution.promptsub.method import PromptSubMethod
from motjuste.training.baselines.promptsub import train_promptsub
from motjuste.training.config import TrainingConfig
from motjuste.types import Span

SENTENCE_LENGTH_RANGES = ((5, 8), (15, 35), (60, 80))
TEMPLATE_NAMES = {"base": "BaseP", "info": "InfoP", "aug": "AugP", "ex": "ExP"}
"""The paper's name for each value of the `template` setting."""
DEFAULT_SETTINGS = {"targets": "560", "validation": "100", "checks": "4"}


def find_longest_lowercase_word(sentence: str) -> Span:
    return max(re.finditer(r"\b[a-z]+\b", sentence), key=lambda match: len(match[0])).span()


def compare_searches(pipeline: SubstitutionPipeline, method: PromptSubMethod, texts: list[str]) -> list[str]:
    """Return the cells of a table row. The two searches are interleaved, so that load affects both equally."""
    tree_seconds: list[float] = []
    generate_seconds: list[float] = []
    prompt_lengths = []
    match_count = 0
    for text, encoded in zip(texts, pipeline.encode(texts), strict=True):
        span = find_longest_lowercase_word(text)
        target, _ = analyze_span(pipeline.language, method.tagger, encoded, span, None)
        prompt = method.prompt_builder.encode_prompt(text, span, target)
        banned_tokens = method.prompt_builder.get_banned_tokens(target)
        results = []
        for search, seconds in [(run_beam_search, tree_seconds), (search_with_generate, generate_seconds)]:
            start_time = time.perf_counter()
            answers = search(
                method.model, prompt, banned_tokens, method.stop_token_ids, length_penalty=method.length_penalty
            )
            seconds.append(time.perf_counter() - start_time)
            results.append([answer.token_ids for answer in answers])
        prompt_lengths.append(len(prompt))
        if results[0] == results[1]:
            match_count += 1
    tree_latency = get_median_milliseconds(tree_seconds)
    generate_latency = get_median_milliseconds(generate_seconds)
    return [
        f"{statistics.median(prompt_lengths):.0f}",
        f"{tree_latency:,.0f}",
        f"{generate_latency:,.0f}",
        f"{generate_latency / tree_latency:.1f}",
        f"{match_count} of {len(texts)}",
    ]


def time_beam_search(corpus: Path, model: str | None, target_count: int) -> None:
    """Time the beam search against transformers' `generate`, and check that both return the same beams."""
    suggester = Suggester("en", "promptsub", model)
    pipeline = suggester.get_pipeline("en")
    method = pipeline.method
    assert isinstance(method, PromptSubMethod)
    # Warm up the model.
    run_beam_search(method.model, [1, 2, 3], [], method.stop_token_ids)
    print(f"{describe_machine()}\n{method.signature}, {BEAM_COUNT} beams, float32\n")
    print("| Sentence | Prompt tokens | motjuste, ms | `generate`, ms | Speedup | Same beams |")
    print("|---|---|---|---|---|---|")
    for min_words, max_words in SENTENCE_LENGTH_RANGES:
        texts = list(islice(iter_sentences(corpus, min_words, max_words), target_count))
        cells = compare_searches(pipeline, method, texts)
        print(f"| {min_words} to {max_words} words | {' | '.join(cells)} |", flush=True)
    # Skip the sentences above, whose hidden states are cached.
    uncached_texts = islice(iter_sentences(corpus), target_count, 5 * target_count + 1)
    _, *seconds = (time_call(suggester.suggest, text, find_longest_lowercase_word(text)) for text in uncached_texts)
    print(f"\n`suggest`, 15 to 35 words: {get_median_milliseconds(seconds):,.0f} ms")


def compare_prompts(work_directory: Path, plot: Path, data: list[Path], overrides: list[str]) -> None:
    """Train each prompt template on the same targets and steps, and plot the learning curves. Needs `plot`."""
    from matplotlib.figure import Figure

    settings = DEFAULT_SETTINGS | dict(override.split("=") for override in overrides)
    figure = Figure((7, 2.6), layout="constrained")
    panels = dict(zip(("loss", "P@1"), figure.subplots(1, 2), strict=True))
    print("| Prompt | Held-out loss | P@1 |\n|---|---|---|")
    for template, name in TEMPLATE_NAMES.items():
        config = TrainingConfig(
            data=data,
            output_directory=work_directory / template,
            length={"epochs": 1},
            from_scratch=True,
            settings=settings | {"template": template},
        )
        if not is_trained_model(config.output_directory):
            train_promptsub(config)
        curve = json.loads((config.output_directory / MANIFEST_FILE).read_text())["curve"]
        print(f"| {name} | {curve[-1]['loss']:.2f} | {curve[-1]['P@1']:.0f} |", flush=True)
        for metric, axes in panels.items():
            axes.plot([point["step"] for point in curve], [point[metric] for point in curve], ".-", label=name)
            axes.set(xlabel="Step", ylabel=f"Held-out {metric}")
    panels["loss"].legend(frameon=False)
    figure.savefig(plot)


def main() -> None:
    parser = create_parser(__doc__)
    subparsers = parser.add_subparsers(required=True)
    beam_search = add_subcommand(subparsers, "beam-search", time_beam_search)
    add_corpus_argument(beam_search)
    beam_search.add_argument("--model", help="a causal model's hub name or directory; by default the shipped adapter")
    beam_search.add_argument(
        "--targets", dest="target_count", type=int, default=5, metavar="N", help="targets per sentence length"
    )
    prompts = add_subcommand(subparsers, "prompts", compare_prompts)
    prompts.add_argument("work_directory", type=Path, help="keeps the models, so a second run trains only the rest")
    prompts.add_argument("plot", type=Path, help="the image file to write")
    prompts.add_argument("--data", type=Path, nargs="+", required=True, metavar="PATH")
    prompts.add_argument("--set", dest="overrides", nargs="+", default=[], metavar="KEY=VALUE")
    run_subcommand(parser)


if __name__ == "__main__":
    main()
