"""Seeded random graphs, made of single operators and of the formulas that the rules look for."""

import random

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

END = np.iinfo(np.int64).max
# Sizes for the symbols n and m. A graph is grown on the first pair.
SIZES = [(2, 3), (1, 1), (3, 2), (1, 5), (4, 4), (0, 3), (2, 0)]


def feed(n, m):
    chance = np.random.default_rng(0)
    return {
        "x": chance.normal(size=(n, m, 8)).astype(np.float32),
        "z": chance.normal(size=(n, 4, 8)).astype(np.float32),
        "i": chance.integers(-2, 2, size=(n, m)),
    }


def reference(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.enable_mem_reuse = False
    return onnxruntime.InferenceSession(model, options)


class GrowingGraph:
    """Nodes and constants, in the lists of those names."""

    def serialised(self, inputs, outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs or self.outputs]
        graph = helper.make_graph(self.nodes, "g", inputs, results, self.constants)
        opsets = [helper.make_opsetid("", 17)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()

    def name_of(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name


class RandomGraph(GrowingGraph):
    """Each step takes a value, and is kept if ONNX Runtime can run it."""

    sizes = SIZES
    feed = staticmethod(feed)

    def __init__(self, seed, steps=8):
        self.chance = random.Random(seed)
        self.pick = self.chance.choice
        self.nodes, self.constants = [], []
        self.values = feed(*SIZES[0])
        while len(self.values) < 3 + steps:
            names = list(self.values)
            x = names[-1] if self.chance.random() < 0.6 else self.pick(names)
            before = len(self.nodes), len(self.constants)
            name = self.pick(self.moves())(x, self.values[x].shape)
            if not name or not self.keep(name):
                del self.nodes[before[0] :], self.constants[before[1] :]
        made = list(self.values)[3:]
        self.outputs = sorted({made[-1], *self.chance.sample(made, 2)})

    def moves(self):
        return [getattr(self, name) for name in dir(self) if name.startswith("step_")]

    def keep(self, name):
        try:
            [value] = reference(self.model([name])).run(None, feed(*SIZES[0]))
        except Exception:
            return False
        # Large numbers would need a tolerance of their own.
        if value.size > 4000 or value.ndim > 5 or not np.all(np.abs(value) < 100):
            return False
        self.values[name] = value
        return True

    def model(self, outputs=None):
        inputs = [
            helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", "m", 8]),
            helper.make_tensor_value_info("z", TensorProto.FLOAT, ["n", 4, 8]),
            helper.make_tensor_value_info("i", TensorProto.INT64, ["n", "m"]),
        ]
        return self.serialised(inputs, outputs)

    def op(self, kind, *inputs, parts=1, **attributes):
        names = [f"v{len(self.nodes)}_{part}" for part in range(parts)]
        self.nodes.append(helper.make_node(kind, map(self.name_of, inputs), names, **attributes))
        return self.pick(names)

    def either_way(self, kind, a, b):
        return self.op(kind, *self.chance.sample([a, b], 2))

    def weights(self, *shape):
        return np.random.default_rng(len(self.nodes)).normal(size=shape) / 2

    def axis(self, shape):
        return self.pick([-1, self.chance.randint(-len(shape), max(0, len(shape) - 1))])

    def fitting(self, shape):
        """A shape that broadcasts with `shape`."""
        tail = shape[self.chance.randint(0, len(shape)) :]
        return [1] * self.pick([0, 0, 0, 1]) + [self.pick([1, size]) for size in tail]

    def size(self):
        """A list of one size, which is known only during a run."""
        source = self.pick([name for name, value in self.values.items() if value.ndim])
        size = self.op("Gather", self.op("Shape", source), [self.axis(self.values[source].shape)])
        kind = self.pick(["Identity", "Identity", "Add", "Sub", "Mul", "Div", "Min", "Max"])
        if kind == "Identity":
            return size
        return self.op(kind, size, self.pick([[1], [2], [-1], self.op("Shape", "x", end=1)]))

    def partner(self, x, shape):
        dtype = self.values[x].dtype
        filler = numpy_helper.from_array(np.array([self.pick([0, 1, 2])], dtype))
        return self.pick(
            [
                lambda: self.pick([name for name, v in self.values.items() if v.dtype == dtype]),
                lambda: (self.weights(*self.fitting(shape)) * 3).astype(dtype),
                lambda: self.op("ConstantOfShape", self.op("Shape", x), value=filler),
                lambda: np.full(self.fitting(shape), self.pick([0, 1, 2]), dtype),
            ]
        )()

    def step_unary(self, x, shape):
        of_reals = ["Relu", "Tanh", "Sigmoid"] if self.values[x].dtype.kind == "f" else []
        return self.op(self.pick(["Neg", "Abs", "Identity", "Not", *of_reals]), x)

    def step_binary(self, x, shape):
        kind = self.pick(["Add", "Add", "Mul", "Mul", "Sub", "Min", "Max", "And", "Or"])
        return self.either_way(kind, x, self.partner(x, shape))

    def step_choice(self, x, shape):
        kinds = ["Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"]
        if self.values[x].dtype.kind == "f":  # Rounding could tip a comparison of results.
            condition = self.op("Less", self.pick(["x", "z", self.size()]), self.pick([0.0, 2]))
        else:
            condition = self.either_way(self.pick(kinds), x, self.partner(x, shape))
        return self.op("Where", condition, *self.chance.sample([x, self.partner(x, shape)], 2))

    def step_cast(self, x, shape):
        kinds = [TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL]
        is_real = self.values[x].dtype.kind == "f"
        return self.op("Cast", x, to=kinds[0] if is_real else self.pick(kinds))

    def step_sizes(self, x, shape):
        scalar = self.op("Squeeze", self.size())
        counted = self.op("Range", self.pick([0, 0, 1, -2]), scalar, self.pick([1, 1, 2]))
        return self.pick([counted, scalar, self.op("Shape", x), self.op("Size", x)])

    def step_transpose(self, x, shape):
        order = self.chance.sample(range(len(shape)), len(shape))
        return shape and self.op("Transpose", x, perm=order)

    def step_reshape(self, x, shape):
        sizes = [self.pick([[0], [1], [2], [4], [8], self.size()]) for _ in range(len(shape))]
        sizes = sizes[: self.chance.randint(0, 3)]
        sizes.insert(self.chance.randint(0, len(sizes)), [-1])
        like = self.op("Shape", self.pick(list(self.values)))
        return self.op("Reshape", x, self.pick([like, self.op("Concat", *sizes, axis=0)]))

    def step_view(self, x, shape):
        kind = self.pick(["Flatten", "Squeeze", "Unsqueeze"])
        if kind == "Flatten":
            return self.op(kind, x, axis=self.axis(shape))
        return self.op(kind, x, [self.axis(shape)])

    def step_slice(self, x, shape):
        start = self.pick([[0], [0], [1], [2], [-1], [-3], self.size()])
        end = self.pick([[END], [1], [2], [4], [-1], [-9], self.size()])
        # Against the standard, ONNX Runtime steps back from anywhere to the largest end.
        step = self.pick([1, 1, 1, 2, 2 if end == [END] else -1])
        return self.op("Slice", x, start, end, [self.axis(shape)], [step])

    def step_gather(self, x, shape):
        picks = self.pick([0, -1, 1, [0], [-1], [1, 0], "i"])
        return self.op("Gather", x, picks, axis=self.axis(shape))

    def step_split(self, x, shape):
        return self.op("Split", x, parts=2, axis=self.axis(shape))

    def step_concat(self, x, shape):
        return self.op("Concat", x, self.op("Neg", x), axis=self.axis(shape))

    def step_grow(self, x, shape):
        kind = self.pick(["Expand", "Tile", "Pad"])
        count = len(shape) * (2 if kind == "Pad" else 1)
        sizes = [self.pick([[1], [1], [1], [2], self.size()]) for _ in range(count)]
        return shape and self.op(kind, x, self.op("Concat", *sizes, axis=0))

    def step_reduce(self, x, shape):
        axis, keep = self.axis(shape), self.pick([0, 1])
        kind = self.pick(["ReduceSum", "ReduceMax", "Softmax", "CumSum", "Trilu"])
        # The largest of no integers would overflow later steps.
        if kind == "ReduceSum" or (kind == "ReduceMax" and self.values[x].dtype.kind != "f"):
            return self.op(kind, x, [axis % max(1, len(shape))], keepdims=keep)
        if kind == "ReduceMax":
            return self.op(kind, x, axes=[axis % max(1, len(shape))], keepdims=keep)
        return self.op(kind, x, axis=axis) if kind == "Softmax" else self.op(kind, x, axis)

    def step_product(self, x, shape):
        if not shape or self.values[x].dtype.kind != "f":
            return None
        columns = self.pick([1, 4, 8, 8])
        other = self.pick([self.weights(shape[-1], columns)] * 3 + [self.partner(x, shape)])
        y = self.op(self.pick(["MatMul", "MatMul", "Gemm"]), x, other)
        for kind in self.chance.choices(["Add", "Mul", "Tanh"], k=self.chance.randint(0, 3)):
            extra = self.pick([x, self.weights(columns), self.weights(*self.fitting(shape))])
            y = self.op(kind, y) if kind == "Tanh" else self.either_way(kind, y, extra)
        return y

    def step_norm(self, x, shape):
        def mean(y):
            return self.op("ReduceMean", y, axes=[self.axis(shape)])

        y = self.pick([x, self.op("Sub", x, mean(x))])
        y = self.op("Div", y, self.op("Sqrt", self.op("Add", mean(self.op("Mul", y, y)), 0.5)))
        for kind in self.chance.choices(["Add", "Mul"], k=2):
            y = self.either_way(kind, y, self.weights(*self.fitting(shape)))
        return y

    def step_attention(self, x, shape):
        def heads(source, order):
            y = self.pick([source, self.op("MatMul", source, self.weights(8, 8))])
            return self.op("Transpose", self.op("Reshape", y, [0, 0, 2, 4]), perm=order)

        other = self.pick([x, x, "z"])
        scores = self.op("MatMul", heads(x, [0, 2, 1, 3]), heads(other, [0, 2, 3, 1]))
        for _ in range(self.chance.randint(0, 3)):
            rows, keys = (
                self.op("Range", 0, self.op("Gather", self.op("Shape", y), 1), 1)
                for y in (x, other)
            )
            gap = self.op("Sub", self.op("Unsqueeze", rows, [1]), keys)
            gap = self.pick([gap, self.op("Abs", gap), self.op("Unsqueeze", "i", [1, 2])])
            seen = self.either_way(self.pick(["Less", "GreaterOrEqual"]), gap, self.pick([0, 1, 2]))
            scores = self.pick(
                [
                    self.op("Mul", scores, self.pick([0.5, -0.5, 0.0])),
                    self.op("Add", scores, self.weights(*self.fitting((1, 2, 1, 1)))),
                    self.op("Add", scores, self.op("Where", seen, 0.0, -1e38)),
                    self.op("Where", seen, scores, -1e38),
                ]
            )
        y = self.op("MatMul", self.op("Softmax", scores), heads(other, [0, 2, 1, 3]))
        return self.op("Reshape", self.op("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, 8])
