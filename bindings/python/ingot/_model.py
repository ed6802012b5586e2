"""Models for tasks."""

import json
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from ingot import _core
from ingot._errors import DataError, TruncationWarning, UsageError, at_least
from ingot._results import Answer, Entity, Label, RankedDocument, Token

Texts = str | Iterable[str]
# A text, or for a model of images a path or the bytes of a file.
Input = str | bytes | os.PathLike[str]
Offsets = Literal["code_points", "bytes", "utf16"]
Aggregation = Literal["auto", "first", "max", "average", "simple", "viterbi", "argmax", "none"]
Placeholder = Literal["typed", "plain", "mask"]


class _ClassifyOptions(TypedDict, total=False):
    labels: Iterable[str] | None
    hypothesis_template: str
    multi_label: bool
    raw_scores: bool
    top_k: int | None


class _SpanOptions(TypedDict, total=False):
    aggregation: Aggregation
    stride: int | None
    categories: Texts | None
    calibration: str | os.PathLike[str] | None


class _EntityOptions(_SpanOptions, total=False):
    offsets: Offsets


class _RedactOptions(_SpanOptions, total=False):
    placeholder: Placeholder


class _AnswerOptions(TypedDict, total=False):
    max_answer_length: int
    allow_no_answer: bool
    stride: int | None
    offsets: Offsets


def _as_tuple(texts: Texts) -> tuple[str, ...]:
    if isinstance(texts, bytes) or not isinstance(texts, Iterable):
        raise UsageError(f"expected a str or several, not {type(texts).__name__}")
    return (texts,) if isinstance(texts, str) else tuple(texts)


def _is_single(inputs: object) -> bool:
    return isinstance(inputs, str | bytes | os.PathLike)


def _for_json(option: object) -> object:
    if isinstance(option, np.generic | np.ndarray):
        return option.tolist()
    if isinstance(option, os.PathLike):
        return os.fsdecode(option)
    if isinstance(option, Iterable) and not isinstance(option, bytes):
        return list(option)
    raise UsageError(f"an option cannot be of the type {type(option).__name__}")


def _warn_of(truncated: list[int], stacklevel: int) -> None:
    if truncated:
        message = "some text was cut to the model's length limit, info['max_tokens']"
        warnings.warn(TruncationWarning(message, truncated), stacklevel=stacklevel)


