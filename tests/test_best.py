"""The `best` method, with the shipped weights."""

import json
from unittest.mock import patch

import pytest

from motjuste import InputError, Request, Suggester, languages
from motjuste.substitution.best.method import _RERANKED_CANDIDATE_COUNT

pytestmark = pytest.mark.slow
TEXT = "Moving the archive was an enormous task."
LARGE_HIDDEN_SIZE = 1024


@pytest.fixture(scope="module")
def best_suggester():
    return Suggester(method="best")


def test_reranked_and_remaining_suggestions_are_sorted_together(best_suggester):
    suggestions = best_suggester.suggest(TEXT, "enormous", top=3 * _RERANKED_CANDIDATE_COUNT)
    assert "Moving the archive was a huge task." in [suggestion.edit.apply(TEXT) for suggestion in suggestions[:3]]
    scores = [suggestion.score for suggestion in suggestions]
    assert len(scores) > _RERANKED_CANDIDATE_COUNT
    assert scores == sorted(scores, reverse=True)
    assert 0 < scores[-1] < scores[0] < 1


@pytest.mark.parametrize(
    ("text", "target", "correct_lemma", "incorrect_lemma"),
    [
        ("She runs a small bakery near the station.", "runs", "manage", "sprint"),
        ("She runs along the river every morning.", "runs", "jog", "manage"),
        ("The outcome depends on the weather.", "depends", "hinge", "require"),
        ("Il a rendu le livre à la bibliothèque.", "rendu", "rapporter", "vomir"),
    ],
)
def test_ranking_follows_the_sense_and_the_preposition(best_suggester, text, target, correct_lemma, incorrect_lemma):
    suggestions = best_suggester.suggest(text, target, among=[incorrect_lemma, correct_lemma])
    assert [suggestion.lemma for suggestion in suggestions] == [correct_lemma, incorrect_lemma]


def test_malformed_candidates_rank_below_a_synonym(best_suggester):
    candidates = ["glorpish", "\x01", "<mask>", "a " * 90, "日本語", "job"]
    suggestions = best_suggester.suggest(TEXT, "task", among=candidates)
    assert len(suggestions) == len(candidates)
    assert suggestions[0].word == "job"
    assert suggestions[0].score > 2 * suggestions[1].score


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("enormous", id="no context"),
        pytest.param("big " * 400 + "enormous" + " dog" * 400, id="longer than the window"),
    ],
)
def test_target_in_an_unusual_context_gets_suggestions(best_suggester, text):
    assert best_suggester.suggest(text, "enormous")


def test_sentences_of_equal_length_share_one_forward_pass_of_the_large_model(best_suggester):
    _, large_encoder = best_suggester.get_pipeline("en").method.encoders
    session = large_encoder.graph._session
    requests = [Request(f"They saw a big {noun}.", "big", among=["large"]) for noun in ("dog", "house", "tree")]
    with patch.object(session, "run", wraps=session.run) as run_session:
        results = best_suggester.suggest_many(requests)
    assert [[suggestion.word for suggestion in suggestions] for suggestions in results] == [["large"]] * 3
    run_session.assert_called_once()
    _, graph_inputs = run_session.call_args.args
    batch_size, _, hidden_size = graph_inputs["embeddings"].shape
    assert (batch_size, hidden_size) == (len(requests), LARGE_HIDDEN_SIZE)


def test_command_does_not_import_torch(run_cli, best_suggester):
    best_suggester.load()
    process = run_cli("suggest", TEXT, "enormous", "--method", "best", "--json", env={"PYTHONPROFILEIMPORTTIME": 1})
    assert json.loads(process.stdout)["suggestions"]
    assert " onnxruntime" in process.stderr, "The import log is missing."
    assert " torch" not in process.stderr


def test_weights_of_the_fast_method_are_rejected():
    with pytest.raises(InputError, match="train best"):
        Suggester(method="best", model=languages.get_data_directory("en") / "fast").load()
