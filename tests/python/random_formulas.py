"""Seeded random graphs of the long formulas that rules fuse. Some become near misses."""

import numpy as np
from onnx import TensorProto, helper

from random_graphs import RandomGraph


class RandomFormulas(RandomGraph):
    """Every step takes and gives [n, length, 8]."""

    def __init__(self, seed):
        super().__init__(seed, steps=3)

    def moves(self):
        return [getattr(self, name) for name in dir(self) if name.startswith("formula_")]

    def usually(self, right, *wrong):
        return right if self.chance.random() < 0.85 else self.pick(wrong)

    def project(self, x, columns=8):
        return self.op("MatMul", x, self.weights(8, columns))

    def heads(self, x, count=2):
        y = self.op("Reshape", self.project(x, 4 * count), [0, 0, count, 4])
        return self.op("Transpose", y, perm=[0, 2, 1, 3])

    def joined(self, x):
        return self.op("Reshape", self.op("Transpose", x, perm=[0, 2, 1, 3]), [0, 0, 8])

    def shape_of(self, x, *parts):
        """A shape, in which a string is the number of one of the axes of x."""
        shape = self.op("Shape", x)
        return self.op(
            "Concat",
            *(self.op("Gather", shape, [int(p)]) if isinstance(p, str) else [p] for p in parts),
            axis=0,
        )

    def formula_gelu(self, x, shape):
        if self.chance.random() < 0.5:
            gate = self.op("Erf", self.op("Div", x, self.usually(2**0.5, 1.41)))
        else:
            cube = self.either_way("Mul", self.op("Pow", x, 3.0), self.usually(0.044715, 0.05))
            gate = self.op(
                "Tanh", self.either_way("Mul", self.either_way("Add", x, cube), 0.79788456)
            )
        return self.either_way(
            "Mul", self.either_way("Mul", x, self.either_way("Add", gate, 1.0)), 0.5
        )

    def formula_silu(self, x, shape):
        return self.either_way("Mul", self.op("Sigmoid", x), self.usually(x, self.op("Neg", x)))

    def formula_flat_product(self, x, shape):
        y = self.op("Gemm", self.op("Reshape", x, [-1, 8]), self.weights(8, 8), self.weights(8))
        return self.op(
            "Reshape", y, self.usually(self.op("Shape", x), self.shape_of(x, "1", "0", 8))
        )

    def formula_gated_unit(self, x, shape):
        wide = self.project(x, 16)
        first, second = (
            self.op("Slice", wide, [at], [at + 8], [-1]) for at in (0, self.usually(8, 5))
        )
        return self.either_way("Mul", self.op("Tanh", first), second)

    def formula_unbind(self, x, shape):
        pair = self.op(
            "Concat",
            self.op("Unsqueeze", x, [0]),
            self.op("Unsqueeze", self.op("Neg", x), [0]),
            axis=0,
        )
        parts = self.usually(
            self.op("SplitToSequence", pair, keepdims=0), self.op("SplitToSequence", pair, [1, 1])
        )
        return self.op(
            "Reshape",
            self.op("SequenceAt", parts, self.pick([0, 1, -1])),
            self.op("Shape", x),
            allowzero=1,
        )

    def formula_decided_choice(self, x, shape):
        places = self.op(
            "Unsqueeze", self.op("Range", 0, self.op("Squeeze", self.shape_of(x, "1")), 1), [1]
        )
        return self.op(
            "Where", self.op("GreaterOrEqual", places, self.usually(0, 1)), x, self.op("Neg", x)
        )

    def formula_quantised_product(self, x, shape):
        # Only a graph's input is quantised, since rounding could tip a computed value over a step.
        dtype = self.pick([np.int8, np.uint8])
        steps = (0.02, np.array(self.pick([0, 100]), dtype))
        values = self.op("DequantizeLinear", self.op("QuantizeLinear", "x", *steps), *steps)
        whole = (self.weights(8, 8) * 60).clip(-127, 127).astype(np.int8)
        scales = self.pick([np.float32(0.01), np.abs(self.weights(8)) / 50])
        y = self.op(
            "MatMul", values, self.op("DequantizeLinear", whole, scales, axis=self.usually(1, 0))
        )
        for kind in self.chance.choices(["Add", "Tanh"], k=self.chance.randint(0, 3)):
            y = (
                self.op(kind, y)
                if kind == "Tanh"
                else self.either_way(kind, y, self.pick(["x", self.weights(8)]))
            )
        return y

    def formula_branches(self, x, shape):
        def branch(kind):
            name = f"branch{len(self.nodes)}{kind}"
            output = helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
            return helper.make_graph([helper.make_node(kind, [x], [name])], name, [], [output])

        condition = self.op("Less", self.shape_of(x, self.pick(["0", "2"])), [3])
        return self.op("If", condition, then_branch=branch("Tanh"), else_branch=branch("Neg"))

    def rotated(self, x):
        low, high = self.op("Slice", x, [0], [2], [3]), self.op("Slice", x, [2], [4], [3])
        first, second = self.usually((high, low), (low, high))
        turned = self.op("Concat", self.op("Neg", first), second, axis=-1)
        places = self.op(
            "Cast", self.op("Range", 0, self.op("Squeeze", self.shape_of(x, "2")), 1), to=1
        )
        angles = self.op("Mul", self.op("Unsqueeze", places, [0, 1, 3]), self.weights(4))
        return self.op(
            "Add",
            self.op("Mul", x, self.op("Cos", angles)),
            self.op("Mul", turned, self.op("Sin", angles)),
        )

    def keys(self, x, form):
        if form == "cached":
            return self.op("Concat", self.heads(x), self.heads(x), axis=2)
        if form != "shared":
            return self.heads(x)
        repeated = self.op("Expand", self.op("Unsqueeze", self.heads(x, 1), [2]), [1, 1, 2, 1, 1])
        return self.op("Reshape", repeated, self.shape_of(x, "0", 2, "1", 4))

    def bias(self, x):
        places = self.op("Range", 0, self.op("Squeeze", self.shape_of(x, "1")), 1)
        gap = self.op(self.usually("Sub", "Add"), self.op("Unsqueeze", places, [1]), places)
        near = self.op("LessOrEqual", self.op("Abs", gap), self.pick([1, 2]))
        keys = self.op("Where", self.op("Unsqueeze", self.op("Less", "i", 1), [1, 2]), 0.0, -5.0)
        if self.chance.random() < 0.3:
            queries = self.op(
                "GreaterOrEqual", self.op("Unsqueeze", places, [1]), self.usually(0, 1)
            )
            seen = self.either_way("And", queries, self.op("Equal", self.op("Cast", keys, to=7), 0))
            return self.op("Where", seen, 0.0, -3e38)
        return self.op("Where", near, self.pick([0.0, keys]), self.usually(-np.inf, -3.0))

    def formula_attention(self, x, shape):
        form = self.pick(["plain", "rotary", "shared", "cached", "stacked", "masked", "masked"])
        q, k, v = self.heads(x), self.keys(x, form), self.keys(x, form)
        if form == "rotary":
            q, k = self.rotated(q), self.rotated(k)
        if form == "stacked":
            q, k, v = (self.op("Reshape", y, self.shape_of(x, -1, "1", 4)) for y in (q, k, v))
        scores = self.op(
            "MatMul",
            q,
            self.op("Transpose", k, perm=[0, 2, 1] if form == "stacked" else [0, 1, 3, 2]),
        )
        if form == "masked":
            scores = self.op("Add", scores, self.bias(x))
        y = self.op("MatMul", self.op("Softmax", scores, axis=self.usually(-1, -2)), v)
        return self.joined(self.op("Reshape", y, self.shape_of(x, "0", 2, "1", 4)))

    formula_more_attention = formula_attention
