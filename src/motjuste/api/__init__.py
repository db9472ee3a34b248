"""The public objects, and the only place where methods and languages are wired together."""

from motjuste.api.augmenter import Augmenter, augment
from motjuste.api.searcher import Searcher, search
from motjuste.api.suggester import Suggester, suggest, suggest_all

__all__ = ["Augmenter", "Searcher", "Suggester", "augment", "search", "suggest", "suggest_all"]
