"""Indexing the count files of Netspeak, Web 1T and Google Books."""

import pytest

from motjuste.errors import InputError
from motjuste.index import Index
from motjuste.index.build import build_index
from motjuste.text.tokenization import tokenize

ANNOTATED_PHRASES = ["the_DET dog", "the _NOUN_", "_START_ the", "dog=>the", "<S> the", "the <UNK>"]


@pytest.mark.parametrize(
    ("first_fields", "second_fields", "expected_count"),
    [
        pytest.param("30", "12", 42, id="web 1t"),
        pytest.param("30\t7", "12\t8", 42, id="netspeak"),
        pytest.param("1999\t30\t5", "2000\t12\t3", 42, id="books by year"),
        pytest.param("1999\t30\t9\t5", "2000\t12\t4\t3", 42, id="books with pages"),
        pytest.param("1999,20,5\t2000,10,3", "1850,12,1", 42, id="books on one line"),
        pytest.param(f"{2**62}", f"{2**62 - 1}", 2**63 - 1, id="int64"),
    ],
)
def test_counts_are_summed_and_annotated_rows_are_skipped(create_index, first_fields, second_fields, expected_count):
    lines = [f"{phrase}\t{first_fields}" for phrase in ["The dog", *ANNOTATED_PHRASES]]
    index = create_index("\r\n".join([*lines, "", f"the DOG\t{second_fields}"]), counts=True, max_words=2)
    assert index.find_matches([None, None], 9) == [(("the", "dog"), expected_count)]
    assert index.summary.ngram_counts == [0, 1]


def test_phrases_are_tokenized_like_queries(create_index, caplog):
    index = create_index("well\t9\n,\t50\nwell , it’s\t4\na b c d e\t3\nw x y z\t1\n", counts=True)
    assert index.find_matches(["well", ",", None], 5) == [(("well", ",", "it's"), 4)]
    assert index.count_phrase(["w", "x", "y", "z"]) == 1
    assert index.word_count == 9
    assert "Skipped 1 phrases of more than 4 terms" in caplog.text


def test_web_1t_metadata_files_are_skipped(tmp_path):
    for file_name, content in {"vocab": "dog\t5\n", "vocab_cs": "dog\t5\n", "total": "5\n"}.items():
        (tmp_path / file_name).write_text(content)
    build_index([tmp_path], tmp_path / "index", counts=True, max_words=1)
    assert Index(tmp_path / "index").count_phrase(["dog"]) == 5


@pytest.mark.parametrize(
    "line",
    [
        "no tab 5",
        "dog\tmany",
        "dog\t-5",
        "dog\t1.5",
        "dog\t1,23",
        "dog\t1.55e1",
        "dog\t1.234",
        "phrase\tcount",
        "\t5",
        f"dog\t{2**63}",
    ],
)
def test_invalid_row_error_gives_file_and_line_number(create_index, line):
    with pytest.raises(InputError, match=r"web\.tsv, line 3: expected"):
        create_index(f"cat\t1\n\n{line}\n", "web.tsv", counts=True)


@pytest.mark.parametrize("second_phrase", ["dog", "Dog"])
def test_count_overflow_is_rejected(create_index, second_phrase):
    with pytest.raises(InputError, match="add up to more"):
        create_index(f"dog\t{2**62}\n{second_phrase}\t{2**62}\n", counts=True)


COUNT_FILES = {
    "tabs": "the big dog\t7\nthe old dog\t1900\n",
    "years": "the big dog\t1999\t3\nthe big dog\t2000\t4\nthe old dog\t1950\t1900\n",
    "years with header": "ngram\tyear\tmatch_count\nthe big dog\t1999\t7\nthe old dog\t1950\t1900\n",
    "books with header": "n-gram,year,count,volume_count\nthe big dog,1999,7,2\nthe old dog,1950,1900,3\n",
    "ids with header": "phrase\tcount\tid\nthe big dog\t7\t1999\nthe old dog\t1900\t2000\n",
    "commas": "the big dog,7\nthe old dog,1900\n",
    "commas and ids": "the big dog,7,100\nthe old dog,1900,101\n",
    "semicolons": "sep=;\nExpression;Fréquence\nthe big dog;7\nthe old dog;1\u202f900\n",
    "thousands": "the big dog\t7\nthe old dog\t1,900\n",
    "quoted": '"Phrase","Count"\n"the big dog","7"\n"the old dog","1,900"\n',
    "quoted tabs": '"word"\t"n"\n"the big dog"\t7\n"the old dog"\t1900\n',
    "title": "Our phrases,,\n,,\nphrase,count,\nthe big dog,7,\n,,\nphrase,count,\nthe old dog,1900,\n",
    "exponent": "the big dog\t7e+00\nthe old dog\t1.9E+03\n",
    "total row": "phrase,count\nthe big dog,7\nthe old dog,1900\nTotal,1907\n",
    "unknown count name": "Phrase\tTimes used\nthe big dog\t7\nthe old dog\t1900\n",
    "data frame": ",freq,collocation\n0,7.0,the big dog\n1,1900.0,the old dog\n",
}


