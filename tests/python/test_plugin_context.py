"""EPContext models: compiled ahead of time by the execution provider, and loaded again."""

import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as host

from benchmarks.plugin_sessions import PROVIDER, devices, open_session, partitions, session_options
from plugin_models import DIAMOND, assert_agrees, cpu_outputs, linear
from text_graphs import noise, parse

FEED = {"x": noise(5, 64)}


def compile_model(model, folder, embed, options=None):
    """The source is deleted, and the result is moved."""
    (folder / "made").mkdir()
    onnx.save(model, folder / "source.onnx")
    compiler = onnxruntime.ModelCompiler(
        session_options(options, alone=False),
        folder / "source.onnx",
        embed_compiled_data_into_model=embed,
    )
    compiler.compile_to_file(str(folder / "made/model.onnx"))
    (folder / "source.onnx").unlink()
    return (folder / "made").rename(folder / "moved") / "model.onnx"


def edit(path, name, change):
    model = onnx.load(path)
    [attribute] = [each for each in model.graph.node[0].attribute if each.name == name]
    attribute.s = change(attribute.s)
    onnx.save(model, path)


@pytest.mark.parametrize("embed", [False, True])
def test_round_trip(embed, tmp_path):
    path = compile_model(linear(), tmp_path, embed)
    assert len(list(path.parent.iterdir())) == (1 if embed else 2)
    assert len(onnx.load(path).graph.initializer) == 0
    assert_agrees(open_session(path), linear().SerializeToString(), FEED)
    from_memory = open_session(path.read_bytes(), config={"ep.context_file_path": str(path)})
    assert_agrees(from_memory, linear().SerializeToString(), FEED)


@pytest.mark.parametrize("embed", [False, True])
def test_several_partitions(embed, tmp_path):
    model = parse(DIAMOND, domains=["com.microsoft"])
    session = open_session(compile_model(model, tmp_path, embed), alone=False)
    assert partitions(session) == [["EPContext"], ["EPContext"]]
    assert_agrees(session, model.SerializeToString(), {"x": noise(2, 3)})


def test_a_session_writes_one_beside_its_model(tmp_path):
    onnx.save(linear(), tmp_path / "m.onnx")
    open_session(tmp_path / "m.onnx", config={"ep.context_enable": "1"})
    assert_agrees(open_session(tmp_path / "m_ctx.onnx"), tmp_path / "m.onnx", FEED)


def test_the_arithmetic_is_kept_unless_another_is_asked_for(tmp_path):
    path = compile_model(linear(), tmp_path, True, {"compute": "int8"})
    [rounded] = open_session(linear().SerializeToString(), {"compute": "int8"}).run(None, FEED)
    np.testing.assert_array_equal(open_session(path).run(None, FEED)[0], rounded)
    assert_agrees(open_session(path, {"compute": "fp32"}), linear().SerializeToString(), FEED)


ELSEWHERE = """
import sys, numpy
from onnxruntime.capi import onnxruntime_pybind11_state as host
from benchmarks.plugin_sessions import devices, open_session
numpy.save(sys.argv[2], open_session(sys.argv[1]).run(None, {"x": numpy.load(sys.argv[2])})[0])
print(host.get_model_compatibility_for_ep_devices(devices(), sys.argv[3]).name)
"""


def test_another_cpu_compiles_it_again(tmp_path):
    path = compile_model(linear(), tmp_path, False, {"compute": "int16"})
    metadata = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    info = metadata[f"ep_compatibility_info.{PROVIDER}"]
    verdict = host.get_model_compatibility_for_ep_devices
    assert verdict(devices(), info).name == "EP_SUPPORTED_OPTIMAL"
    assert verdict(devices(), "ingot partition 2; 0").name == "EP_UNSUPPORTED"

    np.save(tmp_path / "x.npy", FEED["x"])
    command = [sys.executable, "-c", ELSEWHERE, path, tmp_path / "x.npy", info]
    printed = subprocess.check_output(command, env=os.environ | {"INGOT_ISA": "portable"})
    assert printed.strip() == b"EP_SUPPORTED_PREFER_RECOMPILATION"
    [expected] = cpu_outputs(linear().SerializeToString(), FEED)
    np.testing.assert_allclose(np.load(tmp_path / "x.npy"), expected, atol=1e-3)


def flipped(payload):
    return payload[:-9] + bytes([payload[-9] ^ 1]) + payload[-8:]


@pytest.mark.parametrize("embed", [False, True])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda payload: payload[:-100], "cut off"),
        (flipped, "damaged"),
        (lambda _: b"x", "cut off"),
    ],
)
def test_a_damaged_payload(embed, damage, message, tmp_path):
    path = compile_model(linear(), tmp_path, embed)
    if embed:
        edit(path, "ep_cache_context", damage)
    else:
        [file] = path.parent.glob("*.bin")
        file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(host.InvalidGraph, match=message):
        open_session(path)


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_a_payload_outside_the_folder(way, tmp_path):
    path = compile_model(linear(), tmp_path, False)
    outside = shutil.move(next(path.parent.glob("*.bin")), tmp_path / "outside.bin")
    (path.parent / "link.bin").symlink_to(outside)
    name = {"relative": "../outside.bin", "absolute": str(outside), "link": "link.bin"}[way]
    edit(path, "ep_cache_context", lambda _: name.encode())
    with pytest.raises(host.InvalidGraph, match="folder"):
        open_session(path)


def test_another_providers_context_is_left_alone(tmp_path):
    path = compile_model(linear(), tmp_path, True)
    edit(path, "source", lambda _: b"OtherExecutionProvider")
    with pytest.raises(Exception, match="EPContext"):
        open_session(path, alone=False)


def test_it_is_not_compiled_twice(tmp_path):
    path = compile_model(linear(), tmp_path, True)
    with pytest.raises(Exception, match="already"):
        open_session(path, config={"ep.context_enable": "1"})
