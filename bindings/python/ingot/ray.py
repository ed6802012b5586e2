"""Callables for Ray Data's map_batches. Each actor loads its model once."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray

from ingot._errors import DataError, UsageError
from ingot._model import load

Batch = Mapping[str, NDArray[Any]]


class _OnColumn:
    def __init__(
        self,
        model: str,
        column: str,
        output: str,
        loading: Mapping[str, Any] | None,
        options: dict[str, Any],
    ) -> None:
        # Ray does not confine an actor to its CPUs, so the default would take the whole machine.
        cpus = ray.get_runtime_context().get_assigned_resources().get("CPU", 1)
        self.model = load(model, **{"threads": math.ceil(cpus), **(loading or {})})
        self._column, self._output, self._options = column, output, options

    def _texts(self, batch: Batch) -> tuple[NDArray[np.bool_], list[str]]:
        """Which rows are not null, and their texts."""
        if not isinstance(batch, Mapping):
            raise UsageError('map_batches must keep its default batch_format, "numpy"')
        if self._column not in batch:
            raise DataError(f'there is no column "{self._column}", only {", ".join(batch)}')
        cells = batch[self._column].tolist()
        return np.array([c is not None for c in cells], bool), [c for c in cells if c is not None]


class Embed(_OnColumn):
    """Adds a column of vectors. A null text gets a vector of NaN.

    `loading` has keywords of `ingot.load`, and the rest are those of `Model.embed`.
    """

    def __init__(
        self,
        model: str,
        column: str = "text",
        output: str = "embedding",
        loading: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(model, column, output, loading, options)

    def __call__(self, batch: Batch) -> Batch:
        present, texts = self._texts(batch)
        found = self.model.embed(texts, **self._options)
        vectors = np.full((len(present), found.shape[1]), np.nan, np.float32)
        vectors[present] = found
        return {**batch, self._output: vectors}


class Redact(_OnColumn):
    """Replaces a column by its redacted text, or adds that as `output`. A null stays null.

    `loading` has keywords of `ingot.load`, and the rest are those of `Model.redact`.
    """

    def __init__(
        self,
        model: str = "openai/privacy-filter",
        column: str = "text",
        output: str | None = None,
        loading: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(model, column, output or column, loading, options)

    def __call__(self, batch: Batch) -> Batch:
        present, texts = self._texts(batch)
        redacted = np.full(len(present), None, object)
        redacted[present] = np.array(self.model.redact(texts, **self._options), object)
        return {**batch, self._output: redacted}
