import pytest


@pytest.mark.parametrize(
    ("text", "candidate", "expected"),
    [
        ("Elle [appelle] sa mère.", "téléphoner", "Elle téléphone à sa mère."),
        ("Il [utilise] le train.", "recourir", "Il recourt au train."),
        ("Il [recourt] aux urnes.", "utiliser", "Il utilise les urnes."),
        ("Nous [utilisons] des outils simples.", "se servir", "Nous nous servons d'outils simples."),
        ("Ils [disposent] de moyens importants.", "posséder", "Ils possèdent des moyens importants."),
        ("Ils ne [disposent] pas de moyens.", "posséder", "Ils ne possèdent pas de moyens."),
        ("Il n'[utilise] pas de gants.", "recourir", "Il ne recourt pas à des gants."),
        ("Il [utilise] le train et le bus.", "recourir", "Il recourt au train et au bus."),
        ("Je ne me [rappelle] pas son nom.", "se souvenir", "Je ne me souviens pas de son nom."),
        ("Je me [souviens] de notre rencontre.", "se rappeler", "Je me rappelle notre rencontre."),
    ],
)
def test_verb_governs_its_own_preposition(apply_marked, text, candidate, expected):
    assert apply_marked(text, candidate) == expected


@pytest.mark.parametrize(
    ("text", "candidate", "expected"),
    [
        ("Elle a une [passion] pour les trains.", "goût", "Elle a un goût pour les trains."),
        ("Il a la [capacité] de convaincre.", "aptitude", "Il a l'aptitude à convaincre."),
        ("Elle est [capable] de tout faire.", "apte", "Elle est apte à tout faire."),
        ("Ce résultat est [proche] du nôtre.", "semblable", "Ce résultat est semblable au nôtre."),
    ],
)
def test_noun_and_adjective_govern_their_own_preposition(apply_marked, text, candidate, expected):
    assert apply_marked(text, candidate) == expected


@pytest.mark.parametrize(
    ("text", "candidate", "expected"),
    [
        ("Je lui [téléphone] souvent.", "appeler", "Je l'appelle souvent."),
        ("Nous les [appelons] chaque soir.", "téléphoner", "Nous leur téléphonons chaque soir."),
        ("Ta mère s'ennuie, [appelle]-la ce soir.", "téléphoner", "Ta mère s'ennuie, téléphone-lui ce soir."),
        (
            "Cette méthode est simple et nous l'[utilisons] souvent.",
            "recourir",
            "Cette méthode est simple et nous y recourons souvent.",
        ),
        ("Marie était absente, alors je lui ai [écrit].", "répondre", "Marie était absente, alors je lui ai répondu."),
    ],
)
def test_clitic_takes_the_case_of_the_new_frame(apply_marked, text, candidate, expected):
    assert apply_marked(text, candidate) == expected


@pytest.mark.parametrize(
    ("text", "candidate", "expected"),
    [
        ("Voici les sources dont nous [disposons].", "posséder", "Voici les sources que nous possédons."),
        ("Voici l'outil que nous [utilisons].", "recourir", "Voici l'outil auquel nous recourons."),
        ("Voici la méthode que nous avons [utilisée].", "recourir", "Voici la méthode à laquelle nous avons recouru."),
        (
            "Voici la solution à laquelle nous avons [pensé].",
            "envisager",
            "Voici la solution que nous avons envisagée.",
        ),
    ],
)
def test_relative_pronoun_takes_the_case_of_the_new_frame(apply_marked, text, candidate, expected):
    assert apply_marked(text, candidate) == expected


@pytest.mark.parametrize(
    ("text", "candidate", "expected"),
    [
        ("Il [essaie] de dormir.", "chercher", "Il cherche à dormir."),
        ("Il [veut] partir demain.", "envisager", "Il envisage de partir demain."),
        ("Il a [commencé] à travailler.", "entreprendre", "Il a entrepris de travailler."),
        ("Cela [permet] aux élèves de sortir.", "autoriser", "Cela autorise les élèves à sortir."),
    ],
)
def test_infinitive_takes_the_new_marker(apply_marked, text, candidate, expected):
    assert apply_marked(text, candidate) == expected


@pytest.mark.parametrize(
    ("text", "candidate", "expected"),
    [
        ("Je [souhaite] que vous veniez demain.", "espérer", "J'espère que vous viendrez demain."),
        ("J'[espère] que vous viendrez demain.", "souhaiter", "Je souhaite que vous veniez demain."),
        ("Il est [probable] qu'elle viendra.", "possible", "Il est possible qu'elle vienne."),
    ],
)
def test_clause_takes_the_new_mood(apply_marked, text, candidate, expected):
    assert apply_marked(text, candidate) == expected


@pytest.mark.parametrize(
    ("text", "fitting", "misfitting", "reason"),
    [
        ("Il a [refusé] de signer.", "éviter", "rejeter", "infinitive"),
        ("La lettre a été [écrite] hier.", "rédiger", "correspondre", "passive"),
        ("Il [faut] partir.", "convenir", "devoir", "impersonal"),
        ("C'est [très] utile.", "fort", "beaucoup", "adjective"),
    ],
)
def test_candidate_that_cannot_fit_ranks_last_with_reason(suggest_marked, text, fitting, misfitting, reason):
    _, (first, last) = suggest_marked(text, among=[misfitting, fitting])
    assert (first.lemma, first.caution) == (fitting, None)
    assert reason in last.caution
    assert last.score <= 0.01
    _, suggestions = suggest_marked(text, top=50)
    assert suggestions
    assert misfitting not in [suggestion.lemma for suggestion in suggestions]


def test_caution_when_clitic_gender_is_open(suggest_marked):
    text, (suggestion,) = suggest_marked("Je lui ai [téléphoné] hier.", among=["appeler"])
    assert suggestion.edit.apply(text) == "Je l'ai appelé hier."
    assert "gender" in suggestion.caution
