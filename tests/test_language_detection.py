import subprocess
import sys

import pytest

import motjuste
from motjuste.languages.detection import detect_language


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Le chat dort.", "fr"),
        ("maison", "fr"),
        ("qu'il ? ?", "fr"),
        ("table", "en"),
        ("xqzt", "en"),
        ("The soufflé was the chef's pièce de résistance.", "en"),
        ("Phosphorylated kinases modulate apoptotic cascades.", "en"),
        ("The word Москва is a name.", "en"),
        ("El perro corre por la calle de la ciudad.", None),
        ("Der Hund ist sehr alt und schläft.", None),
        ("Il cane è molto vecchio e non corre più.", None),
        ("Собака спит на диване.", None),
        ("犬が寝ています。", None),
    ],
)
def test_language_is_detected_from_words(text, expected):
    assert detect_language(text) == expected


@pytest.mark.parametrize(
    ("expected", "texts"),
    [
        pytest.param(None, ["Die Hand war warm", "Das Kind ist still", "Guter Film"], id="german"),
        pytest.param(None, ["La red es grande", "Son once personas", "Un gran error"], id="spanish"),
        pytest.param(None, ["La fine del film", "Una grande idea", "Non male"], id="italian"),
        pytest.param(None, ["De hand was warm", "Die man is slim", "Goede film"], id="dutch"),
        pytest.param(None, ["O time venceu", "Um grande favor", "Bom filme"], id="portuguese"),
        ("en", ["Good film", "Great hotel", "War is over", "Warm hand", "Los Angeles wins", "Mediocre tapas"]),
        ("fr", ["Bon film", "Un grand livre", "La grande porte", "Il a mal", "Service rapide"]),
    ],
)
def test_strict_detection_classifies_short_texts(expected, texts):
    assert {text: detect_language(text, strict=True) for text in texts} == dict.fromkeys(texts, expected)


def test_strict_detection_rejects_an_ambiguous_sentence_in_unsupported_context():
    assert detect_language("Hand warm.", "Das Haus ist sehr alt und schön. Hand warm.", strict=True) is None
    assert detect_language("Hand warm.", "The house is very old. Hand warm.", strict=True) == "en"


def test_language_is_detected_per_sentence(suggester):
    text = "The pain was terrible. Le pain était délicieux. Der Hund ist sehr alt und schläft."
    targets = suggester.suggest_all(text)
    english_words, french_words = (
        {suggestion.word for suggestion in target.suggestions} for target in targets if target.word == "pain"
    )
    assert "agony" in english_words
    assert french_words & {"baguette", "miche"}
    assert targets[-1].word == "délicieux"


def test_ambiguous_heading_takes_language_of_context(suggest_words):
    text = "# Introduction\n\nNous présentons ici les résultats de notre étude."
    assert "Présentation" in suggest_words(text, "Introduction")


def test_unsupported_language_error_names_lang_parameter(suggester):
    text = "El perro corre por la calle de la ciudad."
    expected_message = "none of the supported languages.*`lang`"
    with pytest.raises(motjuste.InputError, match=expected_message):
        suggester.suggest(text, "perro")
    with pytest.raises(motjuste.InputError, match=expected_message):
        suggester.suggest_all(text)


@pytest.mark.usefixtures("suggester")
def test_english_text_opens_no_french_file_except_word_list():
    program = """
import sys
sys.addaudithook(lambda event, arguments: event == "open" and print(arguments[0]))
import motjuste
motjuste.suggest_all("The café served a déjà vu of a meal.")
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    french_paths = [path for path in output.replace("\\", "/").split() if "/fr/" in path or "xlm" in path]
    assert [path.rpartition("/")[2] for path in french_paths] == ["common-words.txt"]
