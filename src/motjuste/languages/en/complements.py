"""Read the complements of an English verb, noun or adjective from the parse."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations, product

from motjuste.languages.en.words import DIRECTION_PREPOSITIONS, PARTICLES, PREPOSITIONS
from motjuste.languages.frames import Frame, FrameEntry, FrameSlot, match_frame
from motjuste.languages.syntax import Parse, Word

_WH_WORDS = frozenset("how if what when where whether which who whom whose why".split())
_RELATIVE_PRONOUNS = ("that", "which", "who", "whom")
_LOCATIVE_ADVERBS = PARTICLES | set(
    "abroad anywhere downstairs elsewhere everywhere here home inside nowhere outside somewhere there "
    "upstairs where".split()
)
_NON_LOCATIVE_PREPOSITIONS = frozenset({"about", "after", "as", "for", "like", "of", "with", "without"})
ADJUNCT_PREPOSITIONS = frozenset(
    "after among at before between by during for from in like near on over through throughout under "
    "with within without".split()
)
"""The prepositions that can also introduce an adjunct, which any word accepts."""
_MAX_OPTIONAL_COUNT = 3


@dataclass(frozen=True, slots=True)
class Complement:
    kind: str
    """A symbol of the frame table, or a preposition."""
    head: Word | None = None
    """None for a gap: the subject of a passive, a fronted object, or the object of a stranded preposition."""
    markers: tuple[Word, ...] = ()
    """The preposition or `to`, and its repetitions before conjuncts."""
    is_person: bool = False
    """Whether it fills a slot for persons in the target's frame."""
    is_locative: bool = False
    is_optional: bool = False
    """Whether it can be read as an adjunct, so that a candidate need not govern it."""

    @property
    def is_gerund(self) -> bool:
        return self.head is not None and is_gerund(self.head)

    @property
    def start(self) -> int:
        """The index of its first word, or -1 for a gap with no preposition."""
        if self.markers:
            return self.markers[0].index
        return self.head.get_subtree_bounds()[0] if self.head else -1


def find_first_verb(clause: Word) -> Word:
    """Return the word that carries a clause's inflection: its first auxiliary or copula, or else its head."""
    return clause.find_child("aux", "cop") or clause


def is_gerund(clause: Word) -> bool:
    verb = find_first_verb(clause)
    return verb.text.endswith("ing") and verb.upos in ("VERB", "AUX")


def is_passive(verb: Word) -> bool:
    if verb.find_child("aux:pass", "nsubj:pass", "cop"):
        return True
    if verb.tag != "VBN" or verb.find_child("aux"):
        return False
    if verb.head and verb.has_relation("conj") and verb.head.upos == "VERB":
        return is_passive(verb.head)
    return not verb.find_child("nsubj", "obj")


@lru_cache(maxsize=20_000)
def absorb_preposition(lemma: str, entry: FrameEntry) -> tuple[Frame, ...]:
    """Return the frames of `lemma`, with the object of a final preposition made prepositional: `deal` + `with`."""
    preposition = lemma.rpartition(" ")[2]
    if preposition == lemma or preposition not in PREPOSITIONS or "sep" in entry.flags:
        return entry.frames
    kinds = {"o": preposition, "bare": "inf"} if preposition == "to" else {"o": preposition}
    return tuple(
        (frame[0]._replace(kind=kinds[frame[0].kind]), *frame[1:]) if frame and frame[0].kind in kinds else frame
        for frame in entry.frames
    )


def read_verb_complements(
    parse: Parse, words: Sequence[Word], frames: Sequence[Frame]
) -> tuple[list[Complement], bool]:
    """Return the complements of the verb `words`, in surface order, and whether they fill one of its `frames`.

    The parse does not tell a governed preposition from an adjunct, so the frame that covers most of them decides.
    """
    verb = words[0]
    required = list(_iter_core_complements(parse, words))
    prepositional = list(_iter_prepositional_complements(parse, words))
    required += [complement for complement in prepositional if set(complement.markers) & set(words)]
    optional = [complement for complement in prepositional if complement not in required][:_MAX_OPTIONAL_COUNT]
    gap_options = _list_gap_options(verb, required, prepositional)
    subset_groups = [list(combinations(optional, size)) for size in (2, 1, 0)]
    subset_groups.append([(complement,) for complement in _iter_misattached_complements(parse, verb)])
    for gap, subsets in product(gap_options, subset_groups):
        readings = (_sort_by_position([*gap, *required, *subset]) for subset in subsets)
        matches = [(match, reading) for reading in readings if (match := match_frame(reading, frames, _get_exact_cost))]
        if matches:
            match, reading = min(matches, key=lambda pair: pair[0].cost)
            return [
                _annotate_complement(complement, slot, match.frame, frames, complement in optional)
                for complement, slot in zip(reading, match.slots, strict=True)
            ], True
    # A preposition that directly follows is governed, though perhaps wrongly: `discuss about`.
    required += [
        complement
        for complement in optional
        if complement.start == words[-1].index + 1 and complement.kind in PREPOSITIONS - ADJUNCT_PREPOSITIONS
    ]
    return _sort_by_position([*min(gap_options, key=len), *required]), False


