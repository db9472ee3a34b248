"""Time `motjuste batch` against `suggest_many`, and measure how it scales. Needs psutil and an idle machine."""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import psutil
from common import (
    ProcessUsage,
    add_corpus_argument,
    create_parser,
    describe_machine,
    iter_sentences,
    target_longest_word,
    time_call,
)

from motjuste import Suggester
from motjuste.types import Span

RECORD_WORD_COUNT = 5
POLL_INTERVAL_SECONDS = 0.25


def iter_short_texts(corpus: Path) -> Iterator[str]:
    """Yield the first words of each sentence. The texts are distinct, so that none is a cache hit."""
    unique_texts = set()
    for sentence in iter_sentences(corpus, min_words=RECORD_WORD_COUNT + 1, max_words=100):
        if (text := " ".join(sentence.split()[:RECORD_WORD_COUNT])) not in unique_texts:
            unique_texts.add(text)
            yield text


def measure_batch_command(requests: list[tuple[str, Span]]) -> tuple[ProcessUsage, int]:
    """Return the command's usage, including its workers' memory, and its process count at peak memory."""
    with tempfile.TemporaryDirectory() as temp_directory:
        input_path = Path(temp_directory, "input.jsonl")
        output_path = Path(temp_directory, "output.jsonl")
        input_path.write_text("".join(json.dumps({"text": text, "span": span}) + "\n" for text, span in requests))
        samples = []
        start_time = time.perf_counter()
        parent = psutil.Popen(
            [sys.executable, "-m", "motjuste", "batch", input_path, "-o", output_path, "--lang", "en"]
        )
        while parent.poll() is None:
            with suppress(psutil.TimeoutExpired, psutil.NoSuchProcess):
                processes = [parent, *parent.children(recursive=True)]
                samples.append((sum(process.memory_info().rss for process in processes) / 1e6, len(processes)))
                parent.wait(POLL_INTERVAL_SECONDS)
        seconds = time.perf_counter() - start_time
        with output_path.open("rb") as file:
            success_count = sum(b'"suggestions"' in line for line in file)
    if success_count != len(requests):
        raise RuntimeError(f"`motjuste batch` answered {success_count:,} of {len(requests):,} records.")
    peak_megabytes, process_count = max(samples)
    return ProcessUsage(seconds, peak_megabytes), process_count


def main() -> None:
    parser = create_parser(__doc__)
    add_corpus_argument(parser)
    parser.add_argument("--records", type=int, nargs="+", default=[10_000, 100_000], help="the size of each input")
    arguments = parser.parse_args()
    requests = list(map(target_longest_word, islice(iter_short_texts(arguments.corpus), max(arguments.records))))
    if len(requests) < max(arguments.records):
        parser.error(f"the corpus gives only {len(requests):,} distinct records; lower --records")
    suggester = Suggester("en")
    suggester.suggest("A big dog.", "big")
    print(describe_machine())
    baseline_count = arguments.records[0]
    baseline_throughput = baseline_count / time_call(suggester.suggest_many, requests[:baseline_count])
    print(f"suggest_many, {baseline_count:,} records, model loaded: {baseline_throughput:.0f}/s", flush=True)
    for record_count in arguments.records:
        usage, process_count = measure_batch_command(requests[:record_count])
        throughput = record_count / usage.seconds
        print(
            f"Whole process, batch, {record_count:,} records: {usage} in {process_count} processes; "
            f"{throughput:.0f}/s ({throughput / baseline_throughput:.0%} of suggest_many)",
            flush=True,
        )


if __name__ == "__main__":
    main()
