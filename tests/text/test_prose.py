"""What counts as prose: placeholders, paths and irregular words in any text, and the dialects of each markup."""

import json
import re
from pathlib import Path

import pytest
from docutils import core, nodes
from hypothesis import given
from hypothesis import strategies as st

from motjuste import Augmenter, Document, InputError
from motjuste.text.document import strip_markup
from motjuste.text.markup import rst, typst
from motjuste.text.markup.detection import MARKUPS, get_markup_by_name
from motjuste.text.normalization import NormalizedSentence
from motjuste.text.sentences import find_sentence_span
from motjuste.text.targets import locate_target
from motjuste.text.tokenization import iter_sentences_with_words
from motjuste.types import replace_spans

DIRECTORY = Path(__file__).parent
CASES = [json.loads(line) for line in (DIRECTORY / "prose_cases.jsonl").read_text(encoding="utf-8").splitlines()]
# In each document, every non-prose region contains the word `hidden`.
EXPECTED_SENTENCES = {
    "guide.rst": "It was a very large X task for X and X in our site, X and the guide.|Run this:|Keep a safe copy."
    "|Then wait.|Mind the step.|Added a *star*.|Return the sum.|The first value.|One item, like so:|Nested item"
    "|Its meaning uses X and X.|A short verse|A small dot|Nearly always.",
    "manual.md": "First steps|Take care|Keep a safe copy.|Then wait.|Mind the step.|Choose a simple name.|Folded title"
    "|Read it twice.|Read the whole page.|Short title|Use it well.|It holds for X and [others].|Term|Its meaning"
    "|Another meaning|Nearly always.|A second paragraph.",
    "page.mdx": "First steps|Choose a simple name.|Then press the button for X days.|Take care|Keep a safe copy.",
    "paper.typ": "Short title|First steps|Café owners saw a very large gain of X in X."
    "|They ran X on our site for 5 days—twice.|Nearly always.|Every bound holds.|Nothing else matters.|One item"
    "|Nested item|Term|Its meaning|Left cell|A small dot|It costs $5 and X more, or X less.",
    "talk.tex": "Early results|Second title|A loop calls X on time.|Main point|Quick start|Read this X and X."
    "|Upper bound|The X holds.|short claim|Small steps add up to X.|A dot X marks X here.",
}
# `PROSE` is a prose word, and `CODE` is not.
BLOCK_TEMPLATES = {
    "typst": [
        "= PROSE <CODE>",
        "🎉 “PROSE” *PROSE* $CODE é$ // CODE é",
        '#f(CODE: "é CODE")[\nPROSE\n\nPROSE\n]',
        "```\nCODE\n\nCODE\n```",
        "#{\nCODE\n\nCODE\n}",
        "/* CODE\n\nCODE */",
        "- PROSE\n\t- _PROSE_ `CODE`",
    ],
    "rst": [
        "CODE\n==========",
        "🎉 “PROSE” **PROSE**\t``CODE é`` :math:`CODE`",
        ".. note:: PROSE\n\n\tPROSE",
        ".. code:: CODE\n\n   CODE\n\n   CODE",
        "PROSE::\n\n\tCODE",
        "#. PROSE\n   `PROSE <CODE>`__\n\n   - PROSE",
        ".. [#CODE] PROSE",
    ],
    "mdx": [
        "# PROSE",
        "🎉 “PROSE” <A CODE={{é: CODE}}>PROSE</A> {CODE}",
        "<A\n  CODE={CODE}\n>\n    PROSE\n</A>",
        "export const CODE = {\n\n  CODE,\n};",
        ":::CODE\nPROSE\n:::",
        "!!! CODE\n\n    PROSE",
    ],
}


@pytest.fixture(scope="module")
def augmenter():
    return Augmenter(lang="en", rate=1, min_score=0.01)


def read_document(name):
    return (DIRECTORY / "documents" / name).read_text(encoding="utf-8")


def list_word_spans(text):
    return [sentence.to_source_span(span) for sentence, spans in iter_sentences_with_words(text) for span in spans]


def list_words(text):
    return [text[start:end] for start, end in list_word_spans(text)]


