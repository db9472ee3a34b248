import json
import random
import re
from itertools import batched
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from motjuste import Augmented, Augmenter, Change, InputError, augment, languages
from motjuste.bulk.workers import Augmenting
from motjuste.languages.en.articles import choose_article

pytestmark = pytest.mark.usefixtures("suggester")
REPLACE_ALL = {"rate": 1, "min_score": 0.1, "copies": 6}
TEXTS = [
    "Moving the archive was an enormous task, and an old friend postponed it.",
    "  He saw an\r\nenormous  dog\u00a0there. \U0001f600 A \ufb01ne cafe\u0301 opened!\n\nIt was a BIG success.",
    "A more convenient route seemed an odd choice for a careful driver.",
    "L’énorme erreur du vieil homme a provoqué une discussion difficile.",
    "Good film.",
    "",
    "12 + 3",
]


def get_replaced_words(copies):
    """Return the words that got a substitute. An edit without a score only adjusts a neighbouring word."""
    return {edit.original for copy in copies for edit in copy.edits if edit.score is not None}


def test_undo_restores_the_input_after_a_json_round_trip():
    copies_by_text = Augmenter(**REPLACE_ALL).augment_many(TEXTS)
    for text, copies in zip(TEXTS, copies_by_text, strict=True):
        for copy in copies:
            assert Augmented.from_json(json.loads(json.dumps(copy.to_json()))).undo() == text
            assert all(text[edit.start : edit.end] == edit.original != edit.text for edit in copy.edits)
    assert [bool(get_replaced_words(copies)) for copies in copies_by_text] == [True] * 5 + [False] * 2


def test_undo_restores_a_sentence_longer_than_the_model_window():
    text = "a more enormous task and an old friend or " * 110
    (copy,) = augment(text, rate=1, min_score=0.1)
    assert len(copy.edits) > 3
    assert copy.undo() == text


@st.composite
def augmented_texts(draw):
    """Generate a text, a copy of it with random edits, and a span of the text."""
    text = draw(st.text("ab \U0001f600", max_size=20))
    boundaries = sorted(draw(st.sets(st.integers(0, len(text)))))
    spans = zip(boundaries[::2], boundaries[1::2], strict=False)
    edits = [Change(start, end, draw(st.text("XY", max_size=4)), text[start:end]) for start, end in spans]
    offsets = st.integers(0, len(text))
    return text, Augmented.from_edits(text, edits), tuple(sorted(draw(st.tuples(offsets, offsets))))


@given(augmented_texts())
def test_mapped_span_covers_its_unedited_text_and_every_overlapping_edit(case):
    text, copy, (start, end) = case
    expected = list(text[start:end])
    for edit in copy.edits:
        if overlap := range(max(start, edit.start) - start, min(end, edit.end) - start):
            expected[overlap.start : overlap.stop] = [edit.text] + [""] * (len(overlap) - 1)
    mapped_start, mapped_end = copy.map_span((start, end))
    assert copy.undo() == text
    assert 0 <= mapped_start <= mapped_end <= len(copy.text)
    assert start == end or copy.text[mapped_start:mapped_end] == "".join(expected)


def test_map_span_tracks_entities_and_edits():
    text = "An enormous crowd welcomed Ada Lovelace in an old hall."
    for copy in augment(text, **REPLACE_ALL):
        assert copy.text[slice(*copy.map_span((27, 39)))] == "Ada Lovelace"
        for edit in copy.edits:
            assert copy.text[slice(*copy.map_span((edit.start, edit.end)))] == edit.text
    with pytest.raises(InputError, match="out of range"):
        copy.map_span((0, len(text) + 1))


def test_result_depends_on_seed_and_text_but_not_on_batching(write_input_records):
    texts = [record["text"] for record in write_input_records(40)] + TEXTS
    augmenter = Augmenter(rate=0.5, min_score=0.2, copies=2)
    expected = dict(zip(texts, augmenter.augment_many(texts), strict=True))
    random.Random(0).shuffle(texts)
    for batch_size in (1, 7):
        for batch in batched(texts, batch_size, strict=False):
            assert augmenter.augment_many(batch) == [expected[text] for text in batch]
    single_copies = Augmenter(rate=0.5, min_score=0.2).augment_many(texts)
    assert single_copies == [expected[text][:1] for text in texts]
    assert Augmenter(rate=0.5, min_score=0.2, seed=1).augment_many(texts) != single_copies


