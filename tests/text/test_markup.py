import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from motjuste import Document, InputError
from motjuste.api.requests import RequestHandler
from motjuste.text.markup import latex
from motjuste.text.markup.detection import MARKUPS, get_markup_by_name
from motjuste.text.targets import locate_target
from motjuste.text.tokenization import iter_sentences_with_words

# In both documents, every non-prose region contains the word `hidden`.
LATEX_SOURCE = r"""% hidden comment
\documentclass[hidden]{hidden}
\newcommand{\hidden}{hidden words

hidden words}
\title{Short title}
\author{hidden hidden}
\begin{document}
\section{First steps}\label{sec:hidden}
Table~\ref{hidden} shows \emph{large} gains~\citep[hidden][]{hidden} when $hidden + \text{hidden}$ % hidden
grows by 5\%.\footnote{Nearly always.} \citet{hidden} ran \verb|hidden%| and \texttt{hidden hidden} on
\href{http://hidden.org/a%20hidden}{our site}, \url{hidden.org/hidden}.
\begin{align*}
  hidden &= 1.

  hidden &= 2
\end{align*}
% \begin{verbatim}
Then \[ hidden \] came {\tt hidden} \gls{hidden} \textcolor{hidden}{red} \mine{whole phrases}.
\begin{lstlisting}[language=hidden]
# hidden $

hidden ```
\end{lstlisting}
\iffalse hidden

hidden \fi
\begin{itemize}[hidden]
  \item ``Quoted'' na\"{\i}ve \'etude
\end{itemize}
\begin{tabular}{hidden} left & right \\ \hline \end{tabular}
\includegraphics[width=hidden]{hidden.png}
\end{document}
hidden
"""
LATEX_SENTENCES = [
    "Short title",
    "First steps",
    "Table X shows large gains when X grows by 5%.",
    "Nearly always.",
    "X ran X and X on our site, X.",
    "Then",
    "came X X red whole phrases.",
    '"Quoted" naïve étude',
    "left",
    "right",
]
MARKDOWN_SOURCE = r"""---
title: hidden words

tags: [hidden]
---
# First steps {#hidden}

> It was **very** ~~old~~ and
> _quite_ `hidden` [good](hidden.md "hidden") ![hidden](hidden.png) here[^hidden] [see @hidden, p. 3].

1. Run it:

    ```sh
    hidden

    hidden \cite{hidden}
    ```

    Then wait for $2 hidden$ <b class="hidden">long</b> <!-- hidden --> days.

Visit https://hidden.org/_hidden_/hidden or [the guide][hidden] or [hidden] \cite{hidden}.

    hidden code

$$
hidden

hidden
$$

<!-- hidden

hidden -->

| left | one \| two |
|---|---|
| `hidden` | right |

[hidden]: hidden.md "hidden"
[^hidden]: Note.
"""
MARKDOWN_SENTENCES = [
    "First steps",
    "It was very old and quite X good here .",
    "Run it:",
    "Then wait for X long days.",
    "Visit X or the guide or X .",
    "left",
    "one | two",
    "right",
    "Note.",
]
FRAGMENTS = [
    *"{}[]$%\\~&*_`<>#|!\n\r\t-@'\0",
    *r"\emph{ \cite{ \'e \oe \c \verb \item \\ \( \] \begin{align} \end{align} \section \url{ \tt ]( ``` ~~ [^".split(),
    *"#f[ #let( /* // :: `_ :a:` :::{note} <A/> $a a/b/c a(b) é 🎉".split(),
    *["!!! a\n    ", ".. note:: ", ".. a::", "\nimport a", "\n=== ==\n", "a-\nb"],
    *["\n\n", "    ", "> ", "- ", "word ", "Two. ", "http://a.b", "<b>", "&amp;", "|-|\n"],
]


def list_sentences(text):
    return [sentence.text for sentence, spans in iter_sentences_with_words(text) if spans]


def list_source_words(text):
    return [
        text[slice(*sentence.to_source_span(span))]
        for sentence, spans in iter_sentences_with_words(text)
        for span in spans
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [(LATEX_SOURCE, LATEX_SENTENCES), (MARKDOWN_SOURCE, MARKDOWN_SENTENCES)],
    ids=["latex", "markdown"],
)
@pytest.mark.parametrize(
    ("prefix", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")], ids=["lf", "bom-crlf", "cr"]
)
def test_non_prose_is_excluded_from_sentences(text, expected, prefix, newline):
    text = prefix + text.replace("\n", newline)
    assert list_sentences(text) == expected
    with pytest.raises(InputError, match="markup"):
        locate_target(text, "hidden")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"c\oe ur, \oe{}uvre, {\'E}t\'{e}, fa\c con, na\"\i ve, hy\-phen", "cœur, œuvre, Été, façon, naïve, hyphen"),
        (r"see Fig.~2---or \LaTeX{} and \LaTeX too\ldots", "see Fig. 2—or LaTeX and LaTeX too..."),
        (r"\emph{Over} 50% of them", "Over 50% of them"),
        (r"a \*star\* and snake_case_name", "a *star* and X"),
    ],
)
def test_accent_macros_and_escapes_are_decoded(text, expected):
    assert list_sentences(text) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "About 50 % of them paid $5 or $6 [sic] for one <b and c> d.",
        "She said `` yes '' and then `` no '' , `maybe' and `never' .",
        "    An indented paragraph of a novel.",
    ],
)
def test_plain_text_is_not_parsed_as_markup(text):
    assert list_sentences(text) == [text.strip()]


