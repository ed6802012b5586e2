"""Seeded random graphs of convolutions, and of all that the rules fold into them or sink past."""

import math
import random

import numpy as np
from onnx import TensorProto, helper

from random_graphs import GrowingGraph, reference

# The batch, then a size for each spatial axis that a graph has. A graph is grown on the first.
SIZES = [(2, 9, 8, 5), (1, 12, 7, 4), (3, 8, 13, 6)]


class RandomConvolutions(GrowingGraph):
    """Each step takes images, and is kept if ONNX Runtime can run it."""

    def __init__(self, seed, steps=7):
        self.chance = random.Random(seed)
        self.pick = self.chance.choice
        self.axes = self.pick([1, 1, 2, 2, 2, 3])
        self.channels = self.pick([1, 3, 8, 20])
        self.is_fixed = self.chance.random() < 0.4
        self.sizes = SIZES[:1] if self.is_fixed else SIZES
        self.nodes, self.constants = [], []
        self.values = self.feed(*SIZES[0])
        moves = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        x = "x"
        while len(self.values) <= steps:
            before = len(self.nodes), len(self.constants)
            move = self.step_conv if self.chance.random() < 0.25 else self.pick(moves)
            name = move(x, self.values[x].shape)
            if name and self.keep(name):
                x = name if self.chance.random() < 0.85 else self.pick(list(self.values))
            else:
                del self.nodes[before[0] :], self.constants[before[1] :]
        made = list(self.values)[1:]
        self.outputs = sorted({made[-1], self.pick(made)})

    def feed(self, batch, *space):
        shape = (batch, self.channels, *space[: self.axes])
        return {"x": np.random.default_rng(0).normal(size=shape).astype(np.float32)}

    def keep(self, name):
        try:
            [value] = reference(self.model([name])).run(None, self.feed(*SIZES[0]))
        except Exception:
            return False
        if not 0 < value.size < 40000 or not np.all(np.abs(value) < 100):
            return False
        self.values[name] = value
        return True

    def model(self, outputs=None):
        shape = self.values["x"].shape
        if not self.is_fixed:
            shape = ["n", self.channels, *"hwd"[: self.axes]]
        inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)]
        return self.serialised(inputs, outputs)

    def op(self, kind, *inputs, **attributes):
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, map(self.name_of, inputs), [name], **attributes))
        return name

    def either_way(self, kind, a, b):
        return self.op(kind, *self.chance.sample([a, b], 2))

    def weights(self, *shape):
        return np.random.default_rng(self.chance.getrandbits(32)).normal(size=shape)

    def each(self, choices, repeats=1):
        return [self.pick(choices) for _ in range(self.axes * repeats)]

    def convolve(self, x, channels, filters, taps, group=1, kind="Conv", **attributes):
        shape = (filters, channels // group) if kind == "Conv" else (channels, filters // group)
        weights = self.weights(*shape, *taps) / math.sqrt(channels // group * math.prod(taps))
        bias = [self.weights(filters)] * self.pick([0, 1])
        return self.op(kind, x, weights, *bias, group=group, **attributes)

    def same_size(self, x, channels, filters):
        reach = self.pick([0, 1, 1])
        taps = [2 * reach + 1] * self.axes
        return self.convolve(x, channels, filters, taps, pads=[reach] * 2 * self.axes)

    def step_conv(self, x, shape, kind="Conv"):
        group = math.gcd(self.pick([1, 1, 2, 4, 0]), shape[1])
        filters = self.pick([shape[1], group * self.pick([1, 2, 5, 17, 50])])
        window = {"strides": self.each([1, 1, 2, 3])}
        if self.chance.random() < 0.2:
            window["auto_pad"] = self.pick(["SAME_UPPER", "SAME_LOWER", "VALID"])
        else:
            window |= {"pads": self.each([0, 1, 2], 2), "dilations": self.each([1, 1, 2, 3])}
        taps = self.each([1, 2, 3, 3, 4])
        if kind == "ConvTranspose":
            window["output_padding"] = [self.chance.randrange(s) for s in window["strides"]]
            # ONNX Runtime does not give the sizes that the standard does for these.
            window.pop("auto_pad", None)
        return self.convolve(x, shape[1], filters, taps, group, kind, **window)

    def step_transposed(self, x, shape):
        return self.step_conv(x, shape, "ConvTranspose")

    def step_wide(self, x, shape):
        x = self.convolve(x, shape[1], 50, [1] * self.axes)
        return self.convolve(x, 50, self.pick([48, 70]), [3] * self.axes, pads=self.each([0, 1], 2))

    def step_padded(self, x, shape):
        pads = [0, self.pick([0, 0, 0, 1]), *self.each([0, 1, 2]), 0, 0, *self.each([0, 1, 1, -1])]
        mode = self.pick(["constant", "constant", "constant", "edge"])
        x = self.op("Pad", x, pads, self.pick([0.0, 0.0, 0.5]), mode=mode)
        return self.convolve(x, shape[1] + pads[1], 6, self.each([1, 3]), pads=self.each([0, 1], 2))

    def step_batch_norm(self, x, shape):
        scale, bias, mean, spread = self.weights(4, shape[1])
        return self.op("BatchNormalization", x, scale, bias, mean, spread**2 + 0.5, epsilon=0.1)

    def step_constant(self, x, shape):
        ones = [1] * self.axes
        fits = self.pick([[], [shape[1], *ones], [1, shape[1], *ones], [shape[-1]], shape[1:]])
        return self.either_way(self.pick(["Add", "Mul", "Sub"]), x, self.weights(*fits))

    def step_activation(self, x, shape):
        if self.chance.random() < 0.2:
            return self.either_way("Mul", x, self.op("Sigmoid", x))
        if self.chance.random() < 0.2:
            return self.op("Clip", x, self.pick([0.0, 0.0, -1.0]), self.pick([6.0, 6.0, 1.0]))
        return self.op(self.pick(["Relu", "Relu", "Tanh", "Sigmoid", "Abs", "HardSwish"]), x)

    def step_layer(self, x, shape):
        """A convolution, and at once what may join it."""
        x, channels = self.same_size(x, shape[1], 5), self.weights(5, *[1] * self.axes)
        if self.chance.random() < 0.5:
            x = self.either_way(self.pick(["Add", "Mul"]), x, channels)
        kind = self.pick(["HardSwish", "Clip", "LeakyRelu"])
        x = self.op(kind, x, *[0.0, 6.0] * (kind == "Clip"))
        return self.same_size(x, 5, 3) if kind == "LeakyRelu" else x

    def step_leaky(self, x, shape):
        return self.step_conv(self.op("LeakyRelu", x, alpha=0.2), shape)

    def step_residual(self, x, shape):
        y = self.same_size(x, shape[1], shape[1])
        for _ in range(self.pick([1, 1, 2, 3])):
            y = self.either_way("Add", self.pick([y, self.op("Relu", y)]), x)
        return y

    def step_pool(self, x, shape):
        kind = self.pick(["MaxPool", "AveragePool"])
        window = {"kernel_shape": self.each([2, 3]), "strides": self.each([1, 2])}
        window |= {"pads": [1] * 2 * self.axes, "ceil_mode": self.pick([0, 1])}
        # ONNX Runtime makes something of a window that is larger than its input; ingot refuses.
        if self.is_fixed and min(shape[2:]) >= 3:
            window["pads"] = self.each([0, 1], 2)
        if kind == "AveragePool":
            window["count_include_pad"] = self.pick([0, 1])
        return self.op(kind, x, **window)

    def step_excite(self, x, shape):
        kind = self.pick(["GlobalAveragePool", "GlobalMaxPool", "ReduceMean"])
        axes = {"axes": list(range(2, len(shape)))} if kind == "ReduceMean" else {}
        gate = self.same_size(self.op(kind, x, **axes), shape[1], shape[1])
        return self.either_way("Mul", x, self.op("Sigmoid", gate))

    def step_centre(self, x, shape):
        return self.op("Sub", x, self.op("ReduceMean", x, axes=[self.pick([1, 1, 0, -1])]))

    def step_concat(self, x, shape):
        other = self.same_size(x, shape[1], shape[1])
        return self.op("Concat", x, other, axis=self.pick([1, 1, -1]))

    def step_slice(self, x, shape):
        return self.op("Slice", x, [self.pick([0, 1])], [7], [self.pick([1, 2, -1])])

    def step_resize(self, x, shape):
        scales = [1.0, 1.0, *self.each([1.0, 2.0, 0.5, 1.5])]
        mode = self.pick(["nearest", "linear"])
        mapping = self.pick(["half_pixel", "asymmetric"])
        return self.op("Resize", x, "", scales, mode=mode, coordinate_transformation_mode=mapping)

    def step_instance_norm(self, x, shape):
        return self.op("InstanceNormalization", x, *self.weights(2, shape[1]), epsilon=0.1)

    def step_mix_channels(self, x, shape):
        """A block of ConvNeXt, which moves the channels itself."""
        space = list(range(1, len(shape) - 1))
        y = self.op("Transpose", x, perm=[0, *(axis + 1 for axis in space), 1])
        y = self.op("MatMul", y, self.weights(shape[1], shape[1]) / math.sqrt(shape[1]))
        y = self.either_way(
            "Mul", self.op("Add", y, self.weights(shape[1])), self.weights(shape[1])
        )
        return self.either_way("Add", x, self.op("Transpose", y, perm=[0, len(shape) - 1, *space]))