@pytest.mark.parametrize(
    "text",
    ["It was a big task.", "Good film. Loved it. Big fun.", "Une erreur énorme a provoqué une discussion difficile."],
)
@pytest.mark.parametrize("rate", [0.01, 0.2, 1])
def test_copies_differ_from_the_input_and_from_each_other(text, rate):
    copies = augment(text, rate=rate, min_score=0.3, copies=8)
    assert len({copy.text for copy in copies} - {text}) == 8
    assert all(copy.undo() == text for copy in copies)
    assert augment(text, rate=rate, min_score=0.3) == copies[:1]


def test_distinct_copies_keep_to_the_rate_while_the_text_allows():
    copies = augment("It was a big task.", min_score=0.3, copies=4)
    assert [len(get_replaced_words([copy])) for copy in copies] == [1] * 4


@pytest.mark.parametrize("text", ["The film was enormous.", "The film ended. It was enormous."])
def test_copies_repeat_only_after_every_combination_is_used(text):
    copies = augment(text, copies=300, keep=["ended"])
    substitutes = {edit.original: set() for copy in copies for edit in copy.edits}
    for copy in copies:
        for edit in copy.edits:
            substitutes[edit.original].add(edit.text)
    combination_count = (len(substitutes["film"]) + 1) * (len(substitutes["enormous"]) + 1) - 1
    assert len({copy.text for copy in copies[:combination_count]}) == combination_count < len(copies) == 300
    assert all(copy.edits for copy in copies)


def test_text_without_substitutes_gives_unchanged_copies():
    assert augment("It is not.", copies=2) == [Augmented("It is not.", [])] * 2


def test_unsupported_text_is_returned_once_with_an_error():
    texts = ["Good film.", "Die Hand war warm", "Собака спит на диване.", "Un énorme problème."]
    english, *unsupported, french = Augmenter(copies=2).augment_many(texts)
    assert [(bool(copy.edits), copy.error) for copy in english + french] == [(True, None)] * 4
    for text, (copy,) in zip(texts[1:3], unsupported, strict=True):
        assert (copy.text, copy.edits) == (text, [])
        assert "`lang`" in copy.error
        assert Augmented.from_json(copy.to_json()) == copy
    assert augment(texts[1]) == unsupported[0]
    assert augment(texts[1], lang="en", min_score=0)[0].edits


def test_worker_writes_an_unsupported_record_once_with_an_error():
    german, english = Augmenting(copies=2).process_records([{"text": "Die Hand war warm"}, {"text": "A big task."}])
    assert [(record["text"], "error" in record) for record in german] == [("Die Hand war warm", True)]
    assert ["error" in record for record in english] == [False, False]


def test_unsupported_sentence_stays_while_the_rest_is_augmented():
    (copy,) = augment("It was an enormous task. Die Hand war warm.", rate=1, min_score=0.1)
    assert copy.edits
    assert copy.text.endswith(". Die Hand war warm.")
    assert copy.error is None


@pytest.mark.parametrize(
    ("headline", "names"),
    [
        ("Scientists Discover a Huge Cave Under the City", ""),
        ("Bill Gates Buys Huge Farm in Green Bay", "Bill Gates Green Bay"),
        ("Apple Unveils Cheap New Phone", "Apple"),
        ("Mark Stone Leaves General Motors After Long Dispute", "Mark Stone General Motors"),
        ("Un Grand Incendie Détruit une Vieille Maison à Tours", "Tours"),
    ],
)
def test_headline_is_augmented_in_title_case_except_for_names(headline, names):
    copies = augment(headline, rate=1, min_score=0.3, copies=6)
    assert get_replaced_words(copies) - {headline.split()[0]}
    assert get_replaced_words(copies).isdisjoint(names.split())
    assert all(edit.text[0].isupper() for copy in copies for edit in copy.edits if edit.score is not None)


@pytest.mark.parametrize("name", ["Golden Gate Bridge", "The Lord of the Rings", "Royal Opera House"])
def test_text_that_is_only_a_name_is_unchanged(name):
    assert augment(name, rate=1, min_score=0) == [Augmented(name, [])]


def test_rate_and_min_score_limit_the_edits(write_input_records):
    texts = [record["text"] for record in write_input_records(40)]

    def get_scores(**options):
        copies_by_text = Augmenter(**options).augment_many(texts)
        return [edit.score for (copy,) in copies_by_text for edit in copy.edits if edit.score is not None]

    all_scores = get_scores(rate=1, min_score=0)
    assert get_scores(rate=0) == []
    assert len(get_scores(rate=0.5, min_score=0)) == pytest.approx(len(all_scores) / 2, rel=0.25)
    assert min(all_scores) < 0.4 <= min(get_scores(rate=1, min_score=0.4))