class Model:
    """A loaded model; see `load`. Its methods release the GIL, and threads may share it.

    A single string in place of a list of texts gives a single result. A method that has to cut a
    text to the length limit gives a `TruncationWarning`. A model of images takes each as a path or
    as the bytes of a JPEG, PNG or WebP file.
    """

    def __init__(self, native: _core.Model, recipe: tuple[object, ...]) -> None:
        self._native = native
        self._recipe = recipe
        self._takes_images = self.info["max_tokens"] == 0

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds the name, the commit and the options, and loads the model again."""
        return load, self._recipe

    def __repr__(self) -> str:
        return "<ingot.Model {name}: {task}, {runtime}, {compute}>".format_map(self.info)

    @property
    def info(self) -> dict[str, Any]:
        """What was loaded and how it runs."""
        info: dict[str, Any] = json.loads(self._native.info())
        return info

    def details(self) -> dict[str, Any]:
        """What its files declare: labels, width, dimensions, prompts and similarity."""
        return self._native.details()

    def _inputs(self, inputs: Any) -> tuple[object, ...]:
        if not self._takes_images:
            return _as_tuple(inputs)
        return (
            tuple(inputs) if isinstance(inputs, Iterable) and not _is_single(inputs) else (inputs,)
        )

    def _run(self, method: str, first: Any, second: Any, options: Mapping[str, object]) -> Any:
        firsts = self._inputs(first)
        seconds = () if second is None else _as_tuple(second)
        if second is not None and _is_single(first):
            firsts *= len(seconds)
        elif _is_single(second):
            seconds *= len(firsts)
        results, cut = self._native.run(
            method, firsts, seconds, json.dumps(options, default=_for_json)
        )
        _warn_of(cut, stacklevel=4)
        return (
            results[0] if _is_single(first) and (second is None or _is_single(second)) else results
        )

    def run(
        self, inputs: Input | Iterable[Input], seconds: Texts | None = None, /, **options: object
    ) -> Any:
        """Does the model's task, whichever it is, and returns lists, dicts, strings and numbers.

        A task of pairs also takes `seconds`. A single text pairs with each one of the other side.
        """
        return self._run("", inputs, seconds, options)

    def embed(
        self,
        texts: Input | Iterable[Input],
        *,
        prompt_name: str | None = None,
        dimensions: int | None = None,
        normalize: bool | None = None,
    ) -> NDArray[np.float32]:
        """Returns a row for each text or image."""
        dimensions = at_least(1, "dimensions", dimensions)
        vectors, cut = self._native.embed(self._inputs(texts), prompt_name, dimensions, normalize)
        _warn_of(cut, stacklevel=3)
        return vectors.reshape(-1) if _is_single(texts) else vectors

    def rerank(
        self, query: str, documents: Texts, *, raw_scores: bool = False, top_k: int | None = None
    ) -> list[RankedDocument]:
        """Scores each document against the query, and returns them best first."""
        if not isinstance(query, str):
            raise UsageError(f"the query must be a str, not {type(query).__name__}")
        try:
            query.encode()
        except UnicodeEncodeError:
            raise DataError("the query holds a lone surrogate") from None
        options = {"raw_scores": raw_scores, "top_k": top_k}
        ranking: list[RankedDocument] = self._run("rerank", query, _as_tuple(documents), options)
        return ranking

    @overload
    def classify(self, texts: Input, **options: Unpack[_ClassifyOptions]) -> list[Label]: ...
    @overload
    def classify(
        self, texts: Iterable[Input], **options: Unpack[_ClassifyOptions]
    ) -> list[list[Label]]: ...
    def classify(
        self,
        texts: Input | Iterable[Input],
        *,
        labels: Iterable[str] | None = None,
        hypothesis_template: str = "This example is {}.",
        multi_label: bool = False,
        raw_scores: bool = False,
        top_k: int | None = None,
    ) -> Any:
        """Returns each input's labels, best first. An NLI model chooses among `labels`."""
        options = {
            "labels": labels,
            "hypothesis_template": hypothesis_template,
            "multi_label": multi_label,
            "raw_scores": raw_scores,
            "top_k": top_k,
        }
        return self._run("classify", texts, None, options)

    def classify_pairs(
        self, pairs: Iterable[Iterable[str]], *, raw_scores: bool = False, top_k: int | None = None
    ) -> list[list[Label]]:
        """Returns a cross-encoder's labels for each pair of texts, best first."""
        both = [_as_tuple(pair) for pair in pairs]
        if any(len(pair) != 2 for pair in both):
            raise UsageError("each pair must be two texts")
        firsts, seconds = (tuple(pair[side] for pair in both) for side in (0, 1))
        options = {"raw_scores": raw_scores, "top_k": top_k}
        labels: list[list[Label]] = self._run("classify_pairs", firsts, seconds, options)
        return labels

    @overload
    def entities(self, texts: str, **options: Unpack[_EntityOptions]) -> list[Entity]: ...
    @overload
    def entities(
        self, texts: Iterable[str], **options: Unpack[_EntityOptions]
    ) -> list[list[Entity]]: ...
    def entities(
        self,
        texts: Texts,
        *,
        aggregation: Aggregation = "auto",
        stride: int | None = None,
        offsets: Offsets = "code_points",
        categories: Texts | None = None,
        calibration: str | os.PathLike[str] | None = None,
    ) -> Any:
        """Returns each text's entities in order, however long it is."""
        options = {
            "aggregation": aggregation,
            "stride": stride,
            "offsets": offsets,
            "categories": categories,
            "calibration": calibration,
        }
        return self._run("entities", texts, None, options)

    @overload
    def redact(self, texts: str, **options: Unpack[_RedactOptions]) -> str: ...
    @overload
    def redact(self, texts: Iterable[str], **options: Unpack[_RedactOptions]) -> list[str]: ...
    def redact(
        self,
        texts: Texts,
        *,
        placeholder: Placeholder = "typed",
        aggregation: Aggregation = "auto",
        stride: int | None = None,
        categories: Texts | None = None,
        calibration: str | os.PathLike[str] | None = None,
    ) -> Any:
        """Replaces the entities that the model finds. It is statistical, and misses some."""
        options = {
            "placeholder": placeholder,
            "aggregation": aggregation,
            "stride": stride,
            "categories": categories,
            "calibration": calibration,
        }
        return self._run("redact", texts, None, options)

    @overload
    def answer(self, question: str, context: str, **options: Unpack[_AnswerOptions]) -> Answer: ...
    @overload
    def answer(
        self, question: Texts, context: Texts, **options: Unpack[_AnswerOptions]
    ) -> list[Answer]: ...
    def answer(
        self,
        question: Texts,
        context: Texts,
        *,
        max_answer_length: int = 15,
        allow_no_answer: bool = False,
        stride: int | None = None,
        offsets: Offsets = "code_points",
    ) -> Any:
        """Finds the answer in a context of any length. Either argument, or both, may be a list."""
        options = {
            "max_answer_length": max_answer_length,
            "allow_no_answer": allow_no_answer,
            "stride": stride,
            "offsets": offsets,
        }
        return self._run("answer", question, context, options)

    @overload
    def fill_mask(self, texts: str, *, top_k: int = 5) -> list[list[Token]]: ...
    @overload
    def fill_mask(self, texts: Iterable[str], *, top_k: int = 5) -> list[list[list[Token]]]: ...
    def fill_mask(self, texts: Texts, *, top_k: int = 5) -> Any:
        """Returns the likeliest tokens for each mask of each text."""
        return self._run("fill_mask", texts, None, {"top_k": top_k})

    @overload
    def tokenize(self, texts: str) -> list[int]: ...
    @overload
    def tokenize(self, texts: Iterable[str]) -> list[list[int]]: ...
    def tokenize(self, texts: Texts) -> list[int] | list[list[int]]:
        """Returns the ids of each text, with special tokens and not truncated."""
        ids = self._native.tokenize(_as_tuple(texts))
        return ids[0] if isinstance(texts, str) else ids

    def plan(self) -> str:
        """The steps that run, a line each."""
        return self._native.plan()

    def profile(self) -> str:
        """A table of the time per operator so far, if the model was loaded with `profile`."""
        return self._native.profile()


