"""Times ingot beside its peers. Run it while nothing else runs."""

import argparse
from collections.abc import Callable

from benchmarks import startup, text_tasks

SUITES: dict[str, Callable[[], None]] = {
    "minilm": lambda: text_tasks.embedding("sentence-transformers/all-MiniLM-L6-v2", 256, 1),
    "bert": lambda: text_tasks.embedding("google-bert/bert-base-uncased", 512, 6),
    "startup": startup.run,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(SUITES)}")
    names = parser.parse_args().names or list(SUITES)
    if unknown := [name for name in names if name not in SUITES]:
        parser.error(f"there is no benchmark {unknown[0]}")
    for name in names:
        SUITES[name]()
