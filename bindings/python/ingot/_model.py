"""Models for tasks."""

import json
import os
from collections.abc import Iterable
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from ingot import _core
from ingot._errors import positive

Texts = str | Iterable[str]


def _as_tuple(texts: Texts) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)


class Model:
    """A loaded model; see `load`. Its methods release the GIL, and threads may share it.

    A single string in place of a list of texts gives a single result.
    """

    def __init__(self, native: _core.Model) -> None:
        self._native = native

    @property
    def info(self) -> dict[str, Any]:
        """What was loaded and how it runs."""
        info: dict[str, Any] = json.loads(self._native.info())
        return info

    def embed(
        self,
        texts: Texts,
        *,
        prompt_name: str | None = None,
        dimensions: int | None = None,
        normalize: bool | None = None,
    ) -> NDArray[np.float32]:
        """Returns a row for each text. Texts are cut to the model's length limit."""
        dimensions = positive("dimensions", dimensions)
        vectors = self._native.embed(_as_tuple(texts), prompt_name, dimensions, normalize)
        return vectors.reshape(-1) if isinstance(texts, str) else vectors

    @overload
    def tokenize(self, texts: str) -> list[int]: ...  # type: ignore[overload-overlap]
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


def load(
    name: str | os.PathLike[str],
    task: str | None = None,
    runtime: str = "auto",
    revision: str | None = None,
    compute: str = "auto",
    threads: int | None = None,
    *,
    profile: bool = False,
) -> Model:
    """Loads a model by its hub name, its folder or its .onnx file.

    `compute` is "fp32", "int16" or "int8"; "auto" is "int16".
    """
    # A path object is never a hub name.
    name = name if isinstance(name, str) else os.path.abspath(name)
    count = positive("threads", threads) or 0
    return Model(_core.load(name, task or "", runtime, revision or "", compute, count, profile))