def lengthen_words(document):
    return replace_spans(document, [(end, end, "ish") for _, end in list_word_spans(document)])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_user_case(suggester, case):
    text = Document(case["text"], get_markup_by_name(case.get("suffix", "")))
    targets = suggester.suggest_all(text, lang=case["lang"])
    words = {target.word for target in targets}
    assert words
    assert words.issuperset(case.get("targets", []))
    assert words.isdisjoint(case.get("not_targets", []))
    suggestions = [
        item for target in targets if case.get("target") in (None, target.word) for item in target.suggestions
    ]
    edited_texts = "\n".join(suggestion.edit.apply(text) for suggestion in suggestions)
    assert not [string for string in case.get("forbidden", []) if string in edited_texts]
    assert all(string in edited_texts for string in case.get("expected", []))


@pytest.mark.parametrize("source", ["{name}", "$price", ":smile:", "example.com/big/sale", r"\gls{big house}"])
def test_non_prose_is_refused_as_a_target_and_kept_by_augment(suggester, augmenter, source):
    text = f"It was an enormous task for {source} and the big depart-\nment."
    word_span = list(re.finditer(r"[a-z]+", text[: text.index(" and the")]))[-1].span()
    assert suggester.suggest(text, word_span) == []
    with pytest.raises(InputError, match="is in markup, code or part of a word"):
        suggester.suggest(text, text[slice(*word_span)])
    (augmented,) = augmenter.augment(text)
    assert augmented.edits
    assert f" {source} " in augmented.text
    assert augmented.text.endswith(" depart-\nment.")


