"""A model-labelled development set. It guided development, so it detects regressions but is not a held-out test set.

In `cases.jsonl`, the top ten suggestions must include one of `any_of` and none of `none_of`. `edits` maps a suggestion
to a substring of the edited text. In `grammar_cases.jsonl`, none of the top five edits may give a `forbidden` string,
and one of the top ten must give an `expected` one.
"""

import json
import unicodedata
from pathlib import Path

import pytest


def read_cases(file_name):
    return [json.loads(line) for line in Path(__file__).with_name(file_name).read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize("case", read_cases("cases.jsonl"), ids=lambda case: f"{case['id']}-{case['kind']}")
def test_top_suggestions_match_development_case(suggester, apply_candidate, case):
    suggestions = suggester.suggest(case["text"], case["target"], occurrence=case["occurrence"])
    edited_texts = {
        unicodedata.normalize("NFC", suggestion.word).replace("’", "'"): suggestion.edit.apply(case["text"])
        for suggestion in suggestions
    }
    assert edited_texts.keys() & set(case["any_of"])
    assert not edited_texts.keys() & set(case["none_of"])
    for word, expected in case.get("edits", {}).items():
        # A word outside the top ten is passed as a candidate, so that every expected edit is checked.
        edited_text = edited_texts.get(word) or apply_candidate(case["text"], case["target"], word)
        assert expected in edited_text


@pytest.mark.parametrize("case", read_cases("grammar_cases.jsonl"), ids=lambda case: f"{case['lang']}-{case['kind']}")
def test_top_edits_match_grammar_case(suggester, request, case):
    text = case["text"]
    if "target" in case:
        suggestion_lists = [suggester.suggest(text, case["target"], lang=case["lang"])]
    else:
        targets = suggester.suggest_all(text, lang=case["lang"])
        assert targets
        assert not {target.word for target in targets} & set(case.get("not_targets", []))
        suggestion_lists = [target.suggestions for target in targets]

    def find_matches(strings, top):
        edited_texts = (item.edit.apply(text) for suggestions in suggestion_lists for item in suggestions[:top])
        joined_text = "\n".join(edited_texts).replace("’", "'")
        return [string for string in strings if string.replace("’", "'") in joined_text]

    assert find_matches(case["forbidden"], top=5) == []
    if case.get("target") == "refusé":
        request.applymarker(
            pytest.mark.xfail(reason="The model ranks `se refuser à` far below the top ten.", strict=True)
        )
    if "expected" in case:
        assert find_matches(case["expected"], top=10)
