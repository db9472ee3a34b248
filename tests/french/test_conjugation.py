import pytest


@pytest.mark.parametrize(
    ("prefix", "form", "expected"),
    [
        ("Je", "termine", "finis"),
        ("Elle", "termine", "finit"),
        ("Tu", "terminais", "finissais"),
        ("Autrefois, nous", "terminions", "finissions"),
        ("Ils", "terminèrent", "finirent"),
        ("Vous", "terminerez", "finirez"),
        ("Je", "terminerais", "finirais"),
        ("Il faut que tu", "termines", "finisses"),
        ("Il reste pour que je", "termine", "finisse"),
        ("Il sait que je", "termine", "finis"),
        ("On voulait qu'il", "terminât", "finît"),
        ("Écoute :", "termine", "finis"),
        ("Il chante en", "terminant", "finissant"),
    ],
)
def test_substitute_matches_tense_mood_and_person(apply_candidate, prefix, form, expected):
    assert apply_candidate(f"{prefix} {form} le travail.", form, "finir") == f"{prefix} {expected} le travail."


@pytest.mark.parametrize(
    ("text", "target", "candidate", "expected"),
    [
        ("Je vais partir demain.", "partir", "s'en aller", "Je vais m'en aller demain."),
        ("Nous marchons en ville.", "marchons", "se promener", "Nous nous promenons en ville."),
        ("Tu ne marches pas assez.", "marches", "se promener", "Tu ne te promènes pas assez."),
        ("Je me souviens de son nom.", "souviens", "se rappeler", "Je me rappelle son nom."),
        ("Ils s'enfuient dans la nuit noire.", "enfuient", "partir", "Ils partent dans la nuit noire."),
        ("Elle se lave les mains.", "lave", "nettoyer", "Elle se nettoie les mains."),
        ("Elle a marché en ville.", "marché", "aller", "Elle est allée en ville."),
        ("Elles sont parties hier.", "parties", "fuir", "Elles ont fui hier."),
        ("Elles ont fui hier.", "fui", "s'enfuir", "Elles se sont enfuies hier."),
        ("Elle s'est enfuie hier.", "enfuie", "filer", "Elle a filé hier."),
        ("Elle a compris qu'il mentait.", "a compris", "se rendre compte", "Elle s'est rendu compte qu'il mentait."),
        ("Elle s'est rendu compte de tout.", "s'est rendu compte", "s'apercevoir", "Elle s'est aperçue de tout."),
        ("Ils créent un plan.", "créent", "mettre en place", "Ils mettent en place un plan."),
        ("Ils utilisent le train.", "utilisent", "recourir à", "Ils recourent au train."),
    ],
)
def test_edit_adjusts_reflexive_pronoun_and_auxiliary(apply_candidate, text, target, candidate, expected):
    assert apply_candidate(text, target, candidate, lang="fr") == expected


@pytest.mark.parametrize(
    ("text", "candidate", "expected"),
    [
        ("Elle [agit] avec prudence chaque jour.", "procéder", "Elle procède avec prudence chaque jour."),
        ("Elle [finit] son repas et monta se coucher.", "terminer", "Elle termina son repas et monta se coucher."),
        ("Lorsqu'il pleut, l'eau [abîme] le mur.", "détruire", "Lorsqu'il pleut, l'eau détruit le mur."),
        ("Que [décide]-t-il ?", "choisir", "Que choisit-il ?"),
    ],
)
def test_ambiguous_form_takes_tense_from_sentence(apply_marked, text, candidate, expected):
    assert apply_marked(text, candidate) == expected


def test_auxiliary_changes_before_inverted_subject(apply_marked):
    assert apply_marked("Hier, a-t-elle [marché] en ville ?", "aller") == "Hier, est-elle allée en ville ?"


def test_caution_when_subject_gender_is_unknown(get_caution):
    assert "gender" in get_caution("J'ai marché en ville.", "marché", "aller")


def test_passive_target_gets_no_pronominal_verb(suggester):
    suggestions = suggester.suggest("La réunion a été terminée par le chef.", "terminée", top=50)
    assert suggestions
    assert not [suggestion for suggestion in suggestions if suggestion.lemma.startswith(("se ", "s'"))]
