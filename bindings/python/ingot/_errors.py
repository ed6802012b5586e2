"""The exceptions, one for each exit code of the program."""

import errno
import operator


class Error(Exception):
    """The base of all that ingot raises."""


class UsageError(Error, ValueError):
    """An option or an argument is wrong."""


class DataError(Error):
    """A model or an input cannot be found or used."""


class RunError(Error):
    """Execution failed."""


class WriteError(Error, OSError):
    """A file could not be written."""

    @property
    def disk_full(self) -> bool:
        return self.errno in (errno.ENOSPC, errno.EDQUOT)


def from_native(kind: int, message: str, os_error: int, path: str) -> Error:
    if kind == 5:
        return WriteError(os_error, message, path)
    return {2: UsageError, 3: DataError, 4: RunError}[kind](message)


def positive(name: str, number: int | None) -> int | None:
    if number is not None and not 0 < operator.index(number) < 2**31:
        raise UsageError(f"{name} must be a positive number, not {number}")
    return number