def read_nominal_complements(parse: Parse, words: Sequence[Word], head: Word) -> Iterator[Complement]:
    """Yield the prepositional phrases and clauses that follow the noun or adjective `words`, governed or not."""
    yield from (complement for complement in _iter_prepositional_complements(parse, words) if complement.markers)
    for child in head.find_children("acl", "xcomp", "ccomp", "csubj", "advcl"):
        if child.index < head.index or child.relation.endswith("relcl"):
            continue
        clause = _read_clause(parse, child)
        has_marker = bool(child.find_child("mark")) and parse.get_text(clause.start) in ("to", "that", "whether", "for")
        if child.has_relation("csubj"):
            yield replace(clause, kind="it-inf" if clause.kind in ("inf", "ing") else "it-that")
        elif clause.kind in ("inf", "that", "wh") and (has_marker or child.has_relation("ccomp")):
            yield clause


def _iter_core_complements(parse: Parse, words: Sequence[Word]) -> Iterator[Complement]:
    verb = words[0]
    if verb.head and verb.has_relation("cop"):
        predicate = verb.head
        yield Complement(
            "loc" if predicate.find_child("case") else "adj" if predicate.upos == "ADJ" else "np", predicate
        )
        return
    children = [child for word in words for child in word.children if child not in words]
    if verb.head and verb.has_relation("conj"):
        # `read and signed the letter`
        children += [child for child in verb.head.find_children("obj", "ccomp") if child.index > verb.index]
    # A verb has at most one direct object, so a second one is a parsing error.
    objects = [child for child in children if child.has_relation("obj")]
    children = [child for child in children if child not in objects[1:]]
    for child in children:
        if child.has_relation("obj", "iobj") and not child.find_child("case"):
            kind = "i" if child.has_relation("iobj") and objects else "o"
            yield Complement(kind, child if child.index > verb.index else None)
        elif child.text == "what" and not objects and not child.has_relation("nsubj") and not child.find_child("case"):
            yield Complement("o")
        elif child.has_relation("xcomp", "ccomp", "csubj:pass"):
            clause = _read_clause(parse, child)
            is_quoted = parse.get_text(clause.start - 1) in ('"', ",", ":") and clause.kind in ("that", "wh")
            if child.index < verb.index or is_quoted:
                yield replace(clause, kind="quote")
            elif clause.kind not in PREPOSITIONS:
                yield clause
    if (
        verb.has_relation("parataxis")
        and verb.find_child("nsubj")
        and len(verb.find_children("obj", "xcomp", "ccomp", "obl")) == 0
    ):
        yield Complement("quote", verb.head)


def _read_clause(parse: Parse, clause: Word) -> Complement:
    """Classify a clause or a predicative."""
    marker = clause.find_child("mark", "case")
    first_word = parse.get_text(clause.get_subtree_bounds()[0])
    if marker and marker.text in PREPOSITIONS and (is_gerund(clause) or marker.text not in ("to", "for")):
        return _read_prepositional_phrase(clause, marker)
    if first_word in _WH_WORDS:
        return Complement("wh", clause)
    if to := next((child for child in clause.find_children("mark") if child.text == "to"), None):
        return Complement("inf", clause, _find_repeated_markers(clause, to))
    if not clause.has_relation("xcomp"):
        return Complement("ing" if is_gerund(clause) else "that", clause, (marker,) if marker else ())
    if is_gerund(clause):
        return Complement("ing", clause)
    if clause.tag == "VB" or find_first_verb(clause).text == "be":
        return Complement("bare", clause)
    return Complement("np" if clause.upos in ("NOUN", "PROPN", "PRON", "NUM") else "adj", clause)


def _iter_prepositional_complements(parse: Parse, words: Sequence[Word]) -> Iterator[Complement]:
    """Yield, nearest first, the prepositional phrases and adverbs of place that may depend on `words`."""
    first, last = words[0], words[-1]
    complements = {}
    for child in (child for word in words for child in word.children if child not in words):
        marker = child.find_child("case", "mark")
        if (
            marker
            and marker.text in (*PREPOSITIONS, "out")
            and child.has_relation("obl", "nmod", "advcl", "acl", "xcomp", "ccomp", "obj")
        ):
            is_finite = (
                marker.has_relation("mark")
                and not is_gerund(child)
                and (marker.text != "as" or bool(child.find_child("nsubj")))
            )
            is_fronted = marker.index < first.index and child.text not in _RELATIVE_PRONOUNS
            if not is_finite and not is_fronted and child.relation != "obl:agent":
                complements[marker.index] = _read_prepositional_phrase(child, marker)
        elif child.text in _LOCATIVE_ADVERBS and child.has_relation("advmod"):
            complements[child.index] = Complement("loc", child, is_locative=True)
    # An adjacent preposition belongs to the word even if the parser attaches its phrase elsewhere.
    adjacent = (
        last
        if len(words) > 1 and last.text in PREPOSITIONS and not last.has_relation("compound:prt", "advmod")
        else parse.get_word(last.index + 1)
    )
    if adjacent and adjacent.text in PREPOSITIONS and adjacent.index not in complements and adjacent.head:
        is_infinitive = (
            adjacent.text in ("to", "for") and adjacent.has_relation("mark") and not is_gerund(adjacent.head)
        )
        if adjacent.upos in ("ADP", "SCONJ") and not is_infinitive and adjacent.head.relation != "obl:agent":
            complements[adjacent.index] = _read_prepositional_phrase(adjacent.head, adjacent)
    yield from (complements[index] for index in sorted(complements))


