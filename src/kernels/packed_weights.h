#pragma once

#include <cstddef>
#include <span>

#include "base/threads.h"
#include "ingot/compute.h"
#include "kernels/tiles/tile.h"

namespace ingot::kernels {

// How weights are quantised in a model's file; 0 bits for weights that are not.
struct Blocks {
  size_t bits = 0;
  size_t size = 0;  // The channels that share a scale.
};

// Where the parts of a packed weight matrix lie, for the active instruction set. In order: the
// Rounding scale and shift of each channel, a bias for each column, then the panels. A panel has
// for each segment a row of starting sums, a row of steps, and its weights. fp32 has no scale
// and shift, unless it may be paired: then it has the scale, and a line that says whether it is.
struct WeightLayout {
  static constexpr size_t kHeaderRows = 2;

  WeightLayout(Compute compute, size_t channels, size_t columns, Blocks blocks = {});

  Compute compute;
  size_t channels;  // K: the length of an input row.
  size_t columns;   // N: the length of an output row.
  Blocks blocks;
  const TileSet* tiles;
  bool may_pair;  // See pairing.h.
  // int16 must bound a row's norm, so the longer a row, the coarser its steps. A long one, in int8
  // too, is cut into segments, each with steps and an int32 sum of its own.
  size_t segments = 1;
  size_t segment_channels;  // With padding.
  size_t depth;             // The lanes of a segment of a row.
  size_t row_bytes;         // Of a row of a panel.
  size_t segment_bytes;     // As stored.
  size_t panel_bytes;
  size_t panels;
  size_t shift_offset;
  size_t bias_offset;
  size_t panel_offset;
  size_t bytes;
};

// Weights as a model holds them. One of the two strides is 1.
struct PlainWeights {
  const float* values;
  size_t column_stride;
  size_t channel_stride;
  const float* bias = nullptr;  // One per column, or null.
  // Optional: the mean and the deviation of each input channel, over samples of real input. They
  // only steer rounding: the product is the same whatever they are.
  const float* input_mean = nullptr;
  const float* input_deviation = nullptr;
  // Whether they are packed once for many runs, which pays for a closer look at them.
  bool are_kept = false;
};

// Fills `packed`, which is on a cache line and has layout.bytes.
void PackWeights(Threads& threads, const WeightLayout& layout, const PlainWeights& weights,
                 std::byte* packed);

}  // namespace ingot::kernels
