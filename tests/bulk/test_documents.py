"""`augment` and `batch` on a file in a markup language: a record a line, parsed as one document."""

import gzip
import json
import pickle

import pytest

from motjuste import InputError
from motjuste.bulk import readers
from motjuste.bulk.workers import Answering, Augmenting

SENTENCE = "The tired clerk bought an enormous house."
# Both placeholders become SENTENCE, so only the other lines tell code from prose.
TEMPLATES = {
    "in.md": "---\ntitle: >\n  CODE\n---\n\nPROSE\n\n```\nCODE\n\n#+TITLE: x\nCODE\n```\n\n$$\nCODE\n$$\n\nPROSE\n",
    "in.mdx": "export const a = `\nCODE\n`;\n\nPROSE\n",
    "in.tex": "PROSE\r\n\\begin{verbatim}\r\nCODE\r\n\\end{verbatim}\r\n\\[\r\nCODE\r\n\\]\r\nPROSE\r\n",
    "in.typ": '#figure(\n"\nCODE\n",\n[\nPROSE\n])\n/*\nCODE\n*/\nPROSE',
    "in.rst": "Run this::\n\n   CODE\n\nPROSE\n",
    "in.md.gz": "Call, text, email\n\n~~~\nCODE\n~~~\nPROSE\n",
}


def write_document(path):
    """Write the template for `path`, and return its lines."""
    template = TEMPLATES[path.name]
    data = template.replace("PROSE", SENTENCE).replace("CODE", SENTENCE).encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return template.splitlines()


@pytest.mark.parametrize("name", TEMPLATES)
def test_augment_edits_only_prose_lines(tmp_path, process_file, name):
    template_lines = write_document(tmp_path / name)
    output_path = process_file(name, "out.txt", Augmenting(lang="en", rate=1, min_score=0.01))
    for template_line, line in zip(template_lines, output_path.read_text().splitlines(), strict=True):
        if "PROSE" in template_line:
            assert line != SENTENCE
        elif "CODE" in template_line:
            assert line == template_line.replace("CODE", SENTENCE)


@pytest.mark.parametrize("format_", [None, "lines"])
def test_batch_lists_targets_only_in_prose_lines(tmp_path, process_file, format_):
    template_lines = write_document(tmp_path / "in.md")
    output_path = process_file("in.md", "out.jsonl", Answering(top=1), format_=format_)
    has_targets = [bool(json.loads(line)["targets"]) for line in output_path.read_text().splitlines()]
    assert has_targets == [line == "PROSE" for line in template_lines if line]


def test_line_keeps_its_marks_when_pickled_for_a_worker(read_records):
    records = read_records("in.md", "```\n#+TITLE: x\n```\nA *big* depart-\nment failed.\n")
    lines = [record["text"] for record in pickle.loads(pickle.dumps(records))]
    marked_sources = [[line[start:end] for start, end, _ in line.iter_marks(0, len(line))] for line in lines]
    assert marked_sources == [["```"], ["#+TITLE: x"], ["```"], ["*", "*", "depart-"], ["ment"]]


@pytest.mark.parametrize(("name", "markup"), [("in.org", "Org"), ("in.adoc", "AsciiDoc")])
@pytest.mark.parametrize("worker_class", [Answering, Augmenting])
def test_unsupported_markup_is_refused(tmp_path, process_file, name, markup, worker_class):
    (tmp_path / name).write_text(SENTENCE)
    with pytest.raises(InputError, match=f"{markup} markup is not supported"):
        process_file(name, "out.jsonl", worker_class())
    assert not (tmp_path / "out.jsonl").exists()


@pytest.mark.parametrize("name", ["in.txt", "org"])
def test_lines_of_other_files_are_independent(read_records, name):
    assert [type(record["text"]) for record in read_records(name, f"```\n{SENTENCE}\n")] == [str, str]


def test_document_over_the_length_limit_is_refused(read_records, monkeypatch):
    monkeypatch.setattr(readers, "MAX_TEXT_LENGTH", len(SENTENCE) - 1)
    with pytest.raises(InputError, match="exceeds the limit of 40 characters for a markdown document"):
        read_records("in.md", SENTENCE)