@pytest.mark.parametrize("name", EXPECTED_SENTENCES)
@pytest.mark.parametrize(
    ("prefix", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")], ids=["lf", "bom-crlf", "cr"]
)
def test_document_yields_only_its_prose(name, prefix, newline):
    document = Document(prefix + read_document(name).replace("\n", newline), get_markup_by_name(name))
    sentences = [sentence.text for sentence, spans in iter_sentences_with_words(document) if spans]
    assert sentences == EXPECTED_SENTENCES[name].split("|")
    assert not [match for match in re.finditer("(?i)hidden", document) if document.trim_to_prose(match.span())]


@pytest.mark.parametrize("name", ["guide.rst", "paper.typ"])
def test_markup_is_detected_without_a_name(name):
    assert Document(read_document(name)).markup == get_markup_by_name(name)


@pytest.mark.parametrize("markup", BLOCK_TEMPLATES)
@given(data=st.data(), newline=st.sampled_from(["\n", "\r\n"]))
def test_word_spans_are_exactly_the_prose_words(markup, data, newline):
    blocks = data.draw(st.lists(st.sampled_from(BLOCK_TEMPLATES[markup]), min_size=1, max_size=8))
    word = data.draw(st.sampled_from(["zebra", "élève", "e\u0301te\u0301"]))
    text = "\n\n".join(["PROSE", *blocks]).replace("PROSE", word).replace("CODE", "code").replace("\n", newline)
    assert list_word_spans(Document(text, markup)) == [match.span() for match in re.finditer(word, text)]


@pytest.mark.parametrize(
    "template",
    [
        "#table.cell(CODE: CODE)[PROSE] PROSE #CODE-CODE.CODE(CODE). PROSE",
        '#let CODE = "\\" CODE ("\nPROSE #set CODE(CODE); PROSE',
        "PROSE /* CODE /* CODE */ CODE */ PROSE",
        "````CODE\n```\nCODE `CODE`\n```\nCODE\n````\nPROSE `` PROSE",
        '$CODE "$" \\$ CODE #f[CODE] // $\nCODE$ PROSE',
        "= PROSE $CODE$ <a:CODE>\n*PROSE #f(CODE)* _PROSE `CODE`_ @a:CODE[CODE]",
        "#if CODE [PROSE] else if CODE { CODE } else [PROSE] PROSE",
        "#if CODE == [] and CODE { CODE } PROSE #context CODE.CODE() PROSE",
        "#f(CODE, [PROSE [PROSE] PROSE], CODE, raw[CODE], // ) CODE\nCODE) PROSE",
        "#f[#set CODE(CODE)] PROSE https://CODE.org/CODE_(CODE)#CODE PROSE",
        "#{ CODE; [PROSE #{ CODE } PROSE]; CODE } PROSE",
    ],
)
def test_typst_code_ends_where_the_compiler_ends_it(template):
    text = template.replace("PROSE", "zebra").replace("CODE", "hidden")
    assert list_word_spans(Document(text, "typst")) == [match.span() for match in re.finditer("zebra", text)]


def test_replacing_every_word_preserves_the_rst_document_tree():
    def list_elements(text):
        tree = core.publish_doctree(text, settings_overrides={"report_level": 5, "file_insertion_enabled": False})
        return [(element.tagname, element.get("refuri")) for element in tree.findall(nodes.Element)]

    document = Document(read_document("guide.rst"), "rst")
    edited_text = lengthen_words(document)
    assert "smallish dotish" in edited_text
    assert list_elements(edited_text) == list_elements(str(document))


def test_rst_directive_is_never_run(tmp_path):
    (tmp_path / "other.rst").write_text("Included words")
    text = f":note: .. include:: {tmp_path / 'other.rst'}\n\nPlain words"
    assert list_words(Document(text, "rst")) == ["Plain", "words"]


@pytest.mark.parametrize(
    "token",
    [
        *"{big} {user.big!r:>9} {{big}} #{big} ${big} $big $user.big %(big)s %BIG% *|BIG|* [BIG] :big: :big".split(),
        *["{n, plural, one {big} other {bigger}}", "$(big cmd)", "<%= big %>", "<big name>", "[Your big name]"],
        *"example.com/big/sale?a=big#big localhost:80/big/sale file:///big git@a.org:big/sale.git".split(),
        *r"/big ~/big ./big ../a/big src/big big/a/b big/ \\big\share a\big src/__big__.py .big *.big big.c".split(),
        *[r"C:\Program Files\big", "big(a, big)"],
        *"doi:10.1000/big 10.1000/big mailto:big@a.org client[e]s étudiant*es étudiantEs".split(),
        *"big_task big() a::big a->big --big --size=big #big @big".split(),
        *"étudiant·e·s étudiant.e.s étudiant-e-s étudiant(e)s directeur/trice directeur-rice (re)lire".split(),
    ],
)
@pytest.mark.parametrize("markup", [None, "markdown"])
def test_token_is_hidden_by_a_mark(token, markup):
    document = Document(f"Use {token} today.", markup)
    editable_runs = [match[0] for match in re.finditer(r"[^\W\d_]+", document) if document.trim_to_prose(match.span())]
    assert editable_runs == ["Use", "today"]


@pytest.mark.parametrize(
    "text",
    [
        "Use and/or, km/h, e.g. this, i.e. the U.S. in 1/2/2020 at 10:30:15 for 3.14 or $5, 5% off.",
        "A well-known fried-rice dish (a big one) -- or not--wait...what? R&D, C++, a Ph.D.",
        "Prends-le : a-t-elle peut-être celle-ci ?",
    ],
)
def test_ordinary_punctuation_has_no_marks(text):
    assert list(Document(text).iter_marks(0, len(text))) == []


@pytest.mark.parametrize(("text", "markup"), [("*(big task)*", "markdown"), (r"\emph{(big task)}", "latex")])
def test_markup_before_a_parenthesis_is_not_a_function_call(text, markup):
    assert list_words(Document(text, markup)) == ["big", "task"]


@pytest.mark.parametrize("line_break", ["-\n", "-\r\n  ", "\xad\n", "‐ \n"])
def test_word_hyphenated_at_a_line_end_is_one_word(line_break):
    text = f"The depart{line_break}ment failed."
    assert NormalizedSentence(text, (0, len(text))).text == "The department failed."
    assert list_words(text) == ["The", "failed"]
    assert text[slice(*locate_target(text, "department"))] == f"depart{line_break}ment"
    with pytest.raises(InputError, match="part of a word"):
        locate_target(text, "depart")


@pytest.mark.parametrize("apostrophe", "´`′")
def test_mistyped_apostrophe_is_normalized(apostrophe):
    text = "It isn't big and we don't mind.".replace("'", apostrophe)
    assert NormalizedSentence(text, (0, len(text))).text == "It isn't big and we don't mind."


@pytest.mark.parametrize("markup", [None, "markdown", "rst", "typst"])
@pytest.mark.parametrize("depth", [10, 20])
def test_deeply_nested_list_is_prose(markup, depth):
    text = "".join(f"{'  ' * level}- item\n\n" for level in range(depth))
    assert list_words(Document(text, markup)) == ["item"] * depth


@pytest.mark.parametrize("markup", MARKUPS)
@pytest.mark.parametrize("opener", ["#[", "#((((", "- "])
def test_extreme_nesting_does_not_overflow_the_stack(markup, opener):
    assert list_words(Document(f"Big task\n\n{opener * 3000}", markup)) == ["Big", "task"]


@pytest.mark.parametrize("opener", ["$ ", "#f(", "#f[", "/* ", "```"])
def test_unclosed_typst_construct_hides_only_its_paragraph(opener):
    text = f"Big task\n\nSee {opener}code\n\nSmall $code$ job"
    assert list_words(Document(text, "typst")) == ["Big", "task", "Small", "job"]


@pytest.mark.parametrize(("markup", "module", "name"), [("typst", typst, "find_marks"), ("rst", rst, "find_marks")])
@pytest.mark.parametrize("separator", ["\n\n", "\n"])
def test_keystroke_parses_only_passages_near_it(monkeypatch, markup, module, name, separator):
    def normalize_sentence_at(text, offset):
        document = Document(text, markup)
        return NormalizedSentence(document, find_sentence_span(document, (offset, offset + 1))).text

    def record_and_parse(passage, *arguments):
        parsed_lengths.append(len(passage))
        return parse(passage, *arguments)

    text = separator.join(f"Run {index} was a *big* task." for index in range(5000))
    offset = text.index("big", text.index("Run 2500"))
    assert normalize_sentence_at(text, offset) == "Run 2500 was a big task."
    parsed_lengths = []
    parse = getattr(module, name)
    monkeypatch.setattr(module, name, record_and_parse)
    assert normalize_sentence_at(f"{text[:offset]}very {text[offset:]}", offset) == "Run 2500 was a very big task."
    assert 0 < sum(parsed_lengths) < 15_000


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("notes.ORG", "Org"),
        ("org", "Org"),
        ("a.adoc.zst", "AsciiDoc"),
        ("asciidoc", "AsciiDoc"),
        ("a.wiki", "MediaWiki"),
    ],
)
def test_unsupported_markup_is_refused_by_name(name, expected):
    for markup in (name, get_markup_by_name(name)):
        with pytest.raises(InputError, match=f"^{expected} markup is not supported"):
            Document("A big task", markup)


