"""Time the language server against the Python call, in short and long files. Needs the `lsp` extra and Linux."""

import re
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

from clients import LspClient
from common import (
    add_corpus_argument,
    compare_latencies,
    create_parser,
    describe_machine,
    get_median_milliseconds,
    iter_sentences,
    time_call,
)
from markdown_it import MarkdownIt
from pylatexenc.latex2text import LatexNodes2Text

from motjuste import Searcher, Suggester
from motjuste.text.document import strip_markup
from motjuste.types import Span

CALL_COUNT = 60
CORPUS_SENTENCE_COUNT = 2000
DOCUMENT_WORD_COUNTS = (1000, 100_000, 1_000_000)
CONVERSION_WORD_COUNT = 20_000
PARAGRAPH_SENTENCE_COUNT = 5
POLL_INTERVAL_SECONDS = 0.5
IDLE_SECONDS = 2
SENTENCES_URI = "file:///sentences"
QUERIES_URI = "file:///queries"


class DocumentTemplate(NamedTuple):
    preamble: str
    sentence_endings: list[str]
    blocks: list[str]
    """The non-prose blocks that alternate between paragraphs."""


TEMPLATES = {
    "latex": DocumentTemplate(
        "\\documentclass{article}\n\\begin{document}\n\n",
        [" \\emph{at once}.", "~\\cite{roe}.", " if $x_i > 0$.", ". % check", "."],
        ["\\begin{equation}\n  y = \\sum_i x_i\n\\end{equation}", "\\section{More}\\label{sec:more}"],
    ),
    "markdown": DocumentTemplate(
        "---\ntitle: Draft\n---\n\n",
        [" *at once*.", " [here](a.md).", " if `x > 0`.", "."],
        ["```python\ny = sum(x)\n```", "## More"],
    ),
}


def find_long_word(sentence: str, length_rank: int = 0) -> Span:
    """Return the span of the longest inner word if `length_rank` is 0, of the second longest if it is 1..."""
    return sorted(re.finditer(r"(?<= )[a-z]+(?= )", sentence), key=lambda match: -len(match[0]))[length_rank].span()


def create_body(template: DocumentTemplate, sentences: list[str], min_word_count: int) -> str:
    """Return paragraphs with one sentence on each line, each followed by a non-prose block."""
    lines = (sentence[:-1] + ending for sentence, ending in zip(cycle(sentences), cycle(template.sentence_endings)))
    blocks = cycle(template.blocks)
    sections = []
    word_count = 0
    while word_count < min_word_count:
        sections.append("\n".join(islice(lines, PARAGRAPH_SENTENCE_COUNT)) + f"\n\n{next(blocks)}\n\n")
        word_count += len(sections[-1].split())
    return "".join(sections)


def time_overhead(client: LspClient, sentences: list[str]) -> None:
    """Time each request against the Python call. Each has a new sentence, except those for a second word."""
    suggester = Suggester()
    searcher = Searcher()
    queries = [" ".join([*words[:3], "?", *words[4:9]]) for words in map(str.split, sentences)]
    # Item `index` is on line `2 * index`.
    client.open_document(SENTENCES_URI, "\n\n".join(sentences))
    client.open_document(QUERIES_URI, "\n\n".join(queries))

    def call_suggest(index: int, length_rank: int = 0) -> object:
        return suggester.suggest(sentences[index], find_long_word(sentences[index], length_rank))

    def request_code_actions(index: int, length_rank: int = 0) -> object:
        return client.request_code_actions(SENTENCES_URI, 2 * index, find_long_word(sentences[index], length_rank)[0])

    def request_hover(index: int) -> object:
        return client.request_hover(SENTENCES_URI, 2 * index, find_long_word(sentences[index])[0])

    def request_completions(index: int) -> object:
        return client.request_completions(QUERIES_URI, 2 * index, queries[index].index("?") + 1)

    def time_scenario(name: str, python: Callable[[int], object], lsp: Callable[[int], object], start: int = 0) -> None:
        latencies = compare_latencies({"Python": python, "LSP": lsp}, range(start, start + CALL_COUNT), round_count=3)
        print(f"{name}: Python {latencies['Python']:.1f} ms, LSP {latencies['LSP']:.1f} ms")

    # The server returns empty results until its models have loaded.
    warmup_index = len(sentences) - 1
    while not (request_hover(warmup_index) and request_completions(warmup_index)):
        time.sleep(POLL_INTERVAL_SECONDS)
    time_scenario("Code actions", call_suggest, request_code_actions)
    time_scenario(
        "Code actions, second word", partial(call_suggest, length_rank=1), partial(request_code_actions, length_rank=1)
    )
    time_scenario("Hover", call_suggest, request_hover, start=CALL_COUNT)
    time_scenario("Completion", lambda index: searcher.search(queries[index]), request_completions)


