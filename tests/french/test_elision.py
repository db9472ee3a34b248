import unicodedata

import pytest


@pytest.mark.parametrize(
    ("text", "target", "candidate", "expected"),
    [
        ("Il corrige l'erreur.", "erreur", "faute", "Il corrige la faute."),
        ("Il corrige la faute.", "faute", "erreur", "Il corrige l'erreur."),
        ("Il déteste l'arrogance.", "arrogance", "hauteur", "Il déteste la hauteur."),
        ("Il admire le guerrier.", "guerrier", "héros", "Il admire le héros."),
        ("Il a perdu la coutume.", "coutume", "habitude", "Il a perdu l'habitude."),
        ("Je parle du logement.", "logement", "appartement", "Je parle de l'appartement."),
        ("Je pense à l'ouvrage.", "ouvrage", "livre", "Je pense au livre."),
        ("Je pense à la maison.", "maison", "logement", "Je pense au logement."),
        ("Je connais cet endroit.", "endroit", "lieu", "Je connais ce lieu."),
        ("Je connais sa pensée.", "pensée", "idée", "Je connais son idée."),
        ("Je connais son idée.", "idée", "pensée", "Je connais sa pensée."),
        ("C'est un joli arbre.", "joli", "beau", "C'est un bel arbre."),
        ("C'est l'ancienne école.", "ancienne", "vieux", "C'est la vieille école."),
        ("J'aime le chocolat.", "aime", "savourer", "Je savoure le chocolat."),
        ("Il vient de le faire.", "faire", "accomplir", "Il vient de l'accomplir."),
        ("Il vient de l'accomplir.", "accomplir", "faire", "Il vient de le faire."),
        ("Que dit-il de cela ?", "dit", "penser", "Que pense-t-il de cela ?"),
        ("Que pense-t-elle de cela ?", "pense", "dire", "Que dit-elle de cela ?"),
    ],
)
def test_edit_adjusts_elision_and_contraction(apply_candidate, text, target, candidate, expected):
    assert apply_candidate(text, target, candidate, lang="fr") == expected


@pytest.mark.parametrize(
    ("text", "target", "candidate", "expected"),
    [
        ("C’est la faute du chef.", "faute", "erreur", "C’est l’erreur du chef."),
        ("Ma soeur lit un livre.", "livre", "œuvre", "Ma soeur lit une oeuvre."),
        ("Ma sœur lit un livre.", "livre", "œuvre", "Ma sœur lit une œuvre."),
        ("Clairement, il pleut.", "Clairement", "évidemment", "Évidemment, il pleut."),
        ("L'ERREUR EST DANS LE TEXTE", "ERREUR", "faute", "LA FAUTE EST DANS LE TEXTE"),
        ("Quelle\u202ftâche\u202f!\r\nOui.", "tâche", "travail", "Quel\u202ftravail\u202f!\r\nOui."),
        ("Il voit une **tâche** délicate 🙂", "tâche", "travail", "Il voit un **travail** délicat 🙂"),
        ("Il voit l'\\emph{erreur} ici.", "erreur", "faute", "Il voit la \\emph{faute} ici."),
        ("Il a une id\\'ee neuve.", "id\\'ee", "plan", "Il a un plan neuf."),
    ],
)
def test_edit_preserves_source_typography(apply_candidate, text, target, candidate, expected):
    assert apply_candidate(text, target, candidate, lang="fr") == expected


def test_decomposed_accents_outside_edit_are_preserved(apply_candidate):
    prefix, suffix = (unicodedata.normalize("NFD", part) for part in ("Voilà l'été et ", " à côté."))
    assert apply_candidate(f"{prefix}sa tâche{suffix}", "tâche", "travail") == f"{prefix}son travail{suffix}"


def test_unaccented_initial_capital_is_analyzed(suggest_words):
    assert "Naturellement" in suggest_words("Evidemment, il pleut encore.", "Evidemment")


def test_suggest_all_splits_words_at_apostrophes_and_enclitics(suggester):
    targets = suggester.suggest_all("L’enfant mange-t-il jusqu'à l'aube ?")
    assert [target.word for target in targets] == ["enfant", "mange", "aube"]
