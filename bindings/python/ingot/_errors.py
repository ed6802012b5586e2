"""The exceptions, one for each exit code of the program."""

import errno
import operator
from collections.abc import Sequence


class Error(Exception):
    """The base of all that ingot raises."""


class UsageError(Error, ValueError):
    """An option or an argument is wrong."""


class DataError(Error):
    """A model or an input cannot be found or used."""


class InputError(DataError):
    """The input at `index` is at fault, and the call would go on without it."""

    def __init__(self, message: str, index: int = -1) -> None:
        super().__init__(message)
        self.index = index


class RunError(Error):
    """Execution failed."""


class WriteError(Error, OSError):
    """A file could not be written."""

    @property
    def disk_full(self) -> bool:
        return self.errno in (errno.ENOSPC, errno.EDQUOT)


class TruncationWarning(UserWarning):
    """The inputs at `indices` were cut to the model's length limit."""

    def __init__(self, message: str, indices: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.indices = sorted(indices)


def from_native(kind: int, message: str, os_error: int, path: str) -> Error:
    if kind == 5:
        return WriteError(os_error, message, path)
    return {2: UsageError, 3: DataError, 4: RunError}[kind](message)


def at_least(least: int, name: str, number: int | None) -> int | None:
    if number is not None and not least <= operator.index(number) < 2**31:
        raise UsageError(f"{name} must be from {least} to {2**31 - 1}, not {number}")
    return None if number is None else operator.index(number)
