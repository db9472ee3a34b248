"""Reading the substitution data sets."""

import pytest

from motjuste.errors import InputError
from motjuste.evaluation import coinco, ls07, swords
from motjuste.evaluation.benchmarks import BENCHMARKS, detect_training_benchmark
from motjuste.evaluation.detokenization import detokenize_english, detokenize_french
from motjuste.evaluation.runner import evaluate


@pytest.mark.parametrize(
    ("detokenize", "tokenized", "expected"),
    [
        (detokenize_english, "I did n't |see| Tom 's dog .", "I didn't see Tom's dog."),
        (detokenize_english, "She ' d say I don 't |care| .", "She'd say I don't care."),
        (detokenize_english, 'He said , " a |big| one " ( twice ) !', 'He said, "a big one" (twice)!'),
        (detokenize_english, 'Go |home| , " she said .', 'Go home," she said.'),
        (detokenize_english, "The girls ' |coats| cost $ 5 , or 10 % more .", "The girls' coats cost $5, or 10% more."),
        (detokenize_english, "' |Fine| ' is .5 of it", "'Fine' is .5 of it"),
        (detokenize_french, "Aujourd' hui , l' |eau| qu' il boit ...", "Aujourd'hui, l'eau qu'il boit..."),
        (detokenize_french, "Est -ce |vrai| ? Oui ; enfin : non !", "Est-ce vrai ? Oui ; enfin : non !"),
        (detokenize_french, "Peut - être |a| - t - il celui - ci", "Peut-être a-t-il celui-ci"),
        (detokenize_french, "|Prenez| - les , dit - elle", "Prenez-les, dit-elle"),
        (detokenize_french, "Sa |voiture| - il en a une - roule", "Sa voiture - il en a une - roule"),
        (
            detokenize_french,
            "Le mot ' l' |été| ' ( vers - 3 ° C ) et « lui » .",
            "Le mot 'l'été' (vers -3 °C) et « lui ».",
        ),
    ],
)
def test_detokenization_returns_running_text_and_target_span(detokenize, tokenized, expected):
    before, target, after = tokenized.split("|")
    text, (start, end) = detokenize(before, target, after)
    assert (text, text[start:end]) == (expected, target)


def test_ls07_uses_the_last_tag_and_drops_the_proper_name_marker(ls07_directory):
    (item,) = ls07.read(folder=ls07_directory, split="trial")
    assert (item.text, item.span) == ("We didn't park by the café.", (10, 14))
    assert (item.lemma, item.pos, item.votes) == ("park", "VERB", {"stop": 2, "pull up": 1})


def test_ls07_skips_items_without_gold(ls07_directory):
    assert [item.id for item in ls07.read(ls07_directory, "all")] == ["7", "301", "302"]


@pytest.mark.parametrize("split", BENCHMARKS["ls07"].splits)
def test_malformed_ls07_gives_the_same_items_as_the_repaired_copy(ls07_directory, malformed_ls07_directory, split):
    assert ls07.read(malformed_ls07_directory, split) == ls07.read(ls07_directory, split)


def test_ls07_merges_gold_words_that_differ_in_whitespace(ls07_directory):
    (ls07_directory / "gold.test").write_text("calm.a 301 :: still 2;still  1;\n")
    (item,) = ls07.read(ls07_directory, "test")
    assert (item.votes, item.raw_votes) == ({"still": 3}, {"still": 2, "still ": 1})


def test_ls07_reports_the_line_number_of_invalid_gold(ls07_directory):
    (ls07_directory / "gold.test").write_text("\ncalm.a 301 :: still;flat 1;\n")
    with pytest.raises(InputError, match=r"gold\.test, line 2"):
        ls07.read(ls07_directory, "test")


def test_ls07_reader_rejects_an_unknown_split(ls07_directory):
    with pytest.raises(InputError, match="no `split` 'train'"):
        ls07.read(ls07_directory, "train")


def test_coinco_locates_a_repeated_word_and_skips_problematic_targets(coinco_directory):
    (item,) = coinco.read(coinco_directory, "test")
    assert (item.text, item.span, item.pos) == ("The fly didn’t fly far.", (15, 18), "VERB")
    assert item.votes == {"go": 3}


def test_swords_ignores_unsure_labels(swords_directory):
    (item,) = swords.read(swords_directory, "test")
    assert (item.text[slice(*item.span)], item.lemma) == ("cars", "car")
    assert item.votes == {"vehicle": 2, "auto": 1}
    assert item.judged == {"vehicle": 2 / 3, "auto": 1 / 3, "train": 0}


@pytest.mark.parametrize("name", ["ls07", "coinco", "swords"])
def test_training_benchmark_is_detected_from_its_files(name, request):
    assert detect_training_benchmark(request.getfixturevalue(f"{name}_directory")) == name


def test_no_training_benchmark_is_detected_in_other_paths(tmp_path, ls07_directory):
    paths = tmp_path, tmp_path / "missing", ls07_directory / "gold.test"
    assert {detect_training_benchmark(path) for path in paths} == {None}


@pytest.mark.parametrize("name", ["ls07", "coinco", "swords", "semdis"])
def test_wrong_directory_or_split_is_rejected(name, tmp_path):
    with pytest.raises(InputError, match="is not a directory"):
        evaluate(name, tmp_path / "missing")
    with pytest.raises(InputError, match="expected the directory of the data set's files"):
        evaluate(name, tmp_path)
    with pytest.raises(InputError, match="no `split` 'train'"):
        evaluate(name, tmp_path, split="train")


@pytest.mark.parametrize(
    ("name", "file_name", "content"),
    [
        ("coinco", "coinco.xml", "<document><sent>"),
        ("coinco", "coinco.xml", "<html></html>"),
        ("swords", "swords-v1.1_test.json", "[]"),
        ("swords", "swords-v1.1_test.json", '{"contexts": '),
    ],
)
def test_corrupt_data_set_is_rejected(name, file_name, content, write_file, tmp_path):
    write_file(file_name, content)
    write_file("testset-tokenIDs.txt", "1\n")
    with pytest.raises(InputError, match="Download the data set again"):
        evaluate(name, tmp_path)
