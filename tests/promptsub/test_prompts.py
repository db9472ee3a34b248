"""The prompt templates, and the training examples that are tokenized with them."""

import random

import pytest
from transformers import GPT2Config

from motjuste import languages
from motjuste.substitution.promptsub.prompts import MAX_NEW_TOKENS, PromptBuilder, PromptStyle
from motjuste.training.baselines.promptsub_examples import tokenize_examples
from motjuste.training.substitution.examples import Example
from motjuste.types import PARTS_OF_SPEECH

VOTES = {"commence": 1, "start": 3, "open": 1}
PROMPT_PREFIX = (
    'at position 3 in the sentence, "Then, we began again.", the verb "began", derived from the lemma "begin"'
)


@pytest.fixture
def tokenize_example(gpt2_tokenizer):
    """A function that returns the tokenized training example for one target, with the given `PromptStyle` fields."""

    def tokenize(sentence="Then, we began again.", target="began", pos="VERB", votes=VOTES, **style):
        english = languages.load_language("en")
        builder = PromptBuilder(english.lexicon, PromptStyle(**style), gpt2_tokenizer, GPT2Config())
        start = sentence.index(target)
        example = Example(sentence, (start, start + len(target)), PARTS_OF_SPEECH.index(pos), votes)
        (tokenized,) = tokenize_examples(english, builder, [example])
        return tokenized

    return tokenize


@pytest.mark.parametrize(
    ("template", "expected_prompt"),
    [
        ("base", 'the "began" in the sentence "Then, we began again." can be substituted with "'),
        ("info", f'{PROMPT_PREFIX}, can be substituted with "'),
        ("aug", f'{PROMPT_PREFIX}, can be best substituted with "'),
    ],
)
def test_templates_match_the_paper(tokenize_example, gpt2_tokenizer, template, expected_prompt):
    example = tokenize_example(template=template, spaced=False)
    assert gpt2_tokenizer.decode(example.prompt) == expected_prompt
    assert [*example.prompt, *example.answers[0]] == gpt2_tokenizer.encode(f'{expected_prompt}start".<|endoftext|>')
    assert (example.list_pair is not None) == (template == "aug")


def test_list_answer_has_every_substitute_by_descending_votes(tokenize_example, gpt2_tokenizer):
    prompt, answer = map(gpt2_tokenizer.decode, tokenize_example(spaced=False).list_pair)
    assert prompt == f'{PROMPT_PREFIX}, can be substituted with "'
    assert answer == 'start", "commence", "open".<|endoftext|>'
    assert tokenize_example(votes={"start": 2}).list_pair is None


def test_retrieved_synonyms_come_from_every_sense_of_the_part_of_speech(tokenize_example, gpt2_tokenizer):
    def get_synonyms_clause(sentence, target, pos):
        example = tokenize_example(sentence, target, pos, template="ex", spaced=False)
        return gpt2_tokenizer.decode(example.prompt).split(" with ")[1]

    assert get_synonyms_clause("We began.", "began", "VERB").startswith('synonyms "commence", "get", "get-down", ')
    assert '"volume"' in get_synonyms_clause("A book.", "book", "NOUN")
    verb_clause = get_synonyms_clause("I book.", "book", "VERB")
    assert '"reserve"' in verb_clause
    assert '"volume"' not in verb_clause
    assert get_synonyms_clause("A zorblat.", "zorblat", "NOUN").startswith("none synonyms,")


def test_spaced_words_have_their_tokens_from_running_text(tokenize_example, gpt2_tokenizer):
    example = tokenize_example(spaced=True)
    assert gpt2_tokenizer.convert_ids_to_tokens(example.answers[1]) == ["Ġcommence", '".', "<|endoftext|>"]
    assert gpt2_tokenizer.decode(example.banned_tokens) == " begin"


def test_context_is_truncated_around_the_target(tokenize_example, gpt2_tokenizer):
    example = tokenize_example("a b c d began e f g h", context=2)
    assert 'position 2 in the sentence, "c d began e f",' in gpt2_tokenizer.decode(example.prompt)


def test_long_prompt_is_truncated_on_the_left_to_leave_positions_for_the_answer(tokenize_example, gpt2_tokenizer):
    prompt = tokenize_example("語" * 900 + " began").prompt
    assert len(prompt) < GPT2Config().n_positions - MAX_NEW_TOKENS
    assert gpt2_tokenizer.decode(prompt).endswith('substituted with "')


def test_special_token_in_the_sentence_is_tokenized_as_text(tokenize_example, gpt2_tokenizer):
    prompt = tokenize_example("began <|endoftext|>").prompt
    assert "<|endoftext|>" in gpt2_tokenizer.decode(prompt)
    assert gpt2_tokenizer.eos_token_id not in prompt


@pytest.mark.parametrize(
    ("strategy", "top_answer_fraction"), [("top", 1), ("softmax", 0.79), ("freq", 0.6), ("uniform", 0.33)]
)
def test_half_of_the_samples_are_lists_and_the_rest_follow_the_strategy(
    tokenize_example, strategy, top_answer_fraction
):
    example = tokenize_example()
    pair_counts = example.sample_pairs(strategy, 4000, random.Random(0))
    assert pair_counts.pop(example.list_pair) == pytest.approx(2000, abs=100)
    top_answer_count = pair_counts[example.prompt, example.answers[0]]
    assert top_answer_count / pair_counts.total() == pytest.approx(top_answer_fraction, abs=0.03)
