"""What a race is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from benchmarks.costs import Cost

PYTHON, COMMAND_LINE, HTTP, PLUGIN = "Python", "command line", "HTTP", "plugin"

Variables = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Work:
    inputs: Sequence[Any]
    # If not, each input is a call of its own. The median call then counts, unless `amount` is set.
    bulk: bool = True
    unit: str = "texts"
    # What the inputs amount to, if not their number.
    amount: float | None = None
    most_compared: int = 4000

    @property
    def step(self) -> int:
        """One output in this many is compared."""
        return -(-len(self.inputs) // self.most_compared)


@dataclass(frozen=True)
class Turn:
    seconds: float
    outputs: list[Any]
    megabytes: float


Player = Callable[[Work], Turn]


@dataclass(frozen=True)
class Contestant:
    """Its process serves the next race too, if that has an equal contestant."""

    runtime: str
    precision: str
    # Called with `arguments`, in a process of its own that has `variables` set.
    start: Callable[..., Player]
    arguments: tuple[Any, ...] = ()
    interface: str = PYTHON
    variables: Variables = ()


@dataclass(frozen=True)
class Contest:
    contestants: Sequence[Contestant]
    work: Work
    # Of one output, against the expected one. Without `expected`, the first contestant gives those.
    error: Callable[[Any, Any], float] | None = None
    expected: Sequence[Any] | None = None
    cost: Cost | None = None
    # Gives the time of each of ingot's operators on the work.
    profile: Callable[[Work], str] | None = None