@pytest.mark.parametrize(
    ("text", "protected_words"),
    [
        ("Yesterday Bill Gates and Rose bought a big house in Green Bay.", "Bill Gates Rose Green Bay"),
        ("The first twenty big boxes weighed 5 pounds, or half a ton.", "first twenty pounds half ton"),
        ("He never said that it was not a big task, and hardly tried.", "never not hardly"),
        ("Pierre n’a jamais acheté trois grandes maisons à Tours.", "Pierre jamais trois Tours"),
    ],
)
def test_names_numbers_and_negations_are_not_replaced(text, protected_words):
    copies = augment(text, rate=1, min_score=0, copies=6)
    assert get_replaced_words(copies)
    assert get_replaced_words(copies).isdisjoint(protected_words.split())


def test_keep_matches_any_case_and_inflection():
    text = "The Big dogs chased an enormous truck down a narrow road."
    assert get_replaced_words(augment(text, **REPLACE_ALL)) >= {"dogs", "enormous", "truck"}
    copies = augment(text, keep=["DOG", "an enormous  truck"], **REPLACE_ALL)
    assert get_replaced_words(copies)
    assert all("dogs" in copy.text and "an enormous truck" in copy.text for copy in copies)


def test_english_articles_agree_after_multiple_edits():
    text = "An old, ugly car hit a big, empty building after an extremely odd turn."
    copies = augment(text, **REPLACE_ALL)
    assert max(len(copy.edits) for copy in copies) > 4
    for copy in copies:
        for article, word in re.findall(r"\b(an?) ([\w-]+)", copy.text.lower()):
            assert article == choose_article(word), copy.text


def test_french_elision_and_gender_agree_after_multiple_edits():
    text = "L’énorme erreur de la directrice oblige le pays à changer la méthode et l’outil."
    copies = augment(text, **REPLACE_ALL)
    assert max(len(copy.edits) for copy in copies) > 3
    for copy in copies:
        assert not re.search(r"\b(le|la|de) [aeéiou]|\b[ld]’[^aeéèêiouœyh]", copy.text, re.IGNORECASE), copy.text
        # A noun keeps its gender, so an article changes only to elide or to stop eliding.
        article_edits = [(edit.original + edit.text).lower() for edit in copy.edits if edit.score is None]
        assert all("’" in pair for pair in article_edits), copy.text


def test_markup_is_preserved():
    markup_fragments = ["`big task`", "](http://a.org/big)", '<b class="big">', "$big + task$", "**"]
    text = 'Run `big task` for a **huge** job, [a large page](http://a.org/big) or <b class="big">$big + task$</b>.'
    copies = augment(text, **REPLACE_ALL)
    assert get_replaced_words(copies) >= {"huge", "large"}
    assert all(copy.text.count(fragment) == text.count(fragment) for copy in copies for fragment in markup_fragments)


def test_prefer_simpler_raises_the_mean_word_frequency(suggester):
    text = "They purchased an enormous residence and commenced the arduous renovation."
    lexicon = languages.load_language("en").lexicon

    def compute_mean_zipf(words):
        analyses_by_word = filter(None, map(lexicon.get_analyses, words))
        return fmean(max(lexicon.zipf[lemma] for lemma, _ in analyses) for analyses in analyses_by_word)

    def get_sampled_words(prefer):
        return [edit.text for copy in augment(text, prefer=prefer, **REPLACE_ALL) for edit in copy.edits if edit.score]

    def get_suggested_words(prefer):
        targets = suggester.suggest_all(text, top=3, prefer=prefer)
        return [suggestion.word for target in targets for suggestion in target.suggestions]

    assert compute_mean_zipf(get_sampled_words("simpler")) > compute_mean_zipf(get_sampled_words(None))
    assert compute_mean_zipf(get_suggested_words("simpler")) > compute_mean_zipf(get_suggested_words(None))


@pytest.mark.parametrize(
    "options",
    [{"rate": 2}, {"min_score": float("nan")}, {"copies": 0}, {"seed": 1.5}, {"keep": "dog"}, {"prefer": "x"}],
)
def test_invalid_option_is_rejected(options):
    with pytest.raises(InputError, match=f"`{next(iter(options))}`"):
        Augmenter(**options)
