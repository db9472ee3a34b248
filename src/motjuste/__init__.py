"""An offline word finder: lexical substitution in context, wildcard phrase search and text augmentation."""

from motjuste.api import Augmenter, Searcher, Suggester, augment, search, suggest, suggest_all
from motjuste.errors import InputError, ModelError, MotjusteError
from motjuste.text.document import Document
from motjuste.types import Augmented, Change, Edit, Phrase, Request, Suggestion, Target

__version__ = "0.1.0"

__all__ = [
    "Augmented",
    "Augmenter",
    "Change",
    "Document",
    "Edit",
    "InputError",
    "ModelError",
    "MotjusteError",
    "Phrase",
    "Request",
    "Searcher",
    "Suggester",
    "Suggestion",
    "Target",
    "augment",
    "search",
    "suggest",
    "suggest_all",
]
