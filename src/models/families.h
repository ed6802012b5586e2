#pragma once

#include "models/blocks.h"
#include "models/config.h"

namespace ingot {

// What comes after the encoder, and the outputs that it gives.
enum class Head {
  kNone,      // last_hidden_state: [batch, length, hidden]
  kSequence,  // logits: [batch, labels]
  kToken,     // logits: [batch, length, labels]
  kSpan,      // start_logits and end_logits: [batch, length]
  kWords,     // logits: [batch, length, vocabulary]
};

// Images, or a grid of their patches.
struct Grid {
  int64_t height;
  int64_t width;

  int64_t count() const { return height * width; }
};

// Refuses a "model_type" that has no builder.
void RequireFamily(const Config& config);
// The graph has the inputs and outputs of the model's ONNX export.
Graph BuildGraph(const Config& config, const Checkpoint& checkpoint, Head head,
                 int64_t most_tokens);
// The graph takes "pixel_values" of that size. With the head kSequence it gives "logits", and with
// kNone "pooler_output", [batch, features].
Graph BuildImageGraph(const Config& config, const Checkpoint& checkpoint, Head head, Grid size);

struct PositionLimit {
  size_t count;
  // Whether a longer text cannot be run, rather than only being longer than those trained on.
  bool is_firm;
};
// For any model, even one of an unknown family.
PositionLimit UsablePositions(const Config& config);

// Whether the family is taught a label for every token, so that its spans are decoded by Viterbi.
bool LabelsEveryToken(const Config& config);

// kNone, kToken or kSpan, which are alike in all families.
ValueId CommonHead(Blocks& b, Head head, ValueId x);

// The base of rotary positions: that of `parameters`, else `fallback`. Refuses a scaling that would
// change them within the length limit.
float RotaryBase(const Config& config, const Config& parameters, float fallback);

}  // namespace ingot
