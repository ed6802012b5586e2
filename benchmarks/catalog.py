"""Builds and scores the catalog's models, and writes what `ingot catalog` prints."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import models

# Each model's labelled data, and its precisions beside fp32.
CATALOG = {
    models.MINILM.name: ("similarity", ["fp16", "dynamic", "int8", "w8a16", "int4"]),
    models.CLASSIFIER.name: ("sentiment", ["dynamic"]),
    models.TAGGER.name: ("entities", ["dynamic"]),
}
SOURCES = {"similarity": "STS-B dev", "sentiment": "SST-2 dev", "entities": "Universal NER EWT dev"}


def _report(*arguments: object) -> Any:
    return json.loads(
        subprocess.check_output(["ingot", *map(str, arguments), "-q", "--format=json"])
    )


def _validate(name: str, rows: Path, precision: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--calibration-data", rows] if precision in ("int8", "w8a16") else []
        _report("build", name, "-o", folder, "--no-cache", "--precision", precision, *flags)
        [result] = _report("eval", folder, "--data", rows)["models"]
    metric, value = next(iter(result["metrics"].items()))
    print(
        f"{name:60}{precision:9}{result['bytes'] / 1e6:7.1f} MB  {metric} {value:.4f}", flush=True
    )
    return metric, {"precision": precision, "bytes": result["bytes"], "value": round(value, 4)}


def write() -> None:
    if not (folder := os.environ.get("INGOT_DATA")):
        print("\nThe catalog needs the labelled data that INGOT_DATA names.")
        return
    entries = []
    for name, (file, precisions) in CATALOG.items():
        path = Path(folder, f"{file}.jsonl")
        metrics, builds = zip(
            *(_validate(name, path, each) for each in ["fp32", *precisions]), strict=True
        )
        described = _report("inspect", name)
        entry = {key: described[key] for key in ("model", "task", "family")}
        entries.append(entry | {"metric": metrics[0], "data": SOURCES[file], "precisions": builds})
    header = Path(__file__).parents[1] / "src/toolchain/catalog_entries.h"
    start, end = header.read_text().split('R"(')[0], header.read_text().split(')"')[-1]
    header.write_text(f'{start}R"({json.dumps(entries, indent=1)})"{end}')
