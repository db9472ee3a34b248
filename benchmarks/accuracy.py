"""Measure the accuracy figures that `motjuste eval` does not report."""

import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
from common import add_subcommand, create_parser, run_subcommand

from motjuste import Suggester
from motjuste.evaluation import coinco, swords
from motjuste.evaluation.report import Scores
from motjuste.evaluation.substitution import predict_substitutes
from motjuste.languages.analysis import WordAnalysis
from motjuste.languages.language import Language
from motjuste.models.weights import is_trained_model
from motjuste.substitution.best.method import BestMethod
from motjuste.substitution.pipeline import analyze_span
from motjuste.text.normalization import NormalizedSentence, normalize_word
from motjuste.types import ValidatedRequest

SCORE_BIN_COUNT = 5
COINCO_EPOCHS = 3


def measure_calibration(swords_directory: Path, split: str) -> None:
    """Compare the scores of `fast` with the fraction of Swords' annotators who accepted each judged suggestion."""
    items = swords.read(swords_directory, split)
    results = Suggester("en").suggest_many((item.text, item.span) for item in items)
    judged_pairs = [
        (suggestion.score, item.judged[suggestion.lemma])
        for item, suggestions in zip(items, results, strict=True)
        for suggestion in suggestions
        if suggestion.lemma in item.judged
    ]
    print(f"{len(judged_pairs):,} of {sum(map(len, results)):,} suggestions were judged.")
    scores, acceptance_rates = np.array(judged_pairs).T
    bin_indices = (SCORE_BIN_COUNT * scores).astype(int)
    for bin_index in np.unique(bin_indices):
        mask = bin_indices == bin_index
        print(
            f"{mask.sum():5} with a mean score of {scores[mask].mean():.2f}: "
            f"mean acceptance rate {acceptance_rates[mask].mean():.2f}"
        )


def is_correct_lemma(language: Language, target: WordAnalysis, gold_lemma: str) -> bool:
    """Accept either gender's citation form: dictionaries list `actrice` under `acteur`, and treebanks do not."""
    lexicon = language.lexicon
    lemmas = [lexicon.words[target.lemma] or target.word]
    if language.tags.names[target.tag].startswith("N.f"):
        lemmas.append(lexicon.get_form(target.lemma, language.tags.ids["N.fs"]))
    return normalize_word(gold_lemma).replace("œ", "oe") in (lemma.replace("œ", "oe") for lemma in lemmas)


def measure_tagging(lang: str, treebank: Path, print_errors: bool) -> None:
    """Score the analysis of the content words of a held-out Universal Dependencies treebank. Needs `train`."""
    from motjuste.training.substitution.treebank import read_treebank

    pipeline = Suggester(lang).get_pipeline(lang)
    language = pipeline.language
    tags = language.tags
    word_count = 0
    correct_counts: Counter[str] = Counter()
    for tagged in read_treebank(treebank, language):
        sentence = NormalizedSentence(tagged.sentence, (0, len(tagged.sentence)))
        (encoded,) = pipeline.encode([sentence.text])
        for gold in tagged.words:
            gold_tag = gold.tags[0]
            if gold_tag >= tags.content_tag_count:
                continue
            word = normalize_word(sentence.text[slice(*gold.span)])
            target, _ = analyze_span(language, pipeline.method.tagger, encoded, gold.span, None)
            lemma = language.lexicon.words[target.lemma] or word
            # Ranking the lemma as the only candidate inflects it for the word's position.
            (suggestions,) = pipeline.suggest(sentence, encoded, [ValidatedRequest(gold.span, top=1, among=[lemma])])
            form = suggestions[0].word if suggestions else lemma
            checks = {
                "part of speech": bool(target.pos == tags.pos[gold_tag]),
                "lemma": is_correct_lemma(language, target, gold.lemma),
                "reinflected form": normalize_word(form) == word,
            }
            checks["lemma and part of speech"] = checks["lemma"] and checks["part of speech"]
            word_count += 1
            correct_counts.update(checks)
            if print_errors and not all(checks.values()):
                print(f"{word}: {gold.lemma} {tags.names[gold_tag]}; predicted {lemma} {tags.names[target.tag]} {form}")
    figures = (f"{name} {count / word_count:.2%}" for name, count in correct_counts.items())
    print(f"{word_count:,} content words: {'; '.join(figures)}")


def train_on_coinco_test(coinco_directory: Path, model_directory: Path) -> None:
    from motjuste.training.config import TrainingConfig
    from motjuste.training.substitution.recipes import train_best

    records = [
        {"text": item.text, "span": item.span, "pos": item.pos, "substitutes": item.votes}
        for item in coinco.read(coinco_directory, "test")
        if item.votes
    ]
    labels_path = model_directory.with_name("coinco-test.jsonl")
    labels_path.parent.mkdir(parents=True, exist_ok=True)
    labels_path.write_text("\n".join(map(json.dumps, records)))
    length = {"epochs": COINCO_EPOCHS}
    train_best(TrainingConfig(data=[labels_path], output_directory=model_directory, length=length, from_scratch=True))


def score_coinco_dev(coinco_directory: Path, work_directory: Path, item_count: int | None) -> None:
    """Score `best` on CoInCo's dev split, which papers report on and the shipped weights are trained on.

    This trains a separate model on the test split, and needs the `train` extra. That split contains Swords' test set,
    so do not use the model for anything else.
    """
    model_directory = work_directory / "model"
    if not is_trained_model(model_directory):
        train_on_coinco_test(coinco_directory, model_directory)
    suggester = Suggester("en", "best", model_directory)
    method = suggester.get_pipeline("en").method
    assert isinstance(method, BestMethod)
    # The shipped `fast` is trained on these items, so it is left out of the ensemble.
    method._small_model_weight = 0
    items = coinco.read(coinco_directory, "dev")
    items = random.Random(0).sample(items, item_count or len(items))
    predictions = predict_substitutes(suggester, items, {}, top=coinco.DATASET.top, use_gold_pos=True)
    scores = Scores(item_count=len(items), metrics=coinco.DATASET.compute_metrics(items, predictions), settings={})
    print(json.dumps(scores.to_json()))


def main() -> None:
    parser = create_parser(__doc__)
    subparsers = parser.add_subparsers(required=True)
    calibration = add_subcommand(subparsers, "calibration", measure_calibration)
    calibration.add_argument("swords_directory", type=Path)
    calibration.add_argument("--split", choices=("dev", "test"), default="test")
    tagging = add_subcommand(subparsers, "tagging", measure_tagging)
    tagging.add_argument("lang")
    tagging.add_argument("treebank", type=Path, help="a CoNLL-U file")
    tagging.add_argument("--errors", dest="print_errors", action="store_true", help="print each wrong analysis")
    coinco_dev = add_subcommand(subparsers, "coinco-dev", score_coinco_dev)
    coinco_dev.add_argument("coinco_directory", type=Path)
    coinco_dev.add_argument("work_directory", type=Path, help="keeps the trained model between runs")
    coinco_dev.add_argument("--items", dest="item_count", type=int, metavar="N", help="score only a seeded sample")
    run_subcommand(parser)


if __name__ == "__main__":
    main()