def _iter_misattached_complements(parse: Parse, verb: Word) -> Iterator[Complement]:
    """Yield the phrases that a parser often attaches to the verb's object, and infinitives read as adverbial."""
    for noun in verb.find_children("obj"):
        for child in noun.find_children("nmod", "acl"):
            if child.index > noun.index and child.find_child("case", "mark"):
                marker = child.find_child("case")
                yield _read_prepositional_phrase(child, marker) if marker else _read_clause(parse, child)
    yield from (_read_clause(parse, child) for child in verb.find_children("advcl") if child.index > verb.index)


def _read_prepositional_phrase(head: Word, preposition: Word) -> Complement:
    if head.index < preposition.index:
        return Complement(preposition.text, None, (preposition,))
    if preposition.text == "out":
        return Complement("loc", head, is_locative=True)
    return Complement(preposition.text, head, _find_repeated_markers(head, preposition))


def _find_repeated_markers(head: Word, marker: Word) -> tuple[Word, ...]:
    conjunct_markers = (
        word for conjunct in head.find_children("conj") for word in conjunct.find_children("case", "mark")
    )
    return marker, *(word for word in conjunct_markers if word.text == marker.text)


def _sort_by_position(complements: Sequence[Complement]) -> list[Complement]:
    return sorted(complements, key=lambda complement: complement.start)


def _list_gap_options(
    verb: Word, required: Sequence[Complement], prepositional: Sequence[Complement]
) -> list[list[Complement]]:
    """Return the possible lists of objects that have no word after `verb`, most probable first."""
    kinds = {complement.kind for complement in required}
    has_stranded_preposition = any(complement.head is None for complement in prepositional)
    gap = [Complement("i" if "o" in kinds else "o")]
    if is_passive(verb) and not verb.find_child("expl"):
        # The subject is the preposition's object in `it was dealt with`, but not in `what he was accused of`.
        return [[], gap] if has_stranded_preposition else [gap]
    if "o" in kinds or has_stranded_preposition or not _may_have_gap(verb):
        return [[]]
    return [gap, []] if _has_own_subject_in_relative(verb) and not kinds else [[], gap]


def _may_have_gap(verb: Word) -> bool:
    """Return whether the object may be implicit, as in a relative clause or in `easy to read`."""
    while verb.head and verb.has_relation("xcomp", "conj") and verb.head.upos == "VERB":
        verb = verb.head
    return verb.has_relation("acl", "advcl", "xcomp", "ccomp", "csubj")


def _has_own_subject_in_relative(verb: Word) -> bool:
    """Return whether `verb` heads a clause like `the book I read`, whose antecedent has no other function in it."""
    subject = verb.find_child("nsubj")
    has_relative_word = any(
        word.text in (*_RELATIVE_PRONOUNS, *_WH_WORDS) for word in verb.iter_subtree() if word.index < verb.index
    )
    is_adverbial = verb.head is not None and verb.head.text in (
        "way",
        "time",
        "day",
        "moment",
        "reason",
        "place",
        "year",
    )
    return verb.has_relation("acl:relcl") and subject is not None and not has_relative_word and not is_adverbial


def _get_exact_cost(complement: Complement, slot: FrameSlot) -> float | None:
    if slot.kind == complement.kind or (slot.kind == "self" and is_reflexive(complement)):
        return 0
    is_locative = complement.kind in PREPOSITIONS - _NON_LOCATIVE_PREPOSITIONS and not complement.is_gerund
    return 1 if slot.kind == "loc" and is_locative else None


def is_reflexive(complement: Complement) -> bool:
    return complement.kind == "o" and complement.head is not None and complement.head.text.endswith(("self", "selves"))


def _annotate_complement(
    complement: Complement, slot: FrameSlot, frame: Frame, frames: Sequence[Frame], is_optional: bool
) -> Complement:
    """Add what the target's `frame` says of the `complement` that fills its `slot`."""
    kinds_without = [other.kind for other in frame if other != slot]
    earlier_frames = frames[: frames.index(frame)]
    is_usually_absent = any([other.kind for other in earlier] == kinds_without for earlier in earlier_frames)
    is_location = slot.kind == "loc" and complement.kind not in DIRECTION_PREPOSITIONS
    may_be_adjunct = (complement.kind in ADJUNCT_PREPOSITIONS - {"with"} or is_location) and not complement.is_gerund
    return replace(
        complement,
        is_person=slot.is_person and complement.kind not in ADJUNCT_PREPOSITIONS - {"with"},
        is_locative=slot.kind == "loc",
        is_optional=is_optional and is_usually_absent and may_be_adjunct and complement.head is not None,
    )