def _name_of(name: str | os.PathLike[str]) -> str:
    # A path object is never a hub name.
    return name if isinstance(name, str) else os.path.abspath(name)


def load(
    name: str | os.PathLike[str],
    task: str | None = None,
    runtime: str | None = "auto",
    revision: str | None = None,
    compute: str = "auto",
    threads: int | None = None,
    *,
    profile: bool = False,
) -> Model:
    """Loads a model by its hub name, its folder or its .onnx file.

    `runtime` is "onnx", "pt" for the checkpoint, or a key of the model's manifest; only "auto"
    falls back. `compute` is "fp32", "int16" or "int8"; "auto" is "int16".
    """
    count = at_least(1, "threads", threads) or 0
    options = _core.LoadOptions(task or "", runtime or "", revision or "", compute, count, profile)
    native = _core.load(_name_of(name), options)
    commit = json.loads(native.info())["revision"]
    return Model(
        native, (name if commit else os.path.abspath(name), task, runtime, commit, compute, threads)
    )


def download(
    name: str | os.PathLike[str],
    folder: str | os.PathLike[str] | None = None,
    *,
    task: str | None = None,
    runtime: str | None = "auto",
    revision: str | None = None,
) -> Path:
    """Fetches what `load` needs from the hub's newest commit, and returns the folder that has it.

    Given a `folder`, writes the files there, so that it loads with no network and no cache.
    """
    options = _core.LoadOptions(task or "", runtime or "", revision or "", "auto", 0, False)
    return _core.download(_name_of(name), options, folder or "")
