"""Arrays of the element types that C++ cannot take from NumPy directly."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ingot._errors import DataError


def _dtype(name: str) -> np.dtype[Any]:
    if name not in np.sctypeDict:
        try:
            import ml_dtypes  # noqa: F401  (It gives NumPy the names.)
        except ImportError as error:
            raise DataError(f"arrays of {name} need the package ml_dtypes") from error
    return np.dtype(name)


def prepare(name: str, declared: str, value: ArrayLike) -> tuple[str, NDArray[Any]]:
    """Returns the name of the element type, and the elements as str or as plain numbers."""
    # A list has no type of its own, so it takes the model's.
    is_typed = not isinstance(value, list) or declared in ("unknown", "string")
    array = np.asarray(value, None if is_typed else _dtype(declared), order="C")
    if array.dtype.kind in "OSUT" and all(isinstance(x, str | bytes) for x in array.flat):
        strings = [x.decode() if isinstance(x, bytes) else str(x) for x in array.flat]
        return "string", np.array(strings, object).reshape(array.shape)
    if array.dtype.kind in "biuf" and array.dtype.isnative and array.dtype.isbuiltin == 1:
        return array.dtype.name, array
    if array.dtype.name != declared or not array.dtype.isnative:
        raise DataError(f'the input "{name}" has the unsupported element type {array.dtype}')
    return declared, array.view(f"u{array.itemsize}")


def of_strings(strings: list[bytes], shape: list[int]) -> NDArray[np.object_]:
    return np.array([text.decode(errors="replace") for text in strings], object).reshape(shape)


def viewed_as(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    return array.view(_dtype(dtype))