@pytest.mark.parametrize("name", COUNT_FILES)
def test_table_layouts_give_the_same_counts(create_index, name):
    index = create_index(COUNT_FILES[name], counts=True, max_words=3)
    assert index.find_matches([None] * 3, 9) == [(("the", "old", "dog"), 1900), (("the", "big", "dog"), 7)]
    assert index.summary.ngram_counts == [0, 0, 2]


@pytest.mark.parametrize("name", COUNT_FILES)
def test_count_file_is_rejected_as_running_text(create_index, tmp_path, name):
    with pytest.raises(InputError, match=r"corpus\.txt is a count file.* set `counts`"):
        create_index(COUNT_FILES[name])
    with pytest.raises(InputError, match=r"corpus\.txt is a count file"):
        build_index([tmp_path], tmp_path / "index")


@pytest.mark.parametrize(
    "template", ["{} {}", "{1:7} {0}", "{1}\t{0}", "{1},{0}", "{}\t0.{}", "{};{}.000.000", "{}|{}"]
)
def test_unsupported_count_format_is_rejected_in_both_modes(create_index, template):
    rows = [("the life of", 535), ("the big dog", 70), ("the old dog", 9)]
    content = "".join(f"{template.format(*row)}\n" for row in rows)
    with pytest.raises(InputError, match="is a count file"):
        create_index(content)
    with pytest.raises(InputError, match="line 1: expected"):
        create_index(content, counts=True)


def test_row_that_starts_or_ends_with_a_symbol_does_not_add_to_a_shorter_phrase(create_index):
    index = create_index("café\t9\ncafé ©\t5\n✅ café\t2\nun café\t3\n", counts=True, max_words=2)
    assert [index.count_phrase(terms) for terms in (["café"], ["un", "café"])] == [9, 3]


def test_total_is_a_word_unless_its_count_is_the_sum_of_the_rows_above(create_index):
    assert create_index("dog\t2\ncat\t3\ntotal\t4\n", counts=True, max_words=1).count_phrase(["total"]) == 4


def test_small_table_in_a_directory_of_prose_is_skipped(tmp_path, caplog):
    (tmp_path / "paper.txt").write_text("Our model wins.\n" * 50)
    (tmp_path / "results.csv").write_text("model,3\nbaseline,2\n")
    assert build_index([tmp_path], tmp_path / "index", max_words=1).word_count == 150
    assert "Skipped as count files" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "It cost 1,000",
        "Born in Paris, 1950\nDied in Rome, 1999\n",
        "Introduction\t1\nMethods\t4\n\nWe begin here.\nWe go on.\n",
        "9 Sing, goddess\n10 the wrath\n11 of Achilles\n",
        "Died in Rome, 1999\nBorn in Paris, 1950\nWed in Oslo, 1970\n",
        "words, counts\nand other things.\n",
        "This film was far too long for anyone who has a job to go to.\t0\n" * 3,
    ],
)
def test_prose_with_numbers_is_not_a_count_file(create_index, text):
    assert create_index(text, max_words=1).summary.source_type == "text"


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("the big dog\t1999\t7\nthe old dog\t1950\t900\n", "line 1: the second column may be a year or a count"),
        ("the big dog,1,234\nthe old dog,12,000\n", "line 1: the last comma may be inside the count"),
        ("the big dog,7\nthe old dog,1,900\n", "line 2: expected 2 cells, not 3"),
        ("phrase,count\nthe old dog,1,900\n", "line 2: expected 2 cells, not 3"),
        ("word\trank\nthe\t1\n", "line 1: expected"),
        ("w1,w2,count\nbig,dog,7\n", "line 1: expected"),
    ],
)
def test_ambiguous_columns_are_rejected(create_index, content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        create_index(content, counts=True)


def test_quotation_marks_of_web_1t_are_terms(create_index):
    assert create_index('" hello "\t5\n" the\t9\n', counts=True).count_phrase(['"', "hello", '"']) == 5


TYPED_FORMS = {
    "d ' un": "d'un",
    "qu ' il est": "qu'il est",
    "jusqu ' à": "jusqu'à",
    "aujourd ' hui": "aujourd'hui",
    "l’ homme": "l'homme",
    "de l '": "de l'",
    "owner 's manual": "owner's manual",
    "dog ' s": "dog's",
    "I do n't know": "I don't know",
    "ca n’t": "can't",
    "won ' t": "won't",
    "is n ' t": "isn't",
    "we 're": "we're",
    "o ' clock": "o'clock",
    "well - known": "well-known",
    "home - about": "home - about",
    "the ' s ' key": "the 's' key",
    "said ' yes": "said 'yes",
    "the dogs ' bowls": "the dogs' bowls",
}


def test_pretokenized_rows_are_found_as_typed(create_index):
    index = create_index("".join(f"{row}\t5\n" for row in TYPED_FORMS), counts=True, max_words=5)
    counts = {query: index.count_phrase(tokenize(query)) for query in TYPED_FORMS.values()}
    assert counts == dict.fromkeys(TYPED_FORMS.values(), 5)


def test_joined_row_adds_to_its_phrase_but_not_to_the_corpus_size(create_index):
    index = create_index("do n't\t5\nthe dog\t100\ndon't go\t2\nDo n't go\t1\n", counts=True)
    assert index.count_phrase(["don't", "go"]) == 3
    assert index.word_count == 107
