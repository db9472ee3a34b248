"""Usage: parsing.py LANG TREEBANK [MODEL]. Print the dependency parser's UAS and LAS on a CoNLL-U file.

The parser is given the treebank's own words. Punctuation counts, relation subtypes do not, and a contraction such as
French `du` is one word.
"""

import sys
from pathlib import Path

from motjuste import languages
from motjuste.substitution.encoding import TAGGER_OUTPUT
from motjuste.substitution.fast.weights import load_tagger
from motjuste.substitution.parser import DependencyParser, ParserWeights
from motjuste.training.substitution.treebank import read_treebank


def main(lang, treebank_path, model_directory=None):
    language = languages.load_language(lang)
    encoder = load_tagger(language).encoder
    parser = DependencyParser(language, model_directory and ParserWeights.read(Path(model_directory), lang))
    word_count = attached_count = labeled_count = upos_count = 0
    for sentence in read_treebank(Path(treebank_path), language):
        spans = [token.span for token in sentence.tokens]
        (states,) = encoder.encode([sentence.sentence])
        parse = parser.parse(sentence.sentence, spans, states.pool_spans(spans, TAGGER_OUTPUT))
        for word, gold in zip(parse.words, sentence.tokens, strict=True):
            word_count += 1
            upos_count += word.upos == gold.upos
            if (word.head or word).index == gold.head:
                attached_count += 1
                labeled_count += word.has_relation(gold.relation.partition(":")[0])
    scores = {"UAS": attached_count, "LAS": labeled_count, "UPOS": upos_count}
    print(f"{word_count:,} words:", ", ".join(f"{name} {count / word_count:.1%}" for name, count in scores.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
