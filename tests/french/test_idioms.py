"""Fixed constructions, collocations, and complements that the parser misreads."""

import pytest


@pytest.mark.parametrize(
    ("text", "candidate", "expected"),
    [
        ("Ils ont [réunit] mille personnes.", "rassembler", "Ils ont rassemblé mille personnes."),
        ("Il veut [savoir] comment changer le nom.", "apprendre", "Il veut apprendre comment changer le nom."),
        ("Ils ne [pourront] qu'accepter.", "parvenir", "Ils ne parviendront qu'à accepter."),
        ("Le texte [porte] sur les communes.", "viser", "Le texte vise les communes."),
        ("Cela nous fait gagner du [temps].", "heure", "Cela nous fait gagner une heure."),
        ("Il cherche une [autre] solution.", "différent", "Il cherche une solution différente."),
    ],
)
def test_edit_is_grammatical(apply_marked, text, candidate, expected):
    assert apply_marked(text, candidate) == expected


@pytest.mark.parametrize(
    ("text", "target", "candidate"),
    [
        ("Il veut savoir comment changer le nom.", "savoir", "essayer"),
        ("Remplacez le nombre par une lettre.", "Remplacez", "se substituer"),
        ("Je suis saisi de deux amendements.", "saisi", "attraper"),
        ("C'est la première boxeuse à remporter ce titre.", "première", "grand"),
        ("Leur légitimité n'est pas moindre que la nôtre.", "moindre", "minime"),
        ("Il y a beaucoup moins de monde.", "moins", "peu"),
        ("Il faut des moyens.", "faut", "être important"),
    ],
)
def test_misfit_has_caution(get_caution, text, target, candidate):
    assert candidate in get_caution(text, target, candidate)


@pytest.mark.parametrize(
    ("text", "listed", "unlisted"),
    [
        ("Cette espèce est en [danger].", "péril", "menace"),
        ("Les données sont à votre [disposition].", "service", "aptitude"),
        ("Il est arrivé ce [matin].", "soir", "aube"),
        ("Je voudrais [poser] une question.", "adresser", "demander"),
        ("Il prend un [risque].", "initiative", "menace"),
    ],
)
def test_unlisted_collocation_is_weighted_down(suggest_marked, monkeypatch, text, listed, unlisted):
    def get_scores():
        return {item.lemma: item.score for item in suggest_marked(text, among=[listed, unlisted])[1]}

    scores = get_scores()
    monkeypatch.setattr("motjuste.languages.fr.collocations.Collocation.get_cost", lambda self, lemma: 0)
    unweighted_scores = get_scores()
    assert scores[listed] == unweighted_scores[listed]
    assert scores[unlisted] < unweighted_scores[unlisted] / 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Il l'a répété plusieurs [fois].", "Il l'a répété à plusieurs reprises."),
        ("Je respecte ce [point] de vue.", "Je respecte cette perspective."),
        ("[Veuillez] ouvrir le fichier.", "Merci d'ouvrir le fichier."),
        ("Il soutient l'amendement [numéro] dix.", "Il soutient l'amendement portant le numéro dix."),
        ("Il a vu Paul et la fille de ce [dernier].", "Il a vu Paul et la fille du dernier cité."),
        ("Ils s'en [prennent] aux élus.", "Ils s'attaquent aux élus."),
    ],
)
def test_idiom_is_replaced_whole(suggest_marked, text, expected):
    text, suggestions = suggest_marked(text)
    assert expected in [suggestion.edit.apply(text) for suggestion in suggestions]


@pytest.mark.parametrize(
    "text",
    [
        "Merci, [madame] la ministre.",
        "Il est parti en ce [début] juin.",
        "La situation est la [même] partout.",
        "Il dit [mettre] « à exécution » ce plan.",
    ],
)
def test_word_of_fixed_construction_has_no_substitute(suggest_marked, text):
    assert suggest_marked(text)[1] == []


def test_plural_candidate_has_plural_ending(suggest_marked):
    _, suggestions = suggest_marked("Il défend la dignité des [personnes].", top=20)
    words = [suggestion.word for suggestion in suggestions]
    assert "individus" in words
    assert "humain" not in words


def test_preposition_is_not_repeated_before_subject_of_next_clause(apply_marked):
    text = "Cette méthode [recourt] à des calculs et la distribution des âges qui en résulte n'est pas uniforme."
    expected = "Cette méthode se sert de calculs et la distribution des âges qui en résulte n'est pas uniforme."
    assert apply_marked(text, "se servir") == expected
