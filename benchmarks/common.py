"""The inputs and timers that the benchmarks share."""

import argparse
import lzma
import os
import platform
import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from motjuste.types import Span

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

WORD = re.compile(r"[^\W\d_]+")
QUERY_TEMPLATES = {
    "`?`": "{0} {1} ? {3} {4}",
    "`? ?`": "{0} {1} ? ? {4}",
    "`*`": "{0} {1} * {4}",
    "`+`": "{0} {1} + {4}",
    "`[ ]`": "{0} {1} [ {2} {3} {4} ] {4}",
    "`{ }`": "{0} {{ {1} {2} {3} }} {4}",
    "`#word`": "{0} {1} #{2} {3} {4}",
    "`wor*`": "{0} {1} {2}* {3} {4}",
}
"""For each search operator, a query to format with the words of a window."""

_WINDOW_LENGTH = 5
_SENTENCE_BOUNDARY = re.compile(r"(?<=[a-z][.?!]) (?=[A-Z])")
_PLAIN_SENTENCE = re.compile(r"[A-Z][A-Za-zà-ÿœ ,;'’-]+[.?!]")
_THREAD_IDLE_SECONDS = 0.3
_CPU_FLAGS = ("avx2", "avx512f", "avx512_vnni", "avx512_bf16", "amx_bf16")
_MAXRSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024
_LAUNCHER_PROGRAM = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class ProcessUsage(NamedTuple):
    seconds: float
    peak_megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_megabytes:.0f} MB"


def create_parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def add_corpus_argument(parser: argparse.ArgumentParser, name: str = "corpus") -> None:
    parser.add_argument(name, type=Path, help="a UTF-8 text file, which may be compressed with xz")


def add_subcommand(subparsers: Any, name: str, function: Callable[..., None]) -> argparse.ArgumentParser:
    """Add a subcommand, for which `run_subcommand` calls `function` with the parsed arguments as keywords."""
    description = function.__doc__ or ""
    parser: argparse.ArgumentParser = subparsers.add_parser(
        name, help=description.partition("\n")[0], description=description
    )
    parser.set_defaults(function=function)
    return parser


def run_subcommand(parser: argparse.ArgumentParser) -> None:
    arguments = vars(parser.parse_args())
    arguments.pop("function")(**arguments)


def iter_sentences(corpus: Path | str, min_words: int = 15, max_words: int = 35) -> Iterator[str]:
    """Yield the distinct sentences of `corpus` that have only letters and plain punctuation."""
    unique_sentences = set()
    open_file = lzma.open if Path(corpus).suffix == ".xz" else open
    with open_file(corpus, "rt", encoding="utf-8") as file:
        for line in file:
            for sentence in filter(_PLAIN_SENTENCE.fullmatch, _SENTENCE_BOUNDARY.split(line.strip())):
                if min_words <= len(sentence.split()) <= max_words and sentence not in unique_sentences:
                    unique_sentences.add(sentence)
                    yield sentence


def take_sentences(sentences: Iterator[str], min_total_words: int) -> list[str]:
    """Consume `sentences` until they total `min_total_words`."""
    selected = []
    word_count = 0
    while word_count < min_total_words:
        selected.append(next(sentences))
        word_count += len(selected[-1].split())
    return selected


def target_longest_word(sentence: str) -> tuple[str, Span]:
    """Return a (text, span) request for the longest word of `sentence`."""
    return sentence, max(WORD.finditer(sentence), key=lambda match: len(match[0])).span()


def sample_windows(sentences: Iterator[str], count: int) -> list[list[str]]:
    """Return `count` windows of five lower-case words, each from another sentence."""
    rng = random.Random(0)

    def sample_window(sentence: str) -> list[str]:
        words = sentence.lower().split()
        start = rng.randrange(len(words) - _WINDOW_LENGTH)
        return words[start : start + _WINDOW_LENGTH]

    return list(islice((window for window in map(sample_window, sentences) if "".join(window).isalpha()), count))


def sample_queries(sentences: Iterator[str], count: int, operator: str = "`?`") -> list[str]:
    """Return `count` queries. `operator` is a key of QUERY_TEMPLATES."""
    return [QUERY_TEMPLATES[operator].format(*window) for window in sample_windows(sentences, count)]


def time_call(function: Callable[..., object], *arguments: object) -> float:
    """Return the seconds that one call takes."""
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def time_calls[Input](function: Callable[[Input], object], inputs: Iterable[Input]) -> list[float]:
    """Return the seconds that the call on each input takes."""
    return [time_call(function, argument) for argument in inputs]


def compare_latencies(
    systems: Mapping[str, Callable[[Any], object]], inputs: Sequence[Any], round_count: int = 5
) -> dict[str, float]:
    """Return each system's median latency, in milliseconds. Rounds are interleaved, so load affects all equally."""
    latencies: dict[str, list[float]] = {name: [] for name in systems}
    for round_index in range(round_count):
        for name, system in systems.items():
            # Wait for the previous system's threads to stop spinning, and discard the call that wakes this one's.
            time.sleep(_THREAD_IDLE_SECONDS)
            latencies[name] += time_calls(system, inputs[round_index::round_count])[1:]
    return {name: get_median_milliseconds(seconds) for name, seconds in latencies.items()}


def get_median_milliseconds(seconds: Iterable[float]) -> float:
    return 1000 * statistics.median(seconds)


def measure_process(*arguments: object) -> ProcessUsage:
    """Run Python with `arguments`, and return its wall time and peak memory."""
    # A child inherits its parent's peak memory, so a small launcher process starts it.
    output = subprocess.check_output([sys.executable, "-c", _LAUNCHER_PROGRAM, sys.executable, *map(str, arguments)])
    seconds, maxrss = map(float, output.split())
    return ProcessUsage(seconds, convert_maxrss_to_megabytes(maxrss))


def measure_command(*arguments: object) -> ProcessUsage:
    """Run `motjuste` with `arguments`, and return its wall time and peak memory."""
    return measure_process("-m", "motjuste", *arguments)


def get_median_usage(usages: Iterable[ProcessUsage]) -> ProcessUsage:
    return ProcessUsage(*map(statistics.median, zip(*usages, strict=True)))


def convert_maxrss_to_megabytes(maxrss: float) -> float:
    return maxrss * _MAXRSS_UNIT_BYTES / 1e6


def describe_machine() -> str:
    """Return the processor's name, its core count and its vector extensions."""
    cpuinfo_path = Path("/proc/cpuinfo")
    cpuinfo = cpuinfo_path.read_text() if cpuinfo_path.exists() else ""
    name_match = re.search(r"model name\s*: (.*)", cpuinfo)
    flags = [flag for flag in _CPU_FLAGS if flag in cpuinfo.split()]
    return f"{name_match[1] if name_match else platform.processor()}, {os.cpu_count()} cores, {' '.join(flags)}"
