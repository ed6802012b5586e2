#pragma once

#include <cstddef>
#include <span>

#include "kernels/activation.h"

namespace ingot::kernels {

enum class Opcode {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMin,  // These two keep a NaN on either side.
  kMax,
  kLeaky,  // a * b where a is negative, else a.
  // The rest ignore b.
  kNeg,
  kAbs,
  kSqrt,
  kExp,
  kActivate,
};

struct Instruction {
  Opcode opcode;
  Activation activation = Activation::kNone;
};

// Consecutive floats, or one that stands for all.
struct Stream {
  const float* data;
  bool repeats;
};

// `out` may be an input that does not repeat.
void Calculate(Instruction instruction, Stream a, Stream b, size_t count, float* out);

inline void Activate(Activation activation, std::span<const float> in, float* out) {
  Calculate({Opcode::kActivate, activation}, {in.data(), false}, {in.data(), false}, in.size(),
            out);
}

}  // namespace ingot::kernels
