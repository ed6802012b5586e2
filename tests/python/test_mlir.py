"""The Torch-MLIR importer, beside the one that IREE ships."""

import math
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

import ingot
from iree_tools import compiled, normalised, reference_import
from text_graphs import NODE_TESTS, noise, parse, stored_tensors


@pytest.fixture
def imported(tmp_path):
    def run(model, **options):
        onnx.save(model, tmp_path / "in.onnx")
        run.report = ingot.export(tmp_path / "in.onnx", run.path, **options)
        return run.path.read_text()

    run.path = tmp_path / "out.mlir"
    return run


@pytest.fixture
def same(imported):
    def check(model, **options):
        text = imported(model, **options)
        assert normalised(text) == normalised(reference_import(model, **options))
        return text

    return check


def returning(*tensors):
    """A model whose outputs are its initializers."""
    outputs = [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in tensors]
    return helper.make_model(helper.make_graph([], "constants", [], outputs, tensors))


def with_attribute(attribute):
    model = parse("g (float[1] x) => (float[1] y) { [odd] y = custom.Op(x) }", domains=["custom"])
    model.graph.node[0].attribute.append(attribute)
    return model


def differing_node_tests(cases, path, **options):
    compared, different = 0, []
    for case in cases:
        try:
            expected = reference_import(onnx.load(case / "model.onnx"), **options)
        except Exception:
            continue
        compared += 1
        ingot.export(case / "model.onnx", path, **options)
        if normalised(path.read_text()) != normalised(expected):
            different.append(case.name)
    print(f"{compared} of {len(cases)} were compared")
    assert compared > 0.9 * len(cases)
    return different


def test_a_sample_of_the_node_tests(tmp_path):
    assert differing_node_tests(NODE_TESTS[::8], tmp_path / "out.mlir") == []


@pytest.mark.slow
@pytest.mark.parametrize("expand_functions", [False, True])
def test_every_node_test(expand_functions, tmp_path):
    path = tmp_path / "out.mlir"
    assert differing_node_tests(NODE_TESTS, path, expand_functions=expand_functions) == []


@pytest.mark.parametrize(
    "name",
    [
        "test_mvn",
        *(
            pytest.param(f"test_{name}", marks=pytest.mark.slow)
            for name in ["if", "cast_FLOAT_to_DOUBLE", "gemm_all_attributes", "clip_default_max"]
        ),
    ],
)
def test_iree_runs_node_tests(name, tmp_path):
    case = NODE_TESTS[0].with_name(name)
    ingot.export(case / "model.onnx", tmp_path / "out.mlir", opset=17)
    results = compiled(tmp_path / "out.mlir")(stored_tensors(case, "input"))
    for result, expected in zip(results, stored_tensors(case, "output"), strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-3, atol=1e-6, strict=True)


INLINE = ["FLOAT", "DOUBLE", "BOOL", "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT32", "UINT64"]
FLOAT8 = ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"]
RAW_ONLY = ["FLOAT16", "BFLOAT16", "UINT16", "INT4", "UINT4", "COMPLEX64", "COMPLEX128", *FLOAT8]


@pytest.mark.parametrize("kind", INLINE + RAW_ONLY)
def test_constants_of_each_type(kind, same, imported):
    number = getattr(TensorProto, kind)
    dtype = helper.tensor_dtype_to_np_dtype(number)
    shapes = {"scalar": [], "empty": [2, 0], "small": [1, 3], "large": [40, 30]}
    arrays = {
        name: (np.arange(1, 1 + math.prod(shape)) % 7)
        .astype(np.float32)
        .astype(dtype)
        .reshape(shape)
        for name, shape in shapes.items()
    }
    raw = same(returning(*(numpy_helper.from_array(a, name) for name, a in arrays.items())))
    typed = returning(
        *(helper.make_tensor(n, number, a.shape, a.ravel()) for n, a in arrays.items())
    )
    if kind in INLINE:
        same(typed)
    else:
        assert imported(typed) == raw


@pytest.mark.parametrize("kind", ["STRING", "FLOAT4E2M1", "INT2"])
def test_constants_that_torch_mlir_lacks(kind, imported):
    values = [b"a"] if kind == "STRING" else [1]
    with pytest.raises(ingot.DataError, match=f"(?i)odd.*Torch-MLIR has no.*{kind}"):
        imported(returning(helper.make_tensor("odd", getattr(TensorProto, kind), [1], values)))
    assert not imported.path.exists()


def test_external_data(tmp_path):
    model = parse("g (float[3,40] x) => (float[3,30] y) { y = MatMul(x, w) }", w=noise(40, 30))
    expected = normalised(reference_import(model))
    onnx.save(model, tmp_path / "in.onnx", save_as_external_data=True, location="weights")
    ingot.export(tmp_path / "in.onnx", tmp_path / "out.mlir")
    assert normalised((tmp_path / "out.mlir").read_text()) == expected

    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "weights").rename(tmp_path / "elsewhere/weights")
    with pytest.raises(ingot.DataError, match="weights"):
        ingot.export(tmp_path / "in.onnx", tmp_path / "moved.mlir")
    ingot.export(tmp_path / "in.onnx", tmp_path / "moved.mlir", data_folder=tmp_path / "elsewhere")
    assert normalised((tmp_path / "moved.mlir").read_text()) == expected


