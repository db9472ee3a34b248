"""Time every feature through each interface, in both languages. Needs the `web` and `lsp` extras and an idle machine.

Python, HTTP and LSP are warm, and every call has new text. A command is a whole process, with the model cache built.
"""

import json
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from clients import HttpClient, LspClient
from common import (
    QUERY_TEMPLATES,
    ProcessUsage,
    add_corpus_argument,
    compare_latencies,
    create_parser,
    describe_machine,
    iter_sentences,
    measure_command,
    sample_queries,
    target_longest_word,
    time_call,
)

from motjuste import Augmenter, Searcher, Suggester
from motjuste.types import Record

CALL_COUNT = 33
BEST_CALL_COUNT = 12
DOCUMENT_SENTENCE_COUNT = 100
AUGMENT_SENTENCE_COUNTS = (10, 500)
BATCH_QUERY_COUNT = 500
EVAL_ITEM_COUNTS = (20, 200)
INDEX_SENTENCE_COUNTS = (1000, 20_000)
POLL_INTERVAL_SECONDS = 0.3
DOCUMENT_URI = "file:///document"


@dataclass
class Interfaces:
    """Sends a record, in the format of `motjuste batch`, through each interface."""

    http_client: HttpClient
    lsp_client: LspClient
    suggester: Suggester = field(default_factory=Suggester)
    searcher: Searcher = field(default_factory=Searcher)

    def call_python(self, record: Record) -> object:
        if "query" in record:
            return self.searcher.search(record["query"])
        if "span" in record:
            return self.suggester.suggest(record["text"], record["span"], among=record.get("among"))
        return self.suggester.suggest_all(record["text"])

    def call_lsp(self, record: Record) -> object:
        self.lsp_client.open_document(DOCUMENT_URI, record.get("query") or record["text"])
        if "query" in record:
            return self.lsp_client.request_completions(DOCUMENT_URI, 0, record["query"].index("?") + 1)
        return self.lsp_client.request_code_actions(DOCUMENT_URI, 0, record["span"][0])

    def wait_for_lsp_models(self, sentences: Iterable[str]) -> None:
        """The language server returns empty results until its models have loaded."""
        for text, (start, end) in map(target_longest_word, sentences):
            query = f"{text[:start]}? {text[end:]}"
            if self.call_lsp({"text": text, "span": (start, end)}) and self.call_lsp({"query": query}):
                return
            time.sleep(POLL_INTERVAL_SECONDS)

    def time_feature(self, name: str, records: list[Record], command: list[Any], *, has_lsp: bool = False) -> None:
        """Print a row. The first of `records` only warms up each interface."""
        systems: dict[str, Callable[[Record], object]] = {
            "Python": self.call_python,
            "HTTP": self.http_client.send_record,
        }
        if has_lsp:
            systems["LSP"] = self.call_lsp
        for system in systems.values():
            system(records[0])
        latencies = compare_latencies(systems, records[1:], round_count=min(3, len(records) // 3))
        print_row(name, latencies, measure_command(*command))


def print_row(name: str, latencies: Mapping[str, float], usage: ProcessUsage) -> None:
    cells = [format_latency(latencies[key]) if key in latencies else "" for key in ("Python", "HTTP", "LSP")]
    print(f"| {name} | {' | '.join(cells)} | {usage} |", flush=True)


def format_latency(milliseconds: float) -> str:
    return f"{milliseconds:.1f}" if milliseconds < 100 else f"{milliseconds:,.0f}"


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def take_word_records(sentences: Iterator[str], count: int, **fields: object) -> list[Record]:
    return [{"text": text, "span": span, **fields} for text, span in map(target_longest_word, islice(sentences, count))]


def time_suggest(interfaces: Interfaces, sentences: Iterator[str], directory: Path) -> None:
    text, span = target_longest_word(next(sentences))
    command = ["suggest", text, text[slice(*span)]]
    among = [word for word in next(sentences).split() if word.isalpha()][:10]
    interfaces.time_feature("One word", take_word_records(sentences, CALL_COUNT), command, has_lsp=True)
    records = take_word_records(sentences, CALL_COUNT, among=among)
    interfaces.time_feature("`--among` ten", records, [*command, "--among", ",".join(among)])

    best = Suggester(method="best")
    requests = list(map(target_longest_word, islice(sentences, BEST_CALL_COUNT)))
    latencies = compare_latencies({"Python": lambda request: best.suggest(*request)}, requests, round_count=1)
    print_row("One word, `best`", latencies, measure_command(*command, "--method", "best"))

    records = [{"text": sentence} for sentence in islice(sentences, CALL_COUNT)]
    interfaces.time_feature("Every word of a sentence", records, ["suggest", text, "--json"])
    records = [{"text": " ".join(islice(sentences, count))} for count in [1] + [DOCUMENT_SENTENCE_COUNT] * 3]
    path = write_lines(directory / "document.txt", [records[1]["text"]])
    interfaces.time_feature(f"Every word of {DOCUMENT_SENTENCE_COUNT}", records, ["suggest", path, "--json"])


def time_search(interfaces: Interfaces, sentences: Iterator[str]) -> None:
    for operator in QUERY_TEMPLATES:
        queries = sample_queries(sentences, CALL_COUNT, operator)
        records = [{"query": query} for query in queries]
        interfaces.time_feature(f"Search, {operator}", records, ["search", queries[0]], has_lsp=operator == "`?`")


def time_file_commands(searcher: Searcher, sentences: Iterator[str], directory: Path, lang: str) -> None:
    for count in AUGMENT_SENTENCE_COUNTS:
        texts = list(islice(sentences, count))
        path = write_lines(directory / "texts.txt", texts)
        latencies = {"Python": 1000 * time_call(Augmenter(lang=lang).augment_many, texts)}
        print_row(f"`augment`, {count} sentences", latencies, measure_command("augment", path, "--lang", lang))

    queries = sample_queries(sentences, BATCH_QUERY_COUNT)
    path = write_lines(directory / "queries.jsonl", (json.dumps({"query": query, "lang": lang}) for query in queries))
    latencies = {"Python": 1000 * time_call(lambda: searcher.search_many(queries, lang=lang))}
    print_row(f"{len(queries)} single-wildcard searches", latencies, measure_command("batch", path))

    for count in EVAL_ITEM_COUNTS:
        records = take_word_records(sentences, count, substitutes=["a"])
        path = write_lines(directory / "gold.jsonl", map(json.dumps, records))
        print_row(f"`eval`, {count} items", {}, measure_command("eval", "labelled", "--data", path, "--lang", lang))

    for count in INDEX_SENTENCE_COUNTS:
        path = write_lines(directory / "corpus.txt", islice(sentences, count))
        usage = measure_command("index", "build", path, "-o", directory / f"{count}.idx")
        print_row(f"`index build`, {count:,} sentences", {}, usage)


def main() -> None:
    parser = create_parser(__doc__)
    add_corpus_argument(parser, "english")
    add_corpus_argument(parser, "french")
    arguments = parser.parse_args()
    print(describe_machine())
    with HttpClient() as http_client, LspClient() as lsp_client:
        interfaces = Interfaces(http_client, lsp_client)
        for lang, corpus in {"en": arguments.english, "fr": arguments.french}.items():
            print(f"\n| {lang} | Python, ms | HTTP, ms | LSP, ms | Command |\n|---|---|---|---|---|")
            sentences = iter_sentences(corpus)
            interfaces.wait_for_lsp_models(sentences)
            with tempfile.TemporaryDirectory() as temp_directory:
                time_suggest(interfaces, sentences, Path(temp_directory))
                time_search(interfaces, sentences)
                time_file_commands(interfaces.searcher, sentences, Path(temp_directory), lang)


if __name__ == "__main__":
    main()