@pytest.mark.parametrize(
    "delimiter",
    [r"\emph{a} $", r"\cite{", r"}\end{x}", r"\begin{align}", r"\foo[", r"\emph{" * 500, "```\n", "`", "**[", "<!-- "],
    ids=lambda delimiter: delimiter[:14],
)
def test_unclosed_delimiter_hides_no_words(delimiter):
    assert list_source_words(f"{delimiter} one large task\n\nMore text")[-5:] == [
        "one",
        "large",
        "task",
        "More",
        "text",
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Paper.TEX.gz", ["Some", "text", "more", "text"]),
        ("markdown", ["Some", "text", "remark"]),
        ("notes.txt", ["Some", "text", "remark", "more", "text"]),
    ],
)
def test_file_name_or_language_id_selects_markup(name, expected):
    document = Document("Some text % a remark\n\n    more text", get_markup_by_name(name))
    assert list_source_words(document) == expected


def test_occurrence_count_excludes_markup():
    text = r"\label{big} a big $big$ dog, am\'elioration"
    assert locate_target(text, "big") == (14, 17)
    assert text[slice(*locate_target(text, "amélioration"))] == r"am\'elioration"
    with pytest.raises(InputError, match="markup"):
        locate_target(text, "elioration")


@pytest.mark.parametrize("markup", [None, *MARKUPS])
@given(text=st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join))
def test_marks_are_sorted_and_no_word_overlaps_hidden_source(text, markup):
    document = Document(text, markup)
    marks = list(document.iter_marks(0, len(text)))
    offsets = [0, *(offset for mark in marks for offset in (mark.start, mark.end)), len(text)]
    assert offsets == sorted(offsets)
    hidden_offsets = {offset for mark in marks if mark.hides_source for offset in range(mark.start, mark.end)}
    for sentence, spans in iter_sentences_with_words(document):
        assert all(hidden_offsets.isdisjoint(range(*sentence.to_source_span(span))) for span in spans)


@pytest.mark.parametrize("separator", ["\n\n", "\n", " "])
def test_suggest_parses_only_passages_near_target(monkeypatch, suggester, separator):
    parsed_lengths = []
    find_marks = latex.find_marks

    def record_and_find_marks(passage, definitions):
        parsed_lengths.append(len(passage))
        return find_marks(passage, definitions)

    monkeypatch.setattr(latex, "find_marks", record_and_find_marks)
    text = separator.join(rf"Run {index} was an \emph{{enormous}} task~\cite{{a}}." for index in range(20_000))
    start = text.index("enormous", len(text) // 2)
    assert suggester.suggest(text, (start, start + len("enormous")))
    assert 0 < sum(parsed_lengths) < 15_000


def test_plain_text_imports_no_parser():
    program = """
import sys
from motjuste.text.tokenization import iter_sentences_with_words
assert list(iter_sentences_with_words("It cost $ 5 (or 6%) [1], see www.a.org."))
assert not {"docutils", "markdown_it", "pylatexenc", "motjuste.text.markup.typst_lexer"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("text", "target", "candidate", "expected"),
    [
        (r"It is an \emph{enormous} task.", r"\emph{enormous}", "huge", r"It is a \emph{huge} task."),
        ("It is an~% why?\nenormous \\emph{task}.", "enormous", "huge", "It is a~% why?\nhuge \\emph{task}."),
        ("It is an **enormous** task.", "enormous", "huge", "It is a **huge** task."),
        (r"It is more \emph{useful} now.", "useful", "handy", r"It is \emph{handier} now."),
        (r"It is more {\bf useful} now.", "useful", "handy", r"It is more {\bf handy} now."),
        ("It is **more** useful now.", "useful", "handy", "It is **more** handy now."),
        (r"It is a \emph{na\"ive} plan.", "naïve", "blasé", r"It is a \emph{blas\'e} plan."),
    ],
)
def test_edit_preserves_markup(apply_candidate, text, target, candidate, expected):
    assert apply_candidate(text, target, candidate) == expected


@pytest.mark.parametrize("target", ["large", "carried **out", "the `large` task"])
def test_span_that_overlaps_markup_has_no_suggestions(suggester, target):
    text = "We carried **out** the `large` task."
    start = text.index(target)
    assert suggester.suggest(text, (start, start + len(target))) == []


def test_record_markup_field_overrides_detection(suggester):
    handler = RequestHandler()
    handler.suggester = suggester
    records = [{"text": "A big task % large remark", "markup": markup} for markup in (None, "latex", [])]
    detected_response, latex_response, invalid_response = handler.answer_records(records)
    assert len(detected_response["targets"]) == 4
    assert len(latex_response["targets"]) == 2
    assert "Unknown markup" in invalid_response["error"]
