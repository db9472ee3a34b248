"""Context-free word classes: lists for the closed classes, then the lexicon's most frequent part of speech."""

from collections import Counter
from functools import cache

from motjuste import languages
from motjuste.types import PARTS_OF_SPEECH

_CLOSED_CLASS_WORDS = {
    "DET_PRON": """a an the this that these those each every either neither another some any no all both
        i me my mine myself you your yours yourself yourselves he him his himself she her hers herself it its itself
        we us our ours ourselves they them their theirs themselves there who whom whose which what whoever whatever
        whichever someone somebody something anyone anybody anything everyone everybody everything nobody nothing
        none""",
    "STOP": """aboard about above across after against along alongside amid among amongst around as at atop before
        behind below beneath beside besides between beyond by despite down during except for from in inside into like
        near of off on onto out outside over per since than through throughout till to toward towards under underneath
        unlike until up upon versus via with within without and or but nor although though because if unless whereas
        whether while whilst when whenever where wherever why how not oh yes hello""",
    "VERB_AUX": """be am is are was were been being have has had having do does did can cannot could may might must
        shall should will would ought""",
    "OTHER": """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
        seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million
        billion""",
}
_CLASS_BY_WORD = {word: word_class for word_class, words in _CLOSED_CLASS_WORDS.items() for word in words.split()}
_CLASS_BY_POS = {"NOUN": "NOUN", "VERB": "VERB_AUX", "ADJ": "ADJ_ADV", "ADV": "ADJ_ADV"}


@cache
def get_word_class(word: str) -> str:
    """Return NOUN, VERB_AUX, ADJ_ADV, DET_PRON or STOP for a lower-case word; OTHER for a numeral or unknown one."""
    if word in _CLASS_BY_WORD:
        return _CLASS_BY_WORD[word]
    english = languages.load_language("en")
    lexicon = english.lexicon
    class_frequencies: Counter[str] = Counter()
    for lemma, pos in {(lemma, english.tags.pos[tag]) for lemma, tag in lexicon.get_analyses(word)}:
        word_class = _CLASS_BY_POS[PARTS_OF_SPEECH[pos]]
        class_frequencies[word_class] += 10 ** lexicon.zipf[lemma] * lexicon.pos_fractions[pos, lemma]
    return max(sorted(class_frequencies), key=class_frequencies.__getitem__, default="OTHER")
