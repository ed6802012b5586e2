"""Optimising and each precision, beside ONNX Runtime and NumPy."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import ingot
import tiny_image_models
import tiny_models
from toolchain import (
    complaint,
    convolutions,
    in_onnxruntime,
    layers,
    node,
    noise,
    operators,
    relative_error,
    report,
    save,
)

RANDOM = ["--calibration-data", "random", "--samples", "16"]
# The flags, and the error that the precision may have.
PRECISIONS = {
    "fp32": ([], 1e-5),
    "fp16": ([], 3e-3),
    "dynamic": ([], 0.04),
    "int8": (RANDOM, 0.08),
    "w8a16": (RANDOM, 0.04),
    "int4": (["--block-size", "16"], 0.25),
}


def quantize(model, precision, *flags, code=0):
    out = model.with_name("quantized.onnx")
    return out, report("quantize", model, "-o", out, "--precision", precision, *flags, code=code)


def constants(path):
    return {each.name: numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}


def assert_close(source, built, feed, limit):
    theirs = in_onnxruntime(built, feed)
    assert relative_error(theirs, in_onnxruntime(source, feed)) < limit
    assert relative_error(ingot.Session(built).run(None, feed)[0], theirs) < max(limit / 4, 2e-3)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(("make", "shape"), [(layers, (2, 4, 32)), (convolutions, (2, 3, 8, 8))])
def test_each_precision(precision, make, shape, tmp_path):
    flags, limit = PRECISIONS[precision]
    source = make(tmp_path / "source.onnx")
    build = report("build", source, "-o", tmp_path / "out", "--precision", precision, *flags)
    built = tmp_path / "out/model.onnx"
    assert_close(source, built, {"x": noise(*shape)}, limit)
    assert build["precision"] == report("inspect", built)["precision"] == precision
    assert onnx.load(built).metadata_props == onnx.load(source).metadata_props
    assert onnx.load(built).graph.input == onnx.load(source).graph.input


@pytest.mark.parametrize("precision", PRECISIONS)
def test_each_precision_of_a_transformer_compiles_and_runs(precision, tmp_path):
    tiny_models.save(tmp_path / "bert", "bert")
    flags, limit = PRECISIONS[precision]
    out = tmp_path / "out"
    report("build", tmp_path / "bert", "-o", out, "--precision", precision, *flags, "--compile")
    assert report("inspect", out / "model.ingot")["precision"] == precision
    assert "compiled already" in complaint("compile", out / "model.ingot", code=3)
    texts = ["the harbour of a city", "a dog"]
    exact = ingot.load(tmp_path / "bert", compute="fp32").embed(texts)
    assert relative_error(ingot.load(out).embed(texts), exact) < max(2 * limit, 1e-3)
    ids = np.array([[0, 7, 9, 2], [0, 8, 2, 1]])
    feed = {"input_ids": ids, "attention_mask": (ids != 1).astype(int), "token_type_ids": ids * 0}
    report("export", tmp_path / "bert", "-o", tmp_path / "export.onnx")
    assert_close(tmp_path / "export.onnx", out / "model.onnx", feed, 2 * limit)


def test_balancing_tames_a_large_channel(tmp_path):
    model = tiny_models.build("bert")
    model.embeddings.LayerNorm.weight.data[0] *= 60
    for name, weights in model.encoder.layer[0].attention.self.named_parameters():
        if name.endswith("weight"):
            weights.data[:, 0] /= 60
    model.save_pretrained(source := tmp_path / "source")
    tiny_models.tokenizer().save_pretrained(source)

    def noise_of_values(*flags):
        report(
            "build",
            source,
            "-o",
            tmp_path / "out",
            "--precision",
            "dynamic",
            "--max-drop",
            "1",
            *flags,
        )
        found = report("compare", source, tmp_path / "out", "--layers")["layers"]
        [layer] = (
            each for each in found if each["node"] == "encoder.layer.0.attention.self.value/MatMul"
        )
        return layer["mse"]

    assert noise_of_values() < noise_of_values("--no-balance") / 10


def test_onnxruntime_forms_integer_kernels(tmp_path):
    for make, shape in [(layers, (1, 4, 32)), (convolutions, (1, 3, 8, 8))]:
        out = tmp_path / make.__name__
        report("build", make(tmp_path / "a.onnx"), "-o", out, "--precision", "int8", *RANDOM)
        in_onnxruntime(out / "model.onnx", {"x": noise(*shape)}, tmp_path / "fused.onnx")
        fused = set(operators(tmp_path / "fused.onnx"))
        assert not fused & {"Conv", "FusedConv", "MatMul", "Gemm", "FusedGemm"}
    assert {"QLinearConv", "QLinearAdd", "QGemm"} <= fused


def test_images_calibrate_through_the_models_preprocessing(tmp_path):
    tiny_image_models.save("resnet", "ForImageClassification", tmp_path / "resnet")
    (tmp_path / "images").mkdir()
    for name, file in zip(
        ["a.jpg", "b.PNG", "c.JPEG"], tiny_image_models.photographs(), strict=True
    ):
        (tmp_path / "images" / name).write_bytes(file)
        (tmp_path / "images" / f"._{name}").write_bytes(b"\0\5\x16\7")
    flags = ["--precision", "int8", "--calibration-data", tmp_path / "images"]
    build = report("build", tmp_path / "resnet", "-o", tmp_path / "out", *flags)
    assert build["verification"]["quantize"]["calibration_samples"] == 3
    nodes = onnx.load(tmp_path / "out/model.onnx").graph.node
    assert all(each.name.startswith("resnet.") for each in nodes if each.op_type == "Conv")
    models = (ingot.load(tmp_path / name) for name in ("resnet", "out"))
    exact, result = (model.classify(tmp_path / "images/a.jpg")[0] for model in models)
    assert result["label"] == exact["label"]
    (tmp_path / "images/d.gif").write_bytes(b"GIF89a")
    assert "d.gif" in complaint(
        "build", tmp_path / "resnet", "-o", tmp_path / "out", *flags, code=3
    )


def test_scales_follow_the_formulas(tmp_path):
    w = np.array([[127, 0], [0.5, 0], [1.5, 0], [-2.5, 0]], np.float32)
    model = save(tmp_path / "a.onnx", [node("Gemm", "x w b", "y")], {"w": w, "b": w[0]}, ["n", 4])
    np.savez(tmp_path / "x.npz", x=np.array([[-1, 0, 1, 2], [0, 4.1, 0, 0]], np.float32))
    out, _ = quantize(model, "int8", "--calibration-data", tmp_path / "x.npz", "--max-drop", "1")
    found = constants(out)
    assert found["w_quantized"].tolist() == [[127, 0], [0, 0], [2, 0], [-2, 0]]
    assert found["w_scale"].tolist() == [1, 1]
    assert (found["x_scale"], found["x_zero_point"]) == (pytest.approx(0.02), 50)
    assert found["b_quantized"].tolist() == [6350, 0]
    assert found["b_quantized"].dtype == np.int32


def test_percentile_clips_an_outlier(tmp_path):
    x = np.random.default_rng(0).uniform(0, 1, (2, 20000, 32)).astype(np.float32)
    x[0, 0, 0] = 100
    np.savez(tmp_path / "x.npz", x=x)
    nodes = [node("MatMul", "x w", "y")]
    model = save(tmp_path / "a.onnx", nodes, {"w": noise(32, 4)}, ["n", "m", 32], rank=3)
    for method, high in [("minmax", 100), ("percentile", 1)]:
        flags = ["--calibration-method", method, "--calibration-save", tmp_path / "ranges.json"]
        quantize(model, "int8", "--calibration-data", tmp_path / "x.npz", "--max-drop", "2", *flags)
        ranges = json.loads((tmp_path / "ranges.json").read_text())["ranges"]
        assert ranges["x"] == pytest.approx([0, high], abs=100 / 2048)


W = noise(24, 24) / 5
AWKWARD = {
    "an all-zero channel": ([node("MatMul", "x w", "y")], {"w": W * (np.arange(24) > 0)}),
    "a constant activation": (
        [node("Sub", "x x", "zero"), node("Gemm", "zero w b", "y")],
        {"w": W, "b": noise(24)},
    ),
    "a huge bias": ([node("Gemm", "x w b", "y")], {"w": W * 1e-6, "b": noise(24) * 1e4}),
    "a shared weight": (
        [node("Gemm", "x w", "a"), node("Gemm", "a w", "b", transB=1), node("MatMul", "b w", "y")],
        {"w": W},
    ),
    "transB": ([node("Gemm", "x w b", "y", transB=1)], {"w": W[:10], "b": noise(10)}),
    "a mask": (
        [
            node("MatMul", "x w", "a"),
            node("Add", "a mask", "b"),
            node("Softmax", "b", "c"),
            node("MatMul", "c w", "y"),
        ],
        {"w": W, "mask": np.array([0] * 20 + [-np.inf, -3e38] * 2, np.float32)},
    ),
}


@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize("opset", [11, 17])
def test_awkward_graphs(case, opset, tmp_path):
    """K is 24, which no block size divides."""
    model = save(tmp_path / "a.onnx", *AWKWARD[case], ["n", 24], opset=opset)
    for precision, (flags, limit) in list(PRECISIONS.items())[1:]:
        out, result = quantize(model, precision, *flags, "--max-drop", "1")
        assert not result["left_in_float"]
        assert_close(model, out, {"x": noise(3, 24) * 0.8}, limit)


@pytest.mark.parametrize(
    ("precision", "flags"),
    [
        ("int4", ["--asymmetric-weights", "--block-size", "16"]),
        ("dynamic", ["--weight-type", "uint8", "--asymmetric-weights"]),
        ("dynamic", ["--reduce-range", "--per-tensor"]),
        ("int8", ["--activation-type", "int8", "--per-tensor", *RANDOM]),
    ],
)
def test_variants(precision, flags, tmp_path):
    model = layers(tmp_path / "a.onnx", width=48)
    out, _ = quantize(model, precision, *flags, "--max-drop", "1")
    assert_close(model, out, {"x": noise(2, 4, 48)}, 1.5 * PRECISIONS[precision][1])
    if "--reduce-range" in flags:
        assert abs(constants(out)["w0_quantized"]).max() == 64


def test_nan_in_calibration_names_its_tensor(tmp_path):
    nodes = [node("Sqrt", "x", "root"), node("MatMul", "root w", "y")]
    _, result = quantize(
        save(tmp_path / "a.onnx", nodes, {"w": W}, ["n", 24]), "int8", *RANDOM, code=3
    )
    assert '"root" holds NaN' in result["error"]["message"]


@pytest.mark.parametrize("precision", ["dynamic", "fp16"])
def test_a_quantised_model_is_not_quantised_again(precision, tmp_path):
    out, _ = quantize(layers(tmp_path / "a.onnx"), precision)
    again = ["-o", tmp_path / "again.onnx", "--precision", "int4"]
    assert "quantised already" in complaint("quantize", out, *again, code=3)
    build = report("build", out, *again)
    assert build["precision"] == precision
    assert "quantised already" in build["stages"][3]["reason"]


def sensitive(path):
    """One channel between two layers is a thousand times the others, and then hardly counts."""
    weights = {f"w{i}": noise(32, 32, seed=i) / 6 for i in range(12)}
    weights["w6"][:, 0] *= 1000
    weights["w7"][0] /= 1000
    names = ["x"] + [f"product{i}" for i in range(12)]
    nodes = [node("MatMul", f"{names[i]} w{i}", names[i + 1]) for i in range(12)]
    return save(path, nodes, weights, ["n", 32])


def test_an_offset_of_all_logits_hides_no_loss(tmp_path):
    def loss(offset):
        model = tiny_models.build("bert", "token")
        model.classifier.bias.data += offset
        model.save_pretrained(source := tmp_path / str(offset))
        tiny_models.tokenizer().save_pretrained(source)
        _, result = quantize(source, "int4", "--max-drop", "1")
        return result["verification"]["drop"]

    assert loss(100) == pytest.approx(loss(0), rel=0.01)


def test_the_gate_finds_a_sensitive_layer(tmp_path):
    model = sensitive(tmp_path / "a.onnx")
    out, _ = quantize(model, "dynamic", "--max-drop", "2")
    assert report("compare", model, out, "--layers")["layers"][0]["node"] == "product7"
    report("compare", model, out, "--min-cosine", "0.99", code=1)
    out, result = quantize(model, "dynamic")
    assert result["verification"]["reverted"] == ["product7"]
    assert result["verification"]["measure"] == "output similarity"
    report("compare", model, out, "--min-cosine", "0.99")
    before = out.read_bytes()
    _, result = quantize(model, "dynamic", "--max-drop", "0%", code=1)
    assert "--max-drop" in result["error"]["message"]
    _, result = quantize(model, "dynamic", "--search-seconds", "0", code=1)
    assert "with 0 of" in result["error"]["message"]
    assert "--search-seconds" in result["error"]["message"]
    assert out.read_bytes() == before


def test_optimize_folds_and_fuses(tmp_path):
    model, out = convolutions(tmp_path / "a.onnx"), tmp_path / "b.onnx"
    assert report("optimize", model, "--dry-run")["passes"]["convolutions"] == ["norm"]
    report("optimize", model, "-o", out)
    assert operators(out) == ["Conv", "Relu", "MaxPool", "Conv", "Add", "Flatten", "Gemm"]
    report("optimize", model, "-o", out, "--disable", "gemm")
    assert operators(out)[-2:] == ["MatMul", "Add"]


def test_optimize_keeps_random_nodes_and_halves(tmp_path):
    nodes = [
        node("RandomNormalLike", "x", "chance"),
        node("Cast", "chance", "half", to=10),
        node("Add", "half half", "sum"),
        node("Cast", "sum", "y", to=1),
    ]
    model = save(tmp_path / "a.onnx", nodes, {}, ["n", 3])
    report("optimize", model, "-o", out := tmp_path / "b.onnx")
    assert onnx.load(out).graph.node == onnx.load(model).graph.node


def test_optimize_sees_past_operators_that_the_engine_expands(tmp_path):
    six = onnx.numpy_helper.from_array(np.array(6, np.float32))
    nodes = [
        node("Constant", "", "six", value=six),
        onnx.helper.make_node("Clip", ["x", "", "six"], ["clipped"]),
        node("HardSwish", "clipped", "swish"),
        node("Conv", "swish w", "convolved"),
        node("Mul", "convolved six", "y"),
    ]
    model = save(tmp_path / "a.onnx", nodes, {"w": noise(2, 3, 1, 1)}, ["n", 3, 4, 4], rank=4)
    report("optimize", model, "-o", out := tmp_path / "b.onnx")
    assert operators(out) == ["Clip", "HardSwish", "Conv"]
    assert_close(model, out, {"x": noise(2, 3, 4, 4)}, 1e-5)


@pytest.mark.parametrize(
    ("opset", "expected"),
    [(13, None), (17, ["LayerNormalization", "Div", "Erf", "Add", "Mul", "Mul"])],
)
def test_optimize_keeps_the_opset(opset, expected, tmp_path):
    numbers = {"two": 2, "tiny": 1e-5, "root": 2**0.5, "one": 1, "half": 0.5}
    weights = {name: np.array(value, np.float32) for name, value in numbers.items()}
    nodes = [
        node("Transpose", "x", "there"),
        node("Transpose", "there", "back"),
        node("Cast", "back", "same", to=1),
        node("ReduceMean", "same", "mean", axes=[-1]),
        node("Sub", "same mean", "centred"),
        node("Pow", "centred two", "square"),
        node("ReduceMean", "square", "variance", axes=[-1]),
        node("Add", "variance tiny", "safe"),
        node("Sqrt", "safe", "deviation"),
        node("Div", "centred deviation", "unit"),
        node("Mul", "unit scale", "norm"),
        node("Div", "norm root", "a"),
        node("Erf", "a", "b"),
        node("Add", "b one", "c"),
        node("Mul", "norm c", "d"),
        node("Mul", "d half", "y"),
    ]
    model = save(tmp_path / "a.onnx", nodes, weights | {"scale": noise(8)}, ["n", 8], opset=opset)
    report("optimize", model, "-o", out := tmp_path / "b.onnx")
    assert operators(out) == (expected or operators(model)[3:])
    assert onnx.load(out).opset_import[0].version == opset
    assert_close(model, out, {"x": noise(3, 8)}, 1e-5)
    assert "needs opset 20" in complaint("optimize", model, "-o", out, "--enable", "gelu", code=2)
    report("build", model, "-o", tmp_path / "newer", "--opset", "20")
    assert operators(tmp_path / "newer/model.onnx") == ["LayerNormalization", "Gelu"]
