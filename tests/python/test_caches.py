"""Caches that are full, damaged or protected, and files that change under a running model."""

import errno
import fcntl
import os
import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import ingot
import tiny_models
from served import Server
from toolchain import fault, layers, node, noise, report, run, save

NAME = "someone/model"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    for seed, name in enumerate("abcd"):
        tiny_models.save(root / name, "bert", seed=seed)
    return root


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE", str(tmp_path / "compiled"))
    return tmp_path / "compiled/compiled"


def vector(model, **options):
    done = run("run", model, "--text", "a dog", **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_least_recently_used_file_makes_room(models, cache, monkeypatch):
    files, loaded = {}, {}
    for name in "abc":
        loaded[name] = ingot.load(models / name)
        (files[name],) = set(cache.iterdir()) - set(files.values())
        os.utime(files[name], ns=(len(files), files[name].stat().st_mtime_ns))
    expected = loaded["b"].embed("a dog")
    (cache / "mine.ingot").write_bytes(bytes(10**6))
    monkeypatch.setenv("INGOT_CACHE_GB", str(3.5 * files["a"].stat().st_size / 1e9))
    vector(models / "a")
    vector(models / "d")
    assert [name for name in "abc" if files[name].exists()] == ["a", "c"]
    assert np.array_equal(loaded["b"].embed("a dog"), expected)

    monkeypatch.setenv("INGOT_CACHE_GB", "0")
    vector(models / "b")
    assert set(cache.iterdir()) == {files["b"], cache / "mine.ingot"}
    monkeypatch.setenv("INGOT_CACHE_GB", "8GB")
    assert "INGOT_CACHE_GB must be" in run("run", models / "a", "--text", "a").stderr


def test_only_temporaries_whose_writer_is_gone_are_swept(models, cache):
    cache.mkdir(parents=True)
    live, dead, empty = (cache / f"{digit * 16}.ingot.ingot-tmp-0" for digit in "123")
    mine = cache / "mine.ingot-tmp-0"
    for path in (live, dead, mine):
        path.write_text("half")
    empty.touch()
    with live.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        vector(models / "a")
    assert set(cache.glob("*-tmp-*")) == {live, mine}


def overwrite_the_middle(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"\x3f" * 4096)


def rename_over(path):
    other = path.with_name("other")
    other.write_bytes(b"\x3f" * path.stat().st_size)
    other.replace(path)


DAMAGE = {
    "emptied": lambda path: os.truncate(path, 0),
    "cut": lambda path: os.truncate(path, path.stat().st_size // 2),
    "overwritten": overwrite_the_middle,
    "renamed over": rename_over,
    "removed": os.unlink,
}
each_damage = pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)


@each_damage
def test_damaged_caches_are_mended(models, hub, cache, damage):
    hub.publish(NAME, models / "a")
    expected = vector(NAME)
    (weights,) = hub.folder(NAME).glob("snapshots/*/model.safetensors")
    os.utime(weights, (1, 1), follow_symlinks=False)
    for path in [*cache.iterdir(), weights.resolve()]:
        damage(path)
    assert vector(NAME) == expected
    assert weights.read_bytes() == (models / "a/model.safetensors").read_bytes()
    assert len(list(hub.folder(NAME).glob("blobs/*.damaged"))) == (damage is not os.unlink)


def test_an_edited_setting_in_the_hub_cache_stays(models, hub, cache):
    hub.publish(NAME, models / "a")
    expected = vector(NAME)
    (config,) = hub.folder(NAME).glob("snapshots/*/config.json")
    config.write_text(edited := config.read_text() + "\n")
    shutil.rmtree(cache)
    assert (vector(NAME), config.read_text()) == (expected, edited)


@pytest.mark.parametrize("number", [errno.EACCES, errno.EROFS])
def test_a_protected_cache_costs_only_time(models, cache, number):
    protected = vector(models / "a", environment=fault("open", number, cache))
    assert not list(cache.iterdir())
    assert protected == vector(models / "a")


def test_a_stale_compiled_file_beside_a_model_is_ignored(models, cache, tmp_path):
    out, other = tmp_path / "out", tmp_path / "other"
    report("build", models / "a", "-o", out, "--compile", "--no-cache")
    shutil.rmtree(cache, ignore_errors=True)
    first, stale = vector(out), (out / "model.ingot").read_bytes()
    assert not cache.exists(), "model.ingot was not used"
    for folder in (out, other):
        report("build", models / "b", "-o", folder, "--no-cache")
    assert not (out / "model.ingot").exists()
    (out / "model.ingot").write_bytes(stale)
    assert vector(out) == vector(other) != first


@each_damage
def test_a_server_outlives_its_files(models, cache, tmp_path, damage):
    served = tmp_path / "served"
    shutil.copytree(models / "a", served / "plain")
    report("build", models / "b", "-o", served / "built", "--compile", "--no-cache")
    constant = node("Constant", "", "c", value=numpy_helper.from_array(noise(4096)))
    nodes = [constant, node("Mul", "x w", "p"), node("Add", "p c", "y")]
    outside = {"save_as_external_data": True, "location": "w", "convert_attribute": True}
    save(served / "raw.onnx", nodes, {"w": noise(4, 4096)}, [1, 1], **outside)
    tensor = {"name": "x", "datatype": "FP32", "shape": [1, 1], "data": [2]}
    calls = [(f"/models/{name}/embed", {"inputs": "a dog"}) for name in ("plain", "built")]
    calls.append(("/v2/models/raw/infer", {"id": "1", "inputs": [tensor]}))
    with Server(served / "plain", served / "built", served / "raw.onnx") as server:
        expected = [server.ok(*call) for call in calls]
        for path in [*served.rglob("*"), *cache.iterdir()]:
            if path.is_file():
                damage(path)
        assert [server.ok(*call) for call in calls] == expected
        # This route loads the model again, and must not answer for another.
        shutil.copytree(models / "c", served / "plain", dirs_exist_ok=True)
        assert server.call("/models/plain/embed_all", {"inputs": "a"}).status == 409


@pytest.mark.parametrize("reason", ["sizes", "initializers"])
def test_a_server_makes_other_plans_without_its_files(tmp_path, reason):
    def tensor(name, x):
        return {"name": name, "datatype": "FP32", "shape": x.shape, "data": x.ravel().tolist()}

    weights = {"w": noise(32, 32)} | {f"b{i}": noise(32, seed=i) for i in range(10)}
    nodes = [node("MatMul", "x w", "p"), node("Sum", " ".join(["p", *list(weights)[1:]]), "y")]
    path = save(tmp_path / "m.onnx", nodes, weights, ["n", "n" if reason == "sizes" else 32])
    model = onnx.load(path)
    # More than the server keeps plans for, and then the first again.
    replaced = [*list(weights)[1:], "b0"] if reason == "initializers" else []
    model.graph.input.extend(onnx.helper.make_tensor_value_info(b, 1, [32]) for b in replaced[1:])
    onnx.save(model, path, save_as_external_data=True, location="w")
    x = noise(2, 32)
    with Server(path) as server:
        (tmp_path / "w").write_bytes(b"")
        path.unlink()
        for given in [{name: np.ones(32)} for name in replaced] or [{}]:
            inputs = [tensor(*item) for item in ({"x": x} | given).items()]
            [y] = server.ok("/v2/models/m/infer", {"inputs": inputs})["outputs"]
            w, *biases = (weights | given).values()
            assert np.allclose(y["data"], (x @ w + sum(biases)).ravel(), atol=1e-4)


@each_damage
def test_a_loaded_model_outlives_the_users_files(models, cache, tmp_path, monkeypatch, damage):
    own = tmp_path / "own"
    shutil.copytree(models / "a", own / "plain")
    report("build", models / "b", "-o", own / "built", "--compile", "--no-cache")
    outside = {"save_as_external_data": True, "location": "w"}
    save(own / "raw.onnx", [node("Mul", "x w", "y")], {"w": noise(4, 4096)}, [1, 1], **outside)
    session, built = ingot.Session(own / "raw.onnx"), ingot.load(own / "built")
    monkeypatch.setenv("INGOT_CACHE", "/dev/null")
    uncached = ingot.load(own / "plain")

    def results():
        [y] = session.run(None, {"x": np.float32([[2]])})
        return y.tolist(), built.embed("a dog").tolist(), uncached.embed("a dog").tolist()

    expected = results()
    for path in own.rglob("*"):
        if path.is_file():
            damage(path)
    assert results() == expected


def test_a_session_never_mixes_old_weights_with_new(tmp_path):
    """Axes of one name and two sizes need a second plan, for which the files are read again."""
    nodes, weights = [node("MatMul", "x w", "y")], {"w": noise(32, 32)}
    outside = {"save_as_external_data": True, "location": "w"}
    model = save(tmp_path / "m.onnx", nodes, weights, ["n", "n"], **outside)
    early, late, x = ingot.Session(model), ingot.Session(model), noise(2, 32)
    assert np.allclose(early.run(None, {"x": x})[0], x @ weights["w"], atol=1e-4)
    (tmp_path / "new").write_bytes((2 * weights["w"]).tobytes())
    (tmp_path / "new").rename(tmp_path / "w")
    with pytest.raises(ingot.DataError, match="w changed since it was loaded"):
        late.run(None, {"x": x})


@pytest.mark.parametrize("is_marked", [True, False])
def test_external_data_in_the_store_that_repositories_share(tmp_path, is_marked):
    snapshot = tmp_path / "models--a--b/snapshots/0"
    snapshot.mkdir(parents=True)
    model = layers(snapshot / "model.onnx", save_as_external_data=True, location="data")
    expected = ingot.Session(model).run(None, {"x": noise(1, 4, 32)})
    for name, blob in [("model.onnx", "blobs/aa/aa1"), ("data", "blobs/bb/bb1")]:
        (tmp_path / blob).parent.mkdir(parents=True)
        (snapshot / name).rename(tmp_path / blob)
        (snapshot / name).symlink_to(tmp_path / blob)
    if is_marked:
        (tmp_path / "blobs/.huggingface-shared-blobs").write_text("1\n")
        assert np.array_equal(ingot.Session(model).run(None, {"x": noise(1, 4, 32)}), expected)
    else:
        with pytest.raises(ingot.Error, match="leads out"):
            ingot.Session(model)
