"""Times ingot beside its peers. Run it while nothing else runs."""

import argparse
from collections.abc import Callable

from benchmarks import (
    building,
    images,
    interop,
    raw_graphs,
    redaction,
    scoring_tasks,
    serving,
    startup,
    text_tasks,
    tokenizing,
)


def _tokenize() -> None:
    print(f"\n{'Tokenising on one thread, MB/s':46}{'ingot':>8}{'tokenizers':>12}{'ratio':>8}")
    for name, ours, theirs in tokenizing.measure():
        print(f"{name:46}{ours:8.1f}{theirs:12.1f}{ours / theirs:8.1f}")


SUITES: dict[str, Callable[[], None]] = {
    "minilm": lambda: text_tasks.embedding("sentence-transformers/all-MiniLM-L6-v2", 256, 1),
    "bert": lambda: text_tasks.embedding("google-bert/bert-base-uncased", 512, 6),
    "startup": startup.run,
    "serve": serving.run,
    "rerank": scoring_tasks.rerank,
    "classify": scoring_tasks.classify,
    "zero-shot": scoring_tasks.zero_shot,
    "entities": scoring_tasks.entities,
    "answer": scoring_tasks.answer,
    "fill-mask": scoring_tasks.fill_mask,
    "images": images.run,
    "onnx": raw_graphs.run,
    "redact": redaction.graph,
    "redact-million": redaction.million,
    "redact-checkpoint": redaction.checkpoint,
    "plugin": interop.plugin,
    "plugin-filter": interop.plugin_filter,
    "import": interop.importing,
    "build": building.run,
    "catalog": building.catalog,
    # Last, because it turns the library's threads off.
    "tokenize": _tokenize,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(SUITES)}")
    names = parser.parse_args().names or [name for name in SUITES if name != "catalog"]
    if unknown := [name for name in names if name not in SUITES]:
        parser.error(f"there is no benchmark {unknown[0]}")
    for name in sorted(names, key=list(SUITES).index):
        SUITES[name]()
