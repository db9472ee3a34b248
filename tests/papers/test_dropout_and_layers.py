"""The `dropout` and `layers` baselines: their formulas on tiny random models, and their results on real ones."""

from unittest.mock import patch

import numpy as np
import pytest
import torch
import transformers

from motjuste import InputError, Suggester, languages
from motjuste.models import pretrained, runtime
from motjuste.models.bert import BertEncoder
from motjuste.models.mlp import Mlp
from motjuste.substitution import bert_baselines
from motjuste.substitution.fast.weights import FastWeights

pytestmark = pytest.mark.slow
TEXT = "Moving the archive was an enormous task."
VOCABULARY = "[PAD] [UNK] [CLS] [SEP] [MASK] a the dog cat big large small huge old ran ##s . ?".split()
LEFT_IDS = (2, 6)
TARGET_IDS = (9, 15)
CANDIDATE_IDS = [(10,), (11, 12, 13)]
RIGHT_IDS = (7, 14, 3)
TARGET_POSITION = 1
"""Among the tokens other than [CLS] and [SEP]."""


def save_tiny_model(directory, model_type, **config_overrides):
    """Write a small, randomly initialized checkpoint of a real architecture, and return its model."""
    sizes = {"hidden_size": 32, "num_hidden_layers": 5, "num_attention_heads": 2, "intermediate_size": 32}
    special_ids = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3, "cls_token_id": 2, "sep_token_id": 3}
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=len(VOCABULARY), **sizes, **special_ids, **config_overrides
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForMaskedLM.from_config(config, attn_implementation="eager").eval()
    model.save_pretrained(directory)
    transformers.BertTokenizer({token: index for index, token in enumerate(VOCABULARY)}).save_pretrained(directory)
    return model.requires_grad_(False)


def embed_word(model, word_ids):
    return model.get_input_embeddings()(torch.tensor(word_ids)).mean(0)


def compute_cosine(first, second):
    return torch.cosine_similarity(first, second, dim=0).item()


def encode_unbatched(model, word_ids):
    """Return each position's hidden states by layer, and its attention to the word, from one unpadded sequence."""
    output = model(
        torch.tensor([[*LEFT_IDS, *word_ids, *RIGHT_IDS]]), output_hidden_states=True, output_attentions=True
    )
    word_end = len(LEFT_IDS) + len(word_ids)
    word_indices = list(range(len(LEFT_IDS), word_end))
    indices_by_position = [[1], word_indices, [word_end], [word_end + 1]]
    states = [[layer[0, indices].mean(0) for layer in output.hidden_states] for indices in indices_by_position]
    attention = torch.cat(output.attentions).mean((0, 1))
    return states, [attention[indices][:, word_indices].sum(1).mean() for indices in indices_by_position]


def compute_expected_scores(model, candidate_ids, proposal_score):
    """Return a candidate's `dropout` and `layers` scores, computed directly from the papers' formulas."""
    original_states, attention = encode_unbatched(model, TARGET_IDS)
    substituted_states, _ = encode_unbatched(model, candidate_ids)
    state_pairs = list(zip(original_states, substituted_states, strict=True))

    top_cosines = [compute_cosine(torch.cat(original[-4:]), torch.cat(other[-4:])) for original, other in state_pairs]
    dropout_score = np.dot(attention, np.array(top_cosines) - 1) + 0.01 * proposal_score

    embedding_cosine = compute_cosine(embed_word(model, TARGET_IDS), embed_word(model, candidate_ids))
    context_cosines = [compute_cosine(original[-1], other[-1]) for original, other in state_pairs]
    target_cosine = context_cosines.pop(TARGET_POSITION)
    terms = [embedding_cosine, target_cosine, np.mean(context_cosines), proposal_score]
    return dropout_score, np.dot(bert_baselines._LAYERS_WEIGHTS, terms)


