import pytest

import motjuste
from motjuste.index.build import build_index


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("il n'y a ? de", "il n'y a pas de"),
        ("de temps en ?", "de temps en temps"),
        ("les droits de l'?", "les droits de l'homme"),
        ("il faut ? il parte", "il faut qu'il parte"),
        ("je pense [ à de ] toi", "je pense à toi"),
        ("une #grande maison", "une vaste maison"),
    ],
)
def test_french_query_returns_expected_phrase(query, expected):
    assert expected in [phrase.text for phrase in motjuste.search(query)]


def test_index_tokenizes_elided_words_separately(tmp_path):
    (tmp_path / "texte.txt").write_text("L’eau coule. Il boit l'eau qu'il a puisée. Aujourd'hui, l'air est doux.")
    build_index([tmp_path / "texte.txt"], tmp_path / "index")
    searcher = motjuste.Searcher(tmp_path / "index", method="counts")
    assert [(phrase.text, phrase.count) for phrase in searcher.search("l'?")] == [("l'eau", 2), ("l'air", 1)]
    assert [phrase.fillers for phrase in searcher.search("qu’il ? ?")] == [["a", "puisée"]]
    assert [phrase.text for phrase in searcher.search("l'a*")] == ["l'air"]
    assert [phrase.text for phrase in searcher.search("? ,")] == ["aujourd'hui,"]
