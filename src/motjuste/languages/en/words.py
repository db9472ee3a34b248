"""Closed classes of English words that several rules share."""

PREPOSITIONS = frozenset(
    "about above across after against along among around as at before behind below beneath beside between beyond by "
    "for from in inside into like near of off on onto outside over past through throughout to toward towards under "
    "upon with within without".split()
) | {"out of"}
DIRECTION_PREPOSITIONS = ("to", "into", "onto", "toward", "towards", "through", "across")
PARTICLES = frozenset(
    "about across ahead along apart around aside away back by down forth forward in off on out over round through "
    "together up".split()
)
DEGREE_WORDS = frozenset(
    "as extremely fairly highly how however least less more most pretty quite rather relatively "
    "so somewhat too very".split()
)
"""The words that only a gradable adjective or adverb can follow."""
