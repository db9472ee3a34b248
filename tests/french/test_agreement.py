import pytest


@pytest.mark.parametrize(
    ("text", "target", "candidate", "expected"),
    [
        ("C'est une tâche délicate.", "tâche", "travail", "C'est un travail délicat."),
        ("Il aime cette vieille maison blanche.", "maison", "immeuble", "Il aime ce vieil immeuble blanc."),
        ("Elle a un bel appartement.", "appartement", "maison", "Elle a une belle maison."),
        ("Toute la demeure sentait la cire.", "demeure", "logis", "Tout le logis sentait la cire."),
        ("Il vend tous les livres anciens.", "livres", "œuvre", "Il vend toutes les œuvres anciennes."),
        ("Voici une idée très claire et précise.", "idée", "plan", "Voici un plan très clair et précis."),
        ("Il parle du travail accompli.", "travail", "tâche", "Il parle de la tâche accomplie."),
        ("La directrice est dans son bureau.", "directrice", "patron", "La patronne est dans son bureau."),
        ("Ces femmes sont très heureuses.", "heureuses", "content", "Ces femmes sont très contentes."),
        ("Il cherche une solution facile.", "facile", "aisé", "Il cherche une solution aisée."),
        ("Ce sont des tâches difficiles.", "difficiles", "ardu", "Ce sont des tâches ardues."),
        ("Elle est triste depuis hier.", "triste", "malheureux", "Elle est malheureuse depuis hier."),
        ("Ce sont des problèmes importants.", "importants", "capital", "Ce sont des problèmes capitaux."),
        ("Les maisons ont été construites ici.", "construites", "bâtir", "Les maisons ont été bâties ici."),
    ],
)
def test_edit_preserves_gender_and_number_agreement(apply_candidate, text, target, candidate, expected):
    assert apply_candidate(text, target, candidate) == expected


@pytest.mark.parametrize(
    ("text", "candidate", "expected"),
    [
        ("Cette [erreur] est passée sans bruit.", "oubli", "Cet oubli est passé sans bruit."),
        ("Voici l'[erreur] que j'ai commise.", "oubli", "Voici l'oubli que j'ai commis."),
        ("Il regrette son [erreur], car elle coûte cher.", "oubli", "Il regrette son oubli, car il coûte cher."),
        ("La [décision] que j'ai prise est bonne.", "choix", "Le choix que j'ai pris est bon."),
        ("C'est l'une des [raisons] les plus importantes.", "motif", "C'est l'un des motifs les plus importants."),
        ("Notre [but] est celui de l'équipe.", "ambition", "Notre ambition est celle de l'équipe."),
        ("C'est le [moyen] auquel j'ai pensé.", "solution", "C'est la solution à laquelle j'ai pensé."),
        ("Le [problème], je l'ai résolu hier.", "difficulté", "La difficulté, je l'ai résolue hier."),
        ("La [réunion] doit être reportée.", "congrès", "Le congrès doit être reporté."),
        ("La [méthode] est-elle prête ?", "procédé", "Le procédé est-il prêt ?"),
        ("Le [plan] et la carte sont prêts.", "notice", "La notice et la carte sont prêtes."),
        ("Le [plan] et le texte sont prêts.", "notice", "La notice et le texte sont prêts."),
    ],
)
def test_distant_word_agrees_with_new_gender(apply_marked, text, candidate, expected):
    assert apply_marked(text, candidate) == expected


@pytest.mark.parametrize(
    ("text", "candidate", "expected"),
    [
        ("Elle était fatiguée et semblait [triste].", "malheureux", "Elle était fatiguée et semblait malheureuse."),
        ("La liste des noms est [utile].", "précieux", "La liste des noms est précieuse."),
        ("Elles [doivent] partir.", "être obligé de", "Elles sont obligées de partir."),
    ],
)
def test_word_agrees_with_its_subject(apply_marked, text, candidate, expected):
    assert apply_marked(text, candidate) == expected


def test_caution_when_adjective_needs_gender_of_speaker(get_caution):
    assert "gender" in get_caution("Je suis triste ce soir.", "triste", "malheureux")
    assert get_caution("Je suis fatiguée et triste ce soir.", "triste", "malheureux") is None


def test_no_caution_when_edit_covers_all_agreeing_words(get_caution):
    assert get_caution("Il a corrigé une erreur grossière dans la longue lettre.", "erreur", "oubli") is None


def test_cli_prints_caution(run_cli):
    result = run_cli("suggest", "Il a refusé de signer le contrat.", "refusé", "--among", "rejeter")
    assert "« rejeter »" in result.stdout
