"""Time the HTTP API against the Python call, and the web UI. Needs the `test` extra, Linux and an idle machine."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import batched, islice
from typing import Any

from clients import HttpClient
from common import (
    add_corpus_argument,
    compare_latencies,
    create_parser,
    describe_machine,
    get_median_milliseconds,
    iter_sentences,
    take_sentences,
    time_call,
    time_calls,
)

from motjuste import Searcher, Suggester
from motjuste.types import Record

CLIENT_COUNT = 16
ROUND_COUNT = 5
CACHED_SENTENCE_COUNT = 50
"""Small enough that the encoder's cache holds all of these sentences."""
KEYSTROKE_COUNT = 60
DOCUMENT_WORD_COUNTS = (1000, 100_000)
SECTION_WORD_COUNT = 200
SECTION_PROSE_WORD_COUNT = 190
CARET = "|"
CARET_SENTENCE = f"The team that moved the archive last winter agreed that it was an enormous{CARET} task.\n"

REPLACE_TEXT_SCRIPT = "async ([text, caret]) => (await import('/static/editor.js')).editor.replaceText(text, caret)"
WAIT_FOR_PAINT_SCRIPT = "new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)))"


def create_suggest_record(sentence: str, length_rank: int = 0) -> Record:
    """Target a word of `sentence`: the longest if `length_rank` is 0, the second longest if it is 1..."""
    words = sorted(re.findall(r"\w+", sentence), key=len, reverse=True)
    return {"text": sentence, "target": words[length_rank], "lang": "en"}


def create_search_record(sentence: str) -> Record:
    words = re.findall(r"[a-z]+", sentence.lower())
    return {"query": " ".join([*words[:2], "?", *words[3:5]]), "lang": "en"}


