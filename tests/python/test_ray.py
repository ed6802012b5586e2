"""Parquet files through Ray Data, on a local cluster."""

import os
import signal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray

import ingot
import ingot.ray
import tiny_models

TEXTS = [None if row % 97 == 5 else f"a dog {row} and the city" for row in range(1200)]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ray")
    tiny_models.save(folder / "embedder", "bert")
    tiny_models.save(folder / "tagger", "bert", "token", labels=["O", "B-PER", "I-PER"])
    table = pa.table({"id": range(len(TEXTS)), "text": TEXTS})
    (folder / "in").mkdir()
    for part in range(6):
        pq.write_table(table[200 * part : 200 * (part + 1)], folder / f"in/{part}.parquet")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray.init(
        num_cpus=4,
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
        object_store_memory=200 << 20,
    )
    yield folder, ray.data.read_parquet(str(folder / "in"), override_num_blocks=6)
    ray.shutdown()


def written(dataset, folder):
    dataset.write_parquet(str(folder))
    return sorted(ray.data.read_parquet(str(folder)).take_all(), key=lambda row: row["id"])


def test_every_row_is_embedded_once_though_a_worker_is_killed(rows, tmp_path):
    folder, dataset = rows
    marker = tmp_path / "killed"

    class Mortal(ingot.ray.Embed):
        def __call__(self, batch):
            if 700 in batch["id"] and not marker.exists():
                marker.write_text(str(self.model.info["threads"]))
                os.kill(os.getpid(), signal.SIGKILL)
            return super().__call__(batch)

    options = {"batch_size": 50, "num_cpus": 1, "compute": ray.data.ActorPoolStrategy(size=2)}
    found = written(
        dataset.map_batches(Mortal, fn_constructor_args=[str(folder / "embedder")], **options),
        tmp_path / "out",
    )
    assert marker.read_text() == "1"
    assert [row["id"] for row in found] == list(range(len(TEXTS)))
    expected = ingot.load(folder / "embedder").embed([text or "" for text in TEXTS])
    expected[[text is None for text in TEXTS]] = np.nan
    np.testing.assert_array_equal([row["embedding"] for row in found], expected)


@pytest.mark.slow
def test_a_column_is_redacted(rows, tmp_path):
    folder, dataset = rows
    options = {
        "fn_constructor_kwargs": {"model": str(folder / "tagger"), "placeholder": "plain"},
        "num_cpus": 2,
    }
    found = written(
        dataset.map_batches(
            ingot.ray.Redact, compute=ray.data.ActorPoolStrategy(size=1), **options
        ),
        tmp_path,
    )
    model = ingot.load(folder / "tagger")
    assert [row["text"] for row in found] == [
        text and model.redact(text, placeholder="plain") for text in TEXTS
    ]
    assert "<REDACTED>" in found[0]["text"]