def test_shapes_sequences_and_optionals(same, imported):
    text = same(
        parse("""g (float[n,0,?] x, int64[?] s, seq(float[2]) list, optional(seq(int8[n])) maybe)
                   => (float[?] y, seq(float[2]) same, bool has) {
                 any = Reshape(x, s)  y = Relu(any)  same = Identity(list)
                 has = OptionalHasElement(maybe) }""")
    )
    assert "!torch.vtensor<[?,0,?],f32>" in text
    assert "!torch.optional<list<vtensor<[?],si8>>>" in text
    [note] = imported.report.notes
    assert 'the rank of "any" is unknown' in note


def test_a_value_without_a_type_is_named_if_it_is_used(same, imported):
    body = "g (float[1] x) => (float[1] y) { a, unused = custom.F(x)  y = custom.G(a) }"
    assert "opset_versions = {custom = 1 : si64}" in same(parse(body, domains=["custom"]))
    assert imported.report.notes == ['the type of "a" is unknown, so it is written as !torch.none']


FLOATS = [math.inf, -math.inf, math.nan, -0.0, 1e-45, 1e-38, 0.1, 16777216.0, 3.4028234e38]
STRINGS = [b'say "hi"', b"two\nlines\\", b"\xff\xfe\x00", "é".encode(), b""]
TENSORS = [numpy_helper.from_array(noise(2)), helper.make_tensor("", 1, [len(FLOATS)], FLOATS)]


@pytest.mark.parametrize(
    ("kind", "values"),
    [("FLOAT", FLOATS), ("INT", [-(2**63), 2**63 - 1]), ("STRING", STRINGS), ("TENSOR", TENSORS)],
)
def test_attributes(kind, values, same):
    many = getattr(onnx.AttributeProto, kind + "S")
    model = with_attribute(helper.make_attribute("z all", values))
    model.graph.node[0].attribute.append(helper.make_attribute("none", [], attr_type=many))
    model.graph.node[0].attribute.extend(
        helper.make_attribute(f"a{i}", v) for i, v in enumerate(values)
    )
    same(model)


GRAPH = parse("b () => (float y) { y = Constant<value_float = 1.0>() }").graph
SPARSE = helper.make_sparse_tensor(
    helper.make_tensor("v", 1, [1], [1]), helper.make_tensor("i", 7, [1], [0]), [2]
)
TYPE = helper.make_tensor_type_proto(1, [1])


@pytest.mark.parametrize("value", [[GRAPH], SPARSE, [SPARSE], TYPE, [TYPE]])
def test_rejected_attributes(value, imported):
    with pytest.raises(ingot.DataError, match=r'Op "odd": attribute "bad": Torch-MLIR has no'):
        imported(with_attribute(helper.make_attribute("bad", value)))


WIRING = {
    "Clip without min": 'g (float[2] x, float top) => (float[2] y) { y = Clip(x, "", top) }',
    "unnamed first output": """g (float[1,1,2] x, float[1,4,2] w, float[1,4,1] r)
        => (float[1,1,1] h) { "", h = LSTM<hidden_size = 1>(x, w, r) }""",
    "unnamed output, then omitted input": """g (float[2] x, float top) => (float[2] y)
        { a, "" = Dropout(x)  y = Clip(a, "", top) }""",
    "odd outputs": """g (float[2] x) => (float[2] y, float[2] y, float[2] x, float[1] w)
        <float[1] w = {2}> { y = Relu(x) }""",
    "input with an initializer": """g (float[1] w, float[2] x) => (float[2] y)
        <float[1] w = {2}> { y = Add(x, w) }""",
    "If": """g (bool c, float[2] x) => (float[2] y) { y = If(c) <
        then_branch = t () => (float[2] a) { a = Relu(x) },
        else_branch = e () => (float[2] b) { b = Neg(x) }> }""",
    "If in Loop": """g (int64 n, float[2] x) => (float[2] y) { y = Loop(n, "", x) <
        body = b (int64 i, bool c, float[2] v) => (bool go, float[2] next) { go = Identity(c)
            next = If(c) <then_branch = t () => (float[2] p) <float k = {2}> { p = Mul(v, k) },
                          else_branch = e () => (float[2] q) { q = Add(v, x) }> }> }""",
    "Scan": """g (float[3,2] rows, float[2] x) => (float[2] y, float[3,2] all) {
        y, all = Scan(x, rows) <num_scan_inputs = 1, body = b (float[2] s, float[2] row)
            => (float[2] t, float[2] u) { t = Add(s, row)  u = Mul(t, x) }> }""",
}


@pytest.mark.parametrize("name", WIRING)
def test_wiring(name, same):
    same(parse(WIRING[name]))


