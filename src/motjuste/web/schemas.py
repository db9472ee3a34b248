"""The OpenAPI description of the HTTP API.

These models only document it: `api.requests` validates a record, as it does for `batch`. Their class names, field names
and docstrings are published in /openapi.json, from which clients are generated.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from motjuste import languages
from motjuste.api.searcher import MAX_SEARCH_TOP
from motjuste.phrases.syntax import MAX_QUERY_LENGTH
from motjuste.text.markup.detection import MARKUPS
from motjuste.types import PARTS_OF_SPEECH, Phrase, Record, Span, Suggestion, Target

_LANGUAGE_TAG_PATTERN = f"^({'|'.join(languages.list_language_codes())})([-_][A-Za-z0-9]{{2,8}})*$"
_ERROR_DESCRIPTIONS = {
    400: "The body is not a JSON object.",
    403: "The Host header is not a loopback name, or the Origin header does not match it.",
    413: "The body is too large.",
    422: "The record is invalid.",
    503: "A model cannot be downloaded or loaded.",
}


class _Schema(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class _RequestSchema(_Schema):
    lang: str | None = Field(None, pattern=_LANGUAGE_TAG_PATTERN, examples=languages.list_language_codes())
    """The language code, with an optional region as in `en-US`; detected by default."""


class SuggestRecord(_RequestSchema):
    text: str = Field(min_length=1)
    """A sentence, or a whole document of plain text or markup."""
    markup: str | None = Field(None, json_schema_extra={"enum": [*MARKUPS, None]})
    """The markup language of `text`; detected by default."""
    target: str | None = None
    """The word or phrase to replace. With neither this nor `span`, every content word is a target."""
    occurrence: int | None = Field(None, ge=1)
    """Which occurrence of `target` to replace, from 1."""
    span: Span | None = None
    """The target's start and end offsets, in code points."""
    among: list[str] | None = None
    """Candidates to rank in place of the generated ones."""
    pos: str | None = Field(None, json_schema_extra={"enum": [*PARTS_OF_SPEECH, None]})
    """The target's part of speech. It overrides the tagger."""
    prefer: Literal["simpler"] | None = None
    """Ranks more frequent words higher."""
    top: int | None = Field(None, ge=1)
    """The maximum number of suggestions; 10 by default."""


class SearchRecord(_RequestSchema):
    query: str = Field(max_length=MAX_QUERY_LENGTH)
    """A phrase with wildcards."""
    top: int | None = Field(None, ge=1, le=MAX_SEARCH_TOP)
    """The maximum number of phrases; 10 by default."""


class Suggestions(_Schema):
    suggestions: list[Suggestion]
    """Best first."""


class Targets(_Schema):
    targets: list[Target]


class Phrases(_Schema):
    phrases: list[Phrase]
    """Best first."""


class Underway(_Schema):
    """A running download or build."""

    description: str
    share: float | None
    """The fraction that is done, from 0 to 1, or null if the total is unknown."""


class Health(_Schema):
    status: Literal["ok"]
    version: str
    underway: list[Underway]
    """The downloads and builds that requests are waiting for."""


class Error(_Schema):
    error: str
    """The cause and the remedy."""


def _build_route_options(request_schema: type[_RequestSchema], response_schema: Any, example: Record) -> dict[str, Any]:
    """Return the keyword arguments of `app.post` that document a route, without making FastAPI parse its body."""
    content = {"application/json": {"schema": request_schema.model_json_schema() | {"examples": [example]}}}
    return {
        "response_model": response_schema,
        "response_description": "The same as `--json` prints.",
        "responses": {
            status_code: {"model": Error, "description": description}
            for status_code, description in _ERROR_DESCRIPTIONS.items()
        },
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
    }


SUGGEST_ROUTE_OPTIONS = _build_route_options(
    SuggestRecord,
    Suggestions | Targets,
    {"text": "Moving the archive was an enormous task.", "target": "enormous", "top": 3},
)
SEARCH_ROUTE_OPTIONS = _build_route_options(SearchRecord, Phrases, {"query": "waiting ? an answer", "top": 3})
