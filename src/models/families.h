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

// Refuses a "model_type" that has no builder.
void RequireFamily(const Config& config);
// The graph has the inputs and outputs of the model's ONNX export.
Graph BuildGraph(const Config& config, const Checkpoint& checkpoint, Head head,
                 int64_t most_tokens);

struct PositionLimit {
  size_t count;
  // Whether a longer text cannot be run, rather than only being longer than those trained on.
  bool is_firm;
};
// For any model, even one of an unknown family.
PositionLimit UsablePositions(const Config& config);

// Whether the family is taught a label for every token, so that its spans are decoded by Viterbi.
bool LabelsEveryToken(const Config& config);

// The builders return the head's output, which for kSpan is [batch, length, 2].
ValueId Bert(Blocks& b, const Config& config, Head head);
ValueId Deberta(Blocks& b, const Config& config, Head head);
ValueId DistilBert(Blocks& b, const Config& config, Head head);
ValueId Electra(Blocks& b, const Config& config, Head head);
ValueId ModernBert(Blocks& b, const Config& config, Head head);
ValueId MpNet(Blocks& b, const Config& config, Head head);
ValueId NomicBert(Blocks& b, const Config& config, Head head);
ValueId PrivacyFilter(Blocks& b, const Config& config, Head head);
ValueId Qwen3(Blocks& b, const Config& config, Head head);
ValueId Roberta(Blocks& b, const Config& config, Head head);

// kNone, kToken or kSpan, which are alike in all families.
ValueId CommonHead(Blocks& b, Head head, ValueId x);

// The base of rotary positions: that of `parameters`, else `fallback`. Refuses a scaling that would
// change them within the length limit.
float RotaryBase(const Config& config, const Config& parameters, float fallback);

}  // namespace ingot
