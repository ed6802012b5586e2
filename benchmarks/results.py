"""What a run measured, and its JSON file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

OURS = "ingot"


@dataclass(frozen=True)
class Reading:
    runtime: str
    precision: str
    interface: str
    rate: float
    # How far the median round is below the best.
    spread: float
    megabytes: float
    error: float | None
    # Of the machine's peak for `limit`, which is a precision or "memory".
    share: float | None
    limit: str | None


@dataclass(frozen=True)
class Result:
    unit: str
    error_name: str
    readings: list[Reading]

    @property
    def ours(self) -> list[Reading]:
        return [reading for reading in self.readings if reading.runtime == OURS]

    @property
    def peers(self) -> list[Reading]:
        return [reading for reading in self.readings if reading.runtime != OURS]


# By the name of the row.
Results = dict[str, Result]


def save(results: Results, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({name: asdict(each) for name, each in results.items()}, indent=1))


def load(path: Path) -> Results:
    return {
        name: Result(**(fields | {"readings": [Reading(**each) for each in fields["readings"]]}))
        for name, fields in json.loads(path.read_text()).items()
    }