def test_an_inner_name_hides_an_outer_one(imported):
    def loop(inner):
        return parse(f"""g (int64 n, float[2] x) => (float[2] y) {{ y = Loop(n, "", x) <
            body = b (int64 i, bool c, float[2] {inner}) => (bool go, float[2] next)
            {{ go = Identity(c)  next = Neg({inner}) }}> }}""")

    assert normalised(imported(loop("x"))) == normalised(reference_import(loop("own")))


def test_names(same, imported):
    tensors = [numpy_helper.from_array(noise(2, seed=i), name) for i, name in enumerate(NAMES)]
    model = returning(*tensors)
    model.graph.name = "a graph's name"
    for i in range(2):
        unnamed = numpy_helper.from_array(noise(3, seed=i))
        model.graph.node.append(helper.make_node("Constant", [], [f"c{i}"], value=unnamed))
    text = imported(model)
    assert text.isascii()
    assert imported(model) == text
    for key in ["_a_b", "_a_b_1", "_a_b_1_1", "_1st", "___", "_fc.weight", "_", "__1"]:
        assert text.count(f"dense_resource<{key}>") == 1
    model.graph.initializer[4].name = model.graph.output[4].name = "ascii"
    assert normalised(text) == normalised(same(model))


NAMES = ["a/b", "a:b", "_a_b_1", "1st", "é", "fc.weight"]


def test_equal_calls_share_a_function(same):
    model = parse("""g (float[1,2,3,3] x, float[2,2,3,3] z) => (float[1,2,3,3] b, float[2,2,3,3] c)
        { a = MeanVarianceNormalization(x)  b = MeanVarianceNormalization(a)
          c = MeanVarianceNormalization(z) }""")
    assert same(model).count("func.func private") == 2


def test_local_functions_are_inlined(imported):
    text = """g (float[2] x) => (float[2] y) { y = local.Leak<slope = 0.5>(x) }
        <domain: "local", opset_import: ["": 17]>
        Leak<slope>(a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }"""
    plain = "g (float[2] x) => (float[2] y) { y = LeakyRelu<alpha = 0.5>(x) }"
    expected = reference_import(parse(plain, domains=["local"]))
    assert normalised(imported(parse(text, domains=["local"]))) == normalised(expected)


def test_the_opset_is_only_raised(imported):
    model = parse("g (float[1,2] x) => (float[2] y) { y = Squeeze<axes = [0]>(x) }", opset=11)
    expected = reference_import(onnx.version_converter.convert_version(model, 17))
    assert normalised(imported(model, opset=17)) == normalised(expected)
    assert "opset_version = 11" in imported(model, opset=9)
    assert imported.report.notes == ["the model keeps its newer opset, 11"]


def test_an_invalid_model_is_refused(imported):
    with pytest.raises(ingot.DataError, match=r"not valid ONNX.*topologically"):
        imported(parse("g (float[1] x) => (float[1] y) { y = Relu(a)  a = Relu(x) }"))


def with_parameters():
    model = parse(
        """g (float[1] x, float[100] z) => (float[99] a, float[100] b, int32[100] c) {
           a = Add(x, few)  scaled = Mul(z, unnamed)  b = Add(scaled, many)  c = Neg(counts) }""",
        few=noise(99),
        many=noise(100, seed=1),
        counts=np.arange(100, dtype=np.int32),
    )
    unnamed = numpy_helper.from_array(noise(100, seed=2))
    model.graph.node.insert(0, helper.make_node("Constant", [], ["unnamed"], value=unnamed))
    model.graph.initializer[1].name = model.graph.node[3].input[1] = "w:0"
    return model


def test_parameters(imported, tmp_path):
    model = with_parameters()
    text = imported(model, parameters=ingot.Parameters())
    assert '#stream.parameter.named<"model"::"counts"> : tensor<100xi32>' in text
    assert "dense_resource<few>" in text
    archive = tmp_path / "out_params.safetensors"
    assert imported.report.files == [imported.path, archive]
    stored = load_file(archive)
    assert set(stored) == {"w_0", "counts", "unnamed"}
    np.testing.assert_array_equal(stored["w_0"], noise(100, seed=1), strict=True)

    feed = {"x": noise(1), "z": noise(100, seed=3)}
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    for result, wanted in zip(
        compiled(imported.path, archive)(feed.values()), expected, strict=True
    ):
        np.testing.assert_allclose(result, wanted, atol=1e-6, strict=True)


def test_parameters_are_those_of_the_reference_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = with_parameters()
    model.graph.node[0].attribute[0].t.name = "named"
    onnx.save(model, "in.onnx")
    flags = "--externalize-params --params-scope s --num-elements-threshold 99"
    flags = ["in.onnx", *flags.split(), "--externalize-inputs-threshold", "1"]
    subprocess.run(["ingot", "export", *flags, "-o", "ours.mlir"], check=True)
    from iree.compiler.tools.import_onnx.__main__ import main, parse_arguments

    main(parse_arguments([*flags, "--no-save-params", "-o", "theirs.mlir"]))
    ours, theirs = ((tmp_path / f"{name}.mlir").read_text() for name in ("ours", "theirs"))
    assert normalised(ours) == normalised(theirs)
