"""Measure the time and memory to build an index, and the time to open and query it.

`--copies 10` indexes a synthetic corpus ten times as large. Each additional copy keeps the 100 most frequent words,
permutes the others among words of similar frequency, and respells a third of those that occur once. So, as in real
text, n-grams of function words recur, most other n-grams are new, and the vocabulary keeps growing.
"""

import random
import resource
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import batched
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from common import WORD, convert_maxrss_to_megabytes, create_parser, get_median_milliseconds, time_calls

from motjuste.index import Index
from motjuste.index.sources import CorpusFiles
from motjuste.phrases.counts import find_index_matches
from motjuste.phrases.patterns import expand_query
from motjuste.phrases.query import parse_query

BROAD_QUERIES = ["the ? of", "? ? the", "? ? ? ? ?", "the ?", "of the ? of the", "the ? of ? ?", "? the ? the ?"]
OPERATOR_QUERIES = ["in * of", "[ large big great ] ? of", "{ of the one }", "the colo[u]r ?", "the m...d?"]
RESULT_COUNT = 30
MAX_STAR_LENGTH = 3
OPEN_COUNT = 9
REPEAT_COUNT = 20
SAMPLED_NGRAM_COUNT = 400
NGRAM_POOL_SIZE = 200_000
"""Queries are sampled from this many of the most frequent n-grams."""
FIXED_WORD_COUNT = 100
PERMUTATION_GROUP_SIZE = 50
RESPELLING_PROBABILITY = 1 / 3


def search_index(index: Index, query: str) -> None:
    patterns = expand_query(
        parse_query(query), max_star_length=MAX_STAR_LENGTH, max_words=index.max_words, find_synonyms=lambda *_: ()
    )
    find_index_matches(index, patterns, RESULT_COUNT)


def create_query_groups(index: Index) -> dict[str, list[str]]:
    """Return the repeats of each fixed query, and groups of the index's own n-grams with wildcards in them."""
    groups = {query: [query] * REPEAT_COUNT for query in BROAD_QUERIES + OPERATOR_QUERIES}
    rng = random.Random(0)

    def insert_wildcards(terms: Sequence[str], wildcard_count: int) -> str:
        positions = rng.sample(range(len(terms)), wildcard_count)
        return " ".join("?" if position in positions else term for position, term in enumerate(terms))

    for length in (3, 5):
        matches = rng.sample(index.find_matches([None] * length, NGRAM_POOL_SIZE), SAMPLED_NGRAM_COUNT)
        for count in (1, 2):
            groups[f"{length} words, {count} as ?"] = [insert_wildcards(terms, count) for terms, _ in matches]
    return groups


def time_lookups(directory: Path) -> None:
    open_milliseconds = get_median_milliseconds(time_calls(Index, [directory] * OPEN_COUNT))
    index = Index(directory)
    print(f"{index.size_bytes / 1e6:,.0f} MB on disk; opens in {open_milliseconds:.1f} ms")
    groups = create_query_groups(index)
    search_index(index, "the")
    print(f"{'Milliseconds':<28}{'first':>8}{'p50':>8}{'p95':>8}")
    for name, queries in groups.items():
        latencies = 1000 * np.array(time_calls(partial(search_index, index), queries))
        print(f"{name:<28}{latencies[0]:8.2f}{np.median(latencies):8.2f}{np.percentile(latencies, 95):8.2f}")


def create_word_mapping(word_counts: Counter[str], copy_index: int) -> dict[str, str]:
    """Return each word's replacement in one synthetic copy."""
    rng = random.Random(copy_index)
    ranked_words = [word for word, _ in word_counts.most_common()[FIXED_WORD_COUNT:]]
    mapping = {}
    # Capitalized words are permuted separately, so that sentence boundaries stay.
    for is_lowercase in (True, False):
        words = (word for word in ranked_words if word[0].islower() == is_lowercase)
        for group in batched(words, PERMUTATION_GROUP_SIZE, strict=False):
            for word, replacement in zip(group, rng.sample(group, len(group)), strict=True):
                is_respelled = word_counts[word] == 1 and rng.random() < RESPELLING_PROBABILITY
                mapping[word] = f"{replacement}x{copy_index}" if is_respelled else replacement
    return mapping


def replace_words(text: str, mapping: dict[str, str]) -> str:
    return WORD.sub(lambda match: mapping.get(match[0], match[0]), text)


def write_synthetic_copies(paths: Sequence[Path], copy_count: int, directory: Path) -> list[Path]:
    """Write the `copy_count - 1` additional copies that the module's docstring describes, and return their paths."""
    text = "\n\n".join("".join(blocks) for _, blocks in CorpusFiles(paths, are_counts=False).read())
    lines = text.splitlines(keepends=True)
    word_counts = Counter(word for line in lines for word in WORD.findall(line))
    copy_paths = []
    for copy_index in range(1, copy_count):
        mapping = create_word_mapping(word_counts, copy_index)
        copy_paths.append(directory / f"copy{copy_index}.txt")
        with copy_paths[-1].open("w", encoding="utf-8") as file:
            file.writelines(replace_words(line, mapping) for line in lines)
    return copy_paths


def measure_build(paths: Sequence[Path], directory: Path, are_counts: bool) -> str:
    """Build the index, and return a summary of its size and of this process's usage."""
    from motjuste.index.build import build_index

    start_time = time.perf_counter()
    summary = build_index(paths, directory, counts=are_counts)
    seconds = time.perf_counter() - start_time
    peak_megabytes = convert_maxrss_to_megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    return (
        f"Built {summary.word_count:,} words ({sum(summary.ngram_counts):,} distinct n-grams) in {seconds:.1f} s, "
        f"{time.process_time():.1f} s of CPU; peak memory {peak_megabytes:,.0f} MB"
    )


def run_in_subprocess[Result](function: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("corpus", nargs="*", type=Path, help="the files or directories to index")
    parser.add_argument("--counts", action="store_true", help="the corpus consists of count files")
    parser.add_argument("--copies", type=int, default=1, help="the factor by which to enlarge the corpus")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="build the index in this directory, and keep it")
    parser.add_argument("--index", type=Path, metavar="DIR", help="time an existing index, instead of building one")
    arguments = parser.parse_args()
    if bool(arguments.corpus) == bool(arguments.index):
        parser.error("give either a corpus or --index")
    with tempfile.TemporaryDirectory() as temp_directory:
        index_directory = arguments.index or arguments.keep or Path(temp_directory, "index")
        if paths := arguments.corpus:
            if arguments.copies > 1:
                # A child inherits its parent's peak memory, so this process must not load the corpus.
                paths += run_in_subprocess(write_synthetic_copies, paths, arguments.copies, Path(temp_directory))
            print(run_in_subprocess(measure_build, paths, index_directory, arguments.counts))
        time_lookups(index_directory)


if __name__ == "__main__":
    main()
