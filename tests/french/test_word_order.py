import pytest


@pytest.mark.parametrize(
    ("text", "candidate", "expected"),
    [
        ("Il a un [gros] problème.", "grave", "Il a un grave problème."),
        ("Il a un [gros] problème.", "majeur", "Il a un problème majeur."),
        ("Il y a eu de [vifs] débats.", "animé", "Il y a eu des débats animés."),
        ("Elle a un appartement [magnifique].", "beau", "Elle a un bel appartement."),
        ("Ils ont des maisons [magnifiques].", "beau", "Ils ont de belles maisons."),
    ],
)
def test_adjective_moves_to_its_own_position(apply_marked, text, candidate, expected):
    assert apply_marked(text, candidate) == expected


@pytest.mark.parametrize(
    ("text", "candidate", "expected"),
    [
        ("Il a [soigneusement] rangé ses outils.", "avec soin", "Il a rangé avec soin ses outils."),
    ],
)
def test_adverb_phrase_follows_the_participle(apply_marked, text, candidate, expected):
    assert apply_marked(text, candidate) == expected


@pytest.mark.parametrize(
    ("text", "candidate", "expected"),
    [
        ("Ils ne [créent] pas ce service.", "mettre en place", "Ils ne mettent pas en place ce service."),
        ("[Créez]-le demain.", "mettre en place", "Mettez-le en place demain."),
        ("Nous [fuyons] demain.", "prendre la fuite", "Nous prenons la fuite demain."),
    ],
)
def test_fixed_words_follow_negation_and_enclitics(apply_marked, text, candidate, expected):
    assert apply_marked(text, candidate) == expected
