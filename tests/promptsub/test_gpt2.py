"""The `promptsub` and `promptsub-rerank` methods on GPT-2, untuned and with the shipped adapter."""

import pytest

from motjuste import InputError, Suggester
from motjuste.substitution.pipeline import analyze_span
from motjuste.substitution.promptsub.beam_search import BEAM_COUNT, run_beam_search, search_with_generate

pytestmark = pytest.mark.slow
TEXT = "Moving the archive was an enormous task."


@pytest.fixture(scope="module")
def untuned_suggester():
    return Suggester(method="promptsub", model="gpt2")


def list_lemmas(suggester, **options):
    return [suggestion.lemma for suggestion in suggester.suggest(TEXT, "enormous", **options)]


def test_suggestions_have_the_target_part_of_speech_and_an_edit(untuned_suggester):
    suggestions = {suggestion.lemma: suggestion for suggestion in untuned_suggester.suggest(TEXT, "enormous", top=50)}
    assert "huge" in list(suggestions)[:10]
    assert suggestions["huge"].edit.apply(TEXT) == "Moving the archive was a huge task."
    assert suggestions.keys().isdisjoint({"enormous", "enormously", "size"})
    assert untuned_suggester.signature == "promptsub:gpt2:untuned"


def test_shipped_adapter_is_the_default_model():
    suggester = Suggester(method="promptsub")
    words = [suggestion.word for suggestion in suggester.suggest("She quickly bought two old cars.", "bought")]
    assert {"purchased", "acquired"} <= set(words[:5])
    assert "untuned" not in suggester.signature


def test_user_candidates_are_ranked(untuned_suggester):
    assert list_lemmas(untuned_suggester, among=["purple", "huge"]) == ["huge", "purple"]


def test_full_width_beam_search_matches_generate(untuned_suggester):
    sentence, span = "Begin now.", (0, 5)
    pipeline = untuned_suggester.get_pipeline("en")
    method = pipeline.method
    (encoded,) = pipeline.encode([sentence])
    target, _ = analyze_span(pipeline.language, method.tagger, encoded, span, None)
    prompt = method.prompt_builder.encode_prompt(sentence, span, target)
    banned_sequence = method.prompt_builder.get_banned_tokens(target)

    def score_answers(search):
        answers = search(method.model, prompt, banned_sequence, method.stop_token_ids, length_penalty=0.5)
        return {tuple(answer.token_ids): answer.score for answer in answers}

    scores = score_answers(run_beam_search)
    assert len(scores) == BEAM_COUNT
    assert scores == pytest.approx(score_answers(search_with_generate), abs=1e-3)


def test_reranker_reorders_the_generated_candidates(untuned_suggester, monkeypatch):
    monkeypatch.setenv("MOTJUSTE_RERANKER", "distilbert-base-uncased")
    reranking_suggester = Suggester(method="promptsub-rerank", model="gpt2")
    generated_lemmas = list_lemmas(untuned_suggester, top=50)
    reranked_lemmas = list_lemmas(reranking_suggester, top=50)
    assert reranked_lemmas != generated_lemmas
    assert sorted(reranked_lemmas) == sorted(generated_lemmas)
    assert list_lemmas(reranking_suggester, among=["easy", "immense"]) == ["immense", "easy"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"lang": "fr"}, "No promptsub adapter ships"), ({"model": "distilbert-base-uncased"}, "Choose another model")],
)
def test_missing_or_unsuitable_model_raises_input_error(options, message):
    with pytest.raises(InputError, match=message):
        Suggester(method="promptsub", **options).load()