@pytest.mark.parametrize("name", ["wiki", "man", "plaintext", "notes.txt", "wiki.train.tokens"])
def test_ordinary_name_selects_no_markup(name):
    assert get_markup_by_name(name) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Big task\n#+BEGIN_SRC python\nimport big\n#+END_SRC", "Org"),
        ("Big task\r\n\r\n[source,python]\r\n----\r\nimport big\r\n----", "AsciiDoc"),
    ],
)
def test_unsupported_markup_is_refused_by_content_unless_it_is_quoted(text, expected):
    with pytest.raises(InputError, match=f"^{expected} markup is not supported"):
        Document(text)
    assert list_words(Document(f"Small job\n\n```\n{text}\n```")) == ["Small", "job"]


@pytest.mark.parametrize("markup", [None, "Org"])
def test_unsupported_markup_can_be_indexed_as_plain_text(markup):
    text = "#+TITLE: Big task\n" * 300
    assert strip_markup(text, markup) == text


@pytest.mark.parametrize(
    ("markup", "source"),
    [
        ("latex", r"\rowcolor{light gray} \fontspec{Latin Modern} Big task"),
        ("latex", r"\begin{algorithm}\caption{Sort}\While{queue not empty}{pop item\;}\end{algorithm} Big task"),
        ("latex", r"Big {name} \emph{task} $price"),
        ("markdown", "/// note | Big\ntask\n///"),
        ("markdown", "::youtube[some video]{id=a}\n\nstatus:: draft\n\nBig task ^block-id"),
        ("markdown", "!!! note\n\n    ```\n    code\n    ```\n\n    Big\n\n        code\n\n    task"),
        ("markdown", "1. Big\n   ```\n   code\n   ```\n\n       code\n\n   task"),
    ],
)
def test_dialect_keywords_and_nested_code_are_not_prose(markup, source):
    assert list_words(Document(source, markup)) == ["Big", "task"]
