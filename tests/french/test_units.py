import pytest


@pytest.mark.parametrize(
    ("text", "candidate", "expected"),
    [
        ("Il faut prendre en [compte] le coût.", "tenir compte", "Il faut tenir compte du coût."),
        ("Le modèle ne [tient] pas compte du bruit.", "considérer", "Le modèle ne considère pas le bruit."),
        ("Le colloque aura [lieu] en juin.", "se dérouler", "Le colloque se déroulera en juin."),
        ("Le train est annulé en [raison] des grèves.", "à cause de", "Le train est annulé à cause des grèves."),
        ("Il a réussi [malgré] le bruit.", "en dépit de", "Il a réussi en dépit du bruit."),
        ("Il a réussi [malgré] des erreurs.", "en dépit de", "Il a réussi en dépit d'erreurs."),
        ("Il est resté [parce] qu'il pleuvait.", "car", "Il est resté car il pleuvait."),
        ("Il court [afin] d'arriver à l'heure.", "pour", "Il court pour arriver à l'heure."),
    ],
)
def test_one_word_stands_for_its_unit(apply_marked, text, candidate, expected):
    assert apply_marked(text, candidate) == expected


@pytest.mark.parametrize(
    ("text", "candidate", "expected"),
    [
        ("Elle corrige [une erreur].", "oubli", "Elle corrige un oubli."),
        ("Le résultat [dépend de] la taille.", "découler", "Le résultat découle de la taille."),
        ("Ces lettres, je [les ai écrites] hier.", "rédiger", "Ces lettres, je les ai rédigées hier."),
        ("Elle corrige l'[err]eur.", "faute", "Elle corrige la faute."),
    ],
)
def test_loose_selection_keeps_function_words(apply_marked, text, candidate, expected):
    assert apply_marked(text, candidate) == expected


@pytest.mark.parametrize(
    ("text", "candidate", "expected"),
    [
        ("[Ferme] la porte !", "verrouiller", "Verrouille la porte !"),
        ("[Dépêche]-toi, il est tard.", "se hâter", "Hâte-toi, il est tard."),
        ("[Marche] un peu !", "se promener", "Promène-toi un peu !"),
    ],
)
def test_imperative_is_not_read_as_noun(apply_marked, text, candidate, expected):
    assert apply_marked(text, candidate) == expected


def test_connective_gets_connectives_of_same_syntax(suggest_marked):
    _, suggestions = suggest_marked("[Bien] que le modèle soit simple, il fonctionne.")
    assert [suggestion.word for suggestion in suggestions] == ["Quoique", "Encore que"]


def test_coordinator_cannot_start_fronted_clause(suggest_marked):
    _, suggestions = suggest_marked("[Puisque] tu es debout, ferme la porte.")
    lemmas = [suggestion.lemma for suggestion in suggestions]
    assert "comme" in lemmas
    assert "car" not in lemmas


@pytest.mark.parametrize("text", ["C'est le [plus] simple.", "Il y [a] un problème.", "Elle [va] partir demain."])
def test_bound_word_has_no_substitute(suggest_marked, text):
    assert suggest_marked(text)[1] == []


def test_suggest_all_lists_each_unit_once(suggester):
    targets = suggester.suggest_all("Nous mettons en place un plan à cause du retard.", lang="fr")
    assert [target.word for target in targets] == ["mettons en place", "plan", "à cause du", "retard"]
