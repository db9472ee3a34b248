"""Indexing running text: sentence boundaries, blocks, encodings, directories and markup."""

import bz2
import gzip
import lzma
import re

import pytest

from motjuste.errors import InputError
from motjuste.index import Index, running_text, sources
from motjuste.index.build import build_index
from motjuste.text.tokenization import tokenize
from motjuste.utils.progress import RUNNING_TASKS

TEXT = "The café’s naïve owner sat\ndown. The café’s owner left.\n"


def split_at_boundaries(*blocks):
    """Return each run of terms between two boundaries, joined with spaces."""
    terms = [term or "|" for block_terms in running_text.tokenize_running_text(blocks) for term in block_terms]
    return [segment.strip() for segment in " ".join(terms).split("|") if segment.strip()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It ran. It sat!  Did it?", ["it ran .", "it sat !", "did it ?"]),
        ("one\ntwo\n \nthree", ["one two", "three"]),
        ("Ask Dr. Lee for 3.5 g", ["ask dr . lee for 3.5 g"]),
        ("a <unk> role @-@ playing game 's 1 @,@ 000", ["a", "role-playing game's 1,000"]),
        ("we did n't say 'so'", ["we didn't say ' so '"]),
        (r"a **bold** <i>new</i> \emph{idea} &amp; more", ["a bold new idea & more"]),
        ("see https://example.org/a.b or $x^2$ here", ["see", "or", "here"]),
    ],
)
def test_sentence_ends_and_opaque_markup_are_boundaries(text, expected):
    assert split_at_boundaries(text) == expected


def test_tokenization_is_independent_of_block_boundaries():
    text = "Ask Dr. Lee. He did n't go.\n\nthe well @-@ known <unk> way"
    expected = ["ask dr . lee .", "he didn't go .", "the well-known", "way"]
    for offset in range(len(text)):
        assert split_at_boundaries(text[:offset], text[offset:]) == expected


def test_sentence_longer_than_a_block_and_a_batch_is_counted_exactly(create_index, monkeypatch):
    for module in ("sources", "running_text"):
        monkeypatch.setattr(f"motjuste.index.{module}.BLOCK_SIZE", 100)
    for module in ("corpus", "engine", "build"):
        monkeypatch.setattr(f"motjuste.index.{module}.BATCH_SIZE", 1000)
    words = [f"w{number}" for number in range(1500)]
    index = create_index(" ".join(words * 2) + " end")
    assert index.word_count == 3001
    assert {index.count_phrase(words[start : start + 4]) for start in range(1497)} == {2}
    assert index.find_matches(["w1498", "w1499", "end", None], 5) == []
    assert index.find_matches([None, None, None, re.compile("e.d")], 5) == [((*words[-3:], "end"), 1)]


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        pytest.param("a.txt", TEXT.encode("utf-8-sig"), id="bom"),
        pytest.param("a.txt", TEXT.replace("\n", "\r\n").encode("utf-16"), id="utf-16"),
        pytest.param("a.txt", TEXT.replace("\n", "\r\n").encode("cp1252"), id="cp1252"),
        pytest.param("a.gz", gzip.compress(TEXT.encode(), mtime=0), id="gz"),
        pytest.param("a.BZ2", bz2.compress(TEXT.encode()), id="bz2"),
        pytest.param("a.xz", lzma.compress(TEXT.encode("utf-16")), id="xz"),
    ],
)
def test_encoding_and_compression_are_detected(create_index, file_name, content):
    index = create_index(content, file_name)
    assert index.word_count == 10
    assert index.count_phrase(tokenize("the café's")) == 2
    assert index.count_phrase(tokenize("naïve owner sat down")) == 1
    assert index.find_matches(["down", None], 5) == []
    assert index.find_matches(["down", ".", None], 5) == []


def test_stray_windows_1252_byte_does_not_garble_other_lines(create_index):
    index = create_index("The café was quiet.\n".encode() + "It cost £5 at the café.\n".encode("cp1252"))
    assert index.count_phrase(["the", "café"]) == 2


def test_progress_is_the_fraction_of_bytes_read(tmp_path):
    (tmp_path / "a.txt").write_text("one " * 25)
    (tmp_path / "b.txt").write_text("two " * 75)
    files = sources.CorpusFiles([tmp_path], are_counts=False)
    assert [RUNNING_TASKS[-1].fraction_done for _, blocks in files.read() for _ in blocks] == [0.25, 1]


def test_each_text_file_in_a_directory_is_read_once(tmp_path, caplog):
    (tmp_path / "nested").mkdir()
    (tmp_path / "a.txt").write_text("one two")
    (tmp_path / "nested" / "b.md").write_text("three one")
    (tmp_path / "empty.txt").touch()
    (tmp_path / ".notes").write_text("one")
    (tmp_path / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR one")
    # The second build finds the first one's output among its sources.
    for _ in range(2):
        build_index([tmp_path, tmp_path / "a.txt"], tmp_path / "index", max_words=2)
    index = Index(tmp_path / "index")
    assert index.word_count == 4
    assert index.count_phrase(["one"]) == 2
    assert index.count_phrase(["two", "three"]) == 0
    assert re.search(r"hidden: \S*\.notes", caplog.text)
    assert re.search(r"not text: \S*photo\.png", caplog.text)


def test_min_count_omits_rare_phrases(create_index):
    index = create_index("a b c d e\n\na b c d f", min_count=2)
    assert index.find_matches([None] * 4, 5) == [(("a", "b", "c", "d"), 2)]
    assert index.word_count == 10
    assert index.count_phrase(["e"]) == 0


@pytest.mark.parametrize(
    ("content", "options", "expected_message"),
    [
        ("", {}, "no words"),
        ("... !", {}, "no words"),
        (b"\0\1\2\3", {}, "not a text file"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-9], {"file_name": "truncated.gz"}, "Cannot read .*truncated.gz"),
        (rb"{\rtf1\ansi It was a task.\par}", {}, "it is RTF"),
        (b"One.\nThe caf\xc3\xa9 cost \xa35.", {}, "corpus.txt is not UTF-8: line 2"),
        ("a b", {"min_count": 9}, "Lower `min_count`"),
        ("a b", {"min_count": 0}, "`min_count` .* not 0"),
        ("a b", {"max_words": 11}, "`max_words` .* not 11"),
        ("a b", {"memory": "lots"}, "`memory` .* not 'lots'"),
        ("a b", {"memory": "1MB"}, "`memory` .* not '1MB'"),
    ],
)
def test_invalid_input_is_rejected_and_leaves_no_files(create_index, tmp_path, content, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        create_index(content, **options)
    assert len(list(tmp_path.iterdir())) == 1


def test_latex_and_markdown_are_indexed_without_markup(tmp_path, caplog):
    (tmp_path / "a.tex").write_text("Our \\emph{caf\\'e}~results % secret\nshow~\\cite{secret} that $secret$ wins.")
    (tmp_path / "a.log").write_text("secret")
    (tmp_path / "refs.bib").write_text("@book{secret}")
    markdown = "---\ntitle: secret\n---\n# Head\nOur **café** results show\n```\nsecret\n\nsecret\n```\n"
    (tmp_path / "b.md.gz").write_bytes(gzip.compress(markdown.encode()))
    build_index([tmp_path], tmp_path / "index")
    index = Index(tmp_path / "index")
    expected_counts = {"our café results show": 2, "show that": 1, "secret": 0, "that wins": 0, "head our": 0}
    assert {phrase: index.count_phrase(tokenize(phrase)) for phrase in expected_counts} == expected_counts
    assert "refs.bib" in caplog.text