def create_latex_document(sentences: Iterator[str], word_count: int) -> str:
    """Return a document of about `word_count` words, with CARET_SENTENCE in the middle."""
    sections = []
    for index in range(word_count // SECTION_WORD_COUNT):
        prose = take_sentences(sentences, SECTION_PROSE_WORD_COUNT)
        sections.append(
            f"\\section{{Part {index}}}\\label{{s{index}}}\n{' '.join(prose[:4])} See~\\cite{{k{index}}} for $x_i$.\n"
            f"\\begin{{equation}}\ny = x^2\n\\end{{equation}}\n% check this\n\n{' '.join(prose[4:])}\n"
        )
    sections.insert(len(sections) // 2, CARET_SENTENCE)
    return "\\documentclass{article}\n\\begin{document}\n" + "\n".join(sections) + "\\end{document}\n"


def time_overhead(client: HttpClient, sentences: Iterator[str], call_count: int) -> None:
    suggester = Suggester()
    searcher = Searcher()

    def call_python(record: Record) -> object:
        return searcher.search(**record) if "query" in record else suggester.suggest(**record)

    systems: dict[str, Callable[[Record], object]] = {"Python": call_python, "HTTP": client.send_record}

    def time_scenario(name: str, warmup_records: list[Record], records: Iterable[Record]) -> None:
        for system in systems.values():
            time_calls(system, warmup_records)
        python, http = compare_latencies(systems, list(records), ROUND_COUNT).values()
        print(f"{name}: Python {python:.1f} ms, HTTP {http:.1f} ms ({http - python:+.1f})")

    uncached = list(islice(sentences, call_count))
    cached = list(islice(sentences, CACHED_SENTENCE_COUNT))
    time_scenario("A single-wildcard search", [create_search_record(cached[0])], map(create_search_record, uncached))
    time_scenario("A word in a new sentence", [create_suggest_record(cached[0])], map(create_suggest_record, uncached))
    other_words = (create_suggest_record(sentence, rank) for rank in (1, 2, 3) for sentence in cached)
    time_scenario("A word in a cached sentence", list(map(create_suggest_record, cached)), other_words)


def time_keystrokes(client: HttpClient, documents: dict[int, str]) -> None:
    """Time the web UI's request, which holds the whole document. Each has a new sentence, so needs a forward pass."""

    def create_body(document: str, year: int) -> bytes:
        document = document.replace("last winter agreed", f"in {year} agreed")
        record = {"text": document.replace(CARET, ""), "span": [document.index(CARET)] * 2}
        return json.dumps(record, ensure_ascii=False).encode()

    def post_body(bodies: list[bytes], keystroke_index: int) -> None:
        client.post_json("word", bodies[keystroke_index])

    systems = {}
    for document_index, (word_count, document) in enumerate(documents.items()):
        first_year = 1800 + KEYSTROKE_COUNT * document_index
        bodies = [create_body(document, first_year + index) for index in range(KEYSTROKE_COUNT)]
        systems[f"{word_count:,} words"] = partial(post_body, bodies)
    for name, latency in compare_latencies(systems, range(KEYSTROKE_COUNT), ROUND_COUNT).items():
        print(f"A request after a keystroke, {name}: {latency:.1f} ms")


def time_concurrent_clients(client: HttpClient, sentences: Iterator[str], request_count: int) -> None:
    records = [
        create_record(sentence)
        for sentence in islice(sentences, request_count // 2)
        for create_record in (create_suggest_record, create_search_record)
    ]
    serial_responses: list[Any] = []
    concurrent_responses: list[Any] = []
    serial_seconds = concurrent_seconds = 0.0
    megabytes = []
    with ThreadPoolExecutor(CLIENT_COUNT) as pool:

        def send_concurrently(batch: Iterable[Record]) -> None:
            concurrent_responses.extend(pool.map(client.send_record, batch))

        # The modes are interleaved, so that load affects both equally. A round must exceed the encoder's cache size.
        for batch in batched(records, len(records) // ROUND_COUNT, strict=False):
            serial_seconds += time_call(serial_responses.extend, map(client.send_record, batch))
            concurrent_seconds += time_call(send_concurrently, batch)
            megabytes.append(client.get_memory_megabytes())
    mismatch_count = sum(first != second for first, second in zip(serial_responses, concurrent_responses, strict=True))
    print(
        f"{len(records)} requests: 1 client {len(records) / serial_seconds:.0f}/s, "
        f"{CLIENT_COUNT} clients {len(records) / concurrent_seconds:.0f}/s\n"
        f"  {mismatch_count} responses differ; MB after each round: {megabytes}"
    )


def press_key(page: Any, key: str) -> None:
    page.keyboard.press(key)
    page.evaluate(WAIT_FOR_PAINT_SCRIPT)


def time_web_ui(address: str, documents: dict[int, str], chromium_path: str) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path, args=["--disable-gpu"])
        for word_count, document in documents.items():
            page = browser.new_page()
            page.goto(f"http://{address}")
            page.evaluate(REPLACE_TEXT_SCRIPT, [document.replace(CARET, ""), document.index(CARET)])
            page.wait_for_selector("#suggestions[aria-busy=false] li")
            page.keyboard.press("Tab")
            accept_seconds, undo_seconds = time_calls(partial(press_key, page), ["Enter", "Control+z"])
            key_milliseconds = get_median_milliseconds(time_calls(partial(press_key, page), "abcdefghijk"))
            print(
                f"Web UI, {word_count:,} words: key {key_milliseconds:.0f} ms, "
                f"accept {1000 * accept_seconds:.0f} ms, undo {1000 * undo_seconds:.0f} ms"
            )
            page.close()


def main() -> None:
    parser = create_parser(__doc__)
    add_corpus_argument(parser)
    parser.add_argument("--requests", type=int, default=2000, help="the number of requests from concurrent clients")
    arguments = parser.parse_args()
    print(describe_machine())
    sentences = iter_sentences(arguments.corpus)
    documents = {
        count: create_latex_document(iter_sentences(arguments.corpus), count) for count in DOCUMENT_WORD_COUNTS
    }
    with HttpClient() as client:
        time_overhead(client, sentences, arguments.requests // 10)
        time_keystrokes(client, documents)
        time_concurrent_clients(client, sentences, arguments.requests)
        if chromium_path := shutil.which("chromium"):
            time_web_ui(client.address, documents, chromium_path)


if __name__ == "__main__":
    main()