def time_keystrokes(client: LspClient, markup: str, sentences: list[str]) -> None:
    """Time code actions in a document's last paragraph, after an edit to the same sentence or to the next."""
    template = TEMPLATES[markup]
    last_sentences = sentences[-PARAGRAPH_SENTENCE_COUNT:]
    last_paragraph = create_body(template, last_sentences, 1)
    character = find_long_word(last_sentences[0])[0]
    locations = {}
    for word_count in DOCUMENT_WORD_COUNTS:
        uri = f"file:///{word_count}.{markup}"
        prefix = template.preamble + create_body(template, sentences, word_count)
        client.open_document(uri, prefix + last_paragraph, markup)
        locations[word_count] = uri, prefix.count("\n")

    def edit_and_request(uri: str, edited_line: int, target_line: int) -> None:
        client.overwrite_line_start(uri, edited_line)
        if not client.request_code_actions(uri, target_line, character):
            raise RuntimeError(f"Line {target_line} of {uri} has no code actions.")

    for name, line_offset in {"another sentence": 1, "the same sentence": 0}.items():
        seconds: dict[int, list[float]] = {word_count: [] for word_count in locations}
        # The documents are interleaved, so that load affects all equally.
        for _ in range(CALL_COUNT // 2):
            for word_count, (uri, line) in locations.items():
                seconds[word_count].append(time_call(edit_and_request, uri, line + line_offset, line))
        figures = (f"{count:,} words {get_median_milliseconds(seconds[count]):.1f} ms" for count in locations)
        print(f"{markup}, keystroke in {name}: {', '.join(figures)}")


def time_markup_stripping(sentences: list[str]) -> None:
    """Time `strip_markup`, which `index build` calls, against each parser library's own conversion."""
    for markup, convert in {"latex": LatexNodes2Text().latex_to_text, "markdown": MarkdownIt().render}.items():
        template = TEMPLATES[markup]
        # The first call imports the parser.
        strip_markup(template.preamble + create_body(template, sentences, 1), markup)
        text = template.preamble + create_body(template, sentences, CONVERSION_WORD_COUNT)
        print(
            f"{markup}, {CONVERSION_WORD_COUNT:,} words to prose: {1000 * time_call(strip_markup, text, markup):.0f} ms"
            f"; the library alone {1000 * time_call(convert, text):.0f} ms"
        )


def main() -> None:
    parser = create_parser(__doc__)
    add_corpus_argument(parser)
    corpus_sentences = islice(iter_sentences(parser.parse_args().corpus), CORPUS_SENTENCE_COUNT)
    sentences = [sentence for sentence in corpus_sentences if len(re.findall(r" [a-z]{7,} ", sentence)) > 1]
    print(describe_machine())
    start_time = time.perf_counter()
    with LspClient() as client:
        print(f"From start to the `initialize` response: {time.perf_counter() - start_time:.2f} s")
        time_overhead(client, sentences[: 3 * CALL_COUNT + 1])
        for markup in TEMPLATES:
            time_keystrokes(client, markup, sentences)
        time.sleep(POLL_INTERVAL_SECONDS)
        start_ticks = client.get_cpu_ticks()
        time_markup_stripping(sentences)
        time.sleep(IDLE_SECONDS)
        print(f"CPU ticks used in over {IDLE_SECONDS} idle seconds: {client.get_cpu_ticks() - start_ticks}")


if __name__ == "__main__":
    main()