class TestTinyModels:
    @pytest.mark.parametrize("model_type", ["bert", "camembert", "distilbert", "electra", "albert", "modernbert"])
    def test_logits_and_scores_match_the_formulas(self, tmp_path, monkeypatch, model_type):
        monkeypatch.setattr(pretrained, "_has_bfloat16", lambda: False)
        model = save_tiny_model(tmp_path, model_type, initializer_range=0.2)
        encoder = BertEncoder(tmp_path, "dropout")

        keep_mask = np.arange(encoder.hidden_size) % 3 > 0
        embeddings = model.get_input_embeddings()(torch.tensor([*LEFT_IDS, 0, *RIGHT_IDS]))
        embeddings[len(LEFT_IDS)] = embed_word(model, TARGET_IDS) * torch.tensor(keep_mask)
        expected_logits = model(inputs_embeds=embeddings[None]).logits[0, len(LEFT_IDS)].numpy()
        output_embeddings, bias = encoder.get_output_embeddings(np.arange(len(VOCABULARY)))
        state = encoder.encode_with_dropout(LEFT_IDS, TARGET_IDS, RIGHT_IDS, keep_mask)
        assert output_embeddings @ state + bias == pytest.approx(expected_logits, abs=1e-4)

        proposal_scores = np.array([-1.0, -5.0])
        states = encoder.encode_substitutions(LEFT_IDS, [TARGET_IDS, *CANDIDATE_IDS], RIGHT_IDS)
        dropout_scores = bert_baselines.compute_dropout_scores(states, proposal_scores)
        layers_scores = bert_baselines.compute_layers_scores(states, proposal_scores)
        for index, candidate_ids in enumerate(CANDIDATE_IDS):
            expected = compute_expected_scores(model, candidate_ids, proposal_scores[index])
            assert (dropout_scores[index], layers_scores[index]) == pytest.approx(expected, abs=1e-4)

    def test_local_model_directory_gives_suggestions(self, tmp_path):
        save_tiny_model(tmp_path, "bert")
        suggester = Suggester(method="layers", model=tmp_path)
        words = {suggestion.word for suggestion in suggester.suggest("The big dog ran.", "big")}
        assert words >= {"large", "huge", "old"}
        assert len(suggester.suggest("The big dog ran.", "big", among=["\u200b", "é" * 90, "a " * 45])) == 3
        assert suggester.signature == f"layers:{tmp_path.name}:untuned"

    def test_dropout_loads_the_tagger_without_the_fast_head_or_ranker(self, tmp_path):
        save_tiny_model(tmp_path, "bert")
        with (
            patch.object(runtime, "create_session", wraps=runtime.create_session) as create_session,
            patch.object(Mlp, "__init__", autospec=True, side_effect=Mlp.__init__) as create_mlp,
        ):
            assert Suggester(method="dropout", model=tmp_path).suggest("The big dog ran.", "big")
        assert [call.args[0].name for call in create_session.call_args_list] == [runtime.ENCODER_FILE]
        ((_, mlp_tensors),) = (call.args for call in create_mlp.call_args_list)
        np.testing.assert_equal(mlp_tensors, FastWeights.read_for_language(languages.load_language("en")).tagger)

    def test_encoder_decoder_model_is_rejected(self, tmp_path):
        save_tiny_model(tmp_path, "bart", decoder_layers=1, decoder_ffn_dim=32, encoder_ffn_dim=32)
        with pytest.raises(InputError, match="needs a BERT-family encoder"):
            Suggester(method="dropout", model=tmp_path).load()


@pytest.fixture(scope="module")
def suggesters():
    """A suggester for each method. Their English pipelines share one copy of roberta-base and one tagger."""
    dropout, layers = Suggester(method="dropout"), Suggester(method="layers")
    method = dropout.get_pipeline("en").method
    with (
        patch.object(bert_baselines, "BertEncoder", return_value=method._bert),
        patch.object(bert_baselines, "load_tagger", return_value=method.tagger),
    ):
        layers.load()
    return {"dropout": dropout, "layers": layers}


@pytest.mark.parametrize("method", ["dropout", "layers"])
class TestEnglish:
    def test_suggestions_have_edits_and_decreasing_probabilities(self, suggesters, method):
        suggestions = suggesters[method].suggest(TEXT, "enormous")
        assert "Moving the archive was a huge task." in [suggestion.edit.apply(TEXT) for suggestion in suggestions[:5]]
        assert 1 > suggestions[0].score > suggestions[-1].score > 0

    def test_lemmas_are_distinct_and_inflected(self, suggesters, method):
        suggestions = suggesters[method].suggest("She bought two tickets.", "bought", top=50)
        assert ("purchased", "purchase") in [(suggestion.word, suggestion.lemma) for suggestion in suggestions[:3]]
        lemmas = {suggestion.lemma for suggestion in suggestions}
        assert len(lemmas) == len(suggestions)
        assert lemmas.isdisjoint({"buy", "sell"})

    def test_multiword_target_gets_suggestions(self, suggesters, method):
        suggestions = suggesters[method].suggest("The team carried out a survey of the town.", "carried out")
        assert "conducted" in [suggestion.word for suggestion in suggestions]

    def test_user_candidates_get_the_same_scores_in_one_batch_or_several(self, suggesters, method, monkeypatch):
        among = ["purple", "out of date", "gigantic"]
        one_batch = suggesters[method].suggest(TEXT, "enormous", among=among)
        monkeypatch.setattr(bert_baselines, "_CANDIDATE_BATCH_SIZE", 4)
        several_batches = suggesters[method].suggest(TEXT, "enormous", among=["0", "1", "2", *among])
        assert (len(one_batch), len(several_batches)) == (3, 6)
        assert one_batch[0].lemma == several_batches[0].lemma == "gigantic"
        assert one_batch[0].score == pytest.approx(several_batches[0].score, abs=0.02)


def test_dropout_result_is_independent_of_other_requests(suggesters):
    expected = suggesters["dropout"].suggest(TEXT, "task")
    assert expected
    assert suggesters["dropout"].suggest_many([("A big dog.", "big"), (TEXT, "archive"), (TEXT, "task")])[2] == expected


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("huge", id="no context"),
        pytest.param("The <mask> was huge</s>", id="special tokens"),
        pytest.param(f"{'the dog and ' * 400}a huge {'cat and ' * 400}", id="longer than the window"),
    ],
)
def test_candidates_are_ranked_in_unusual_contexts(suggesters, text):
    suggestions = suggesters["layers"].suggest(text, "huge", among=["purple", "enormous"])
    assert [suggestion.lemma for suggestion in suggestions] == ["enormous", "purple"]


def test_french_substitutes_are_inflected_and_adjust_the_elision(suggesters):
    text = "Elle a eu l'occasion de visiter la ville."
    suggestions = suggesters["layers"].suggest(text, "occasion")
    assert "Elle a eu la chance de visiter la ville." in [suggestion.edit.apply(text) for suggestion in suggestions[:3]]
    # XLM-R splits both the target and the substitute into several tokens.
    suggestions = suggesters["layers"].suggest("Les orages effrayaient les enfants.", "effrayaient")
    assert "terrifiaient" in [suggestion.word for suggestion in suggestions]
