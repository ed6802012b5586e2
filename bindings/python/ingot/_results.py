"""The shapes of results, which are plain dicts."""

from typing import NotRequired, TypedDict


class RankedDocument(TypedDict):
    index: int
    score: float


class Label(TypedDict):
    head: NotRequired[str]  # Only of a model with several.
    label: str
    score: float


class Entity(TypedDict):
    label: str
    start: int
    end: int
    text: str
    score: float


class Answer(TypedDict):
    answer: str
    start: int
    end: int
    score: float


class Token(TypedDict):
    token: str
    id: int
    score: float
