#include "models/families.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "models/family_list.h"

namespace ingot {
namespace {

template <class Family, size_t kCount>
const Family* FindFamily(const std::array<Family, kCount>& families, const Config& config) {
  const auto* found =
      std::ranges::find(families, config.Text("model_type", ""), &Family::model_type);
  return found == families.end() ? nullptr : found;
}

std::string RotaryScaling(const Config& config, const Config& parameters) {
  if (config.Has("rotary_scaling_factor")) return "dynamic";
  const Config scaling = config.Has("rope_scaling") ? config.Child("rope_scaling") : parameters;
  return scaling.Text("rope_type", scaling.Text("type", "default"));
}

}  // namespace

void RequireFamily(const Config& config) {
  if (config.Has("quantization_config")) {
    throw DataError("quantised checkpoints are not supported; the original model would work");
  }
  if (FindFamily(kTextFamilies, config) != nullptr || FindFamily(kImageFamilies, config) != nullptr)
    return;
  throw DataError(
      "checkpoints of the family {:?} are not supported. These are: {}; and for images, {}. For "
      "any other, export the model to ONNX and save it as onnx/model.onnx, beside its config and "
      "tokenizer",
      config.Text("model_type"),
      fmt::join(kTextFamilies | std::views::transform(&TextFamily::model_type), ", "),
      fmt::join(kImageFamilies | std::views::transform(&ImageFamily::model_type), ", "));
}

Graph BuildGraph(const Config& config, const Checkpoint& checkpoint, Head head,
                 int64_t most_tokens) {
  RequireFamily(config);
  const TextFamily* family = FindFamily(kTextFamilies, config);
  if (family == nullptr)
    throw DataError("the family {:?} does not take text", config.Text("model_type"));
  Graph graph;
  Blocks blocks(checkpoint, graph, most_tokens);
  blocks.Ids();
  blocks.Mask();
  const ValueId result = family->build(blocks, config, head);
  if (head == Head::kSpan) {
    graph.outputs = {{"start_logits", graph.Emit("Gather", {result, graph.Int(0)}, {{"axis", 2}})},
                     {"end_logits", graph.Emit("Gather", {result, graph.Int(1)}, {{"axis", 2}})}};
  } else {
    graph.outputs = {{head == Head::kNone ? "last_hidden_state" : "logits", result}};
  }
  return graph;
}

Graph BuildImageGraph(const Config& config, const Checkpoint& checkpoint, Head head, Grid size) {
  const ImageFamily* family = FindFamily(kImageFamilies, config);
  if (family == nullptr)
    throw DataError("the family {:?} does not take images", config.Text("model_type"));
  Graph graph;
  ImageBlocks blocks(checkpoint, graph, size);
  graph.outputs = {
      {head == Head::kNone ? "pooler_output" : "logits", family->build(blocks, config, head)}};
  return graph;
}

PositionLimit UsablePositions(const Config& config) {
  const TextFamily* family = FindFamily(kTextFamilies, config);
  int64_t count =
      config.Int("max_position_embeddings", family != nullptr ? family->default_positions : -1);
  if (count < 1) return {SIZE_MAX, false};
  if (family == nullptr) return {static_cast<size_t>(count), false};
  if (family->positions == Positions::kPastPadding) {
    count -= std::clamp<int64_t>(config.Int("pad_token_id", 1), 0, count - 1) + 1;
  }
  const Config rotary = config.Child("rope_parameters");
  const bool extends = family->positions == Positions::kRotary &&
                       RotaryScaling(config, rotary) == "default" &&
                       RotaryScaling(config, rotary.Child("full_attention")) == "default";
  return {static_cast<size_t>(count), !extends};
}

bool LabelsEveryToken(const Config& config) {
  const TextFamily* family = FindFamily(kTextFamilies, config);
  return family != nullptr && family->labels_every_token;
}

ValueId CommonHead(Blocks& b, Head head, ValueId x) {
  if (head == Head::kNone) return x;
  return b.Linear(head == Head::kSpan ? "qa_outputs" : "classifier", x);
}

float RotaryBase(const Config& config, const Config& parameters, float fallback) {
  // Dynamic scaling starts only past the positions trained on, where UsablePositions() stops.
  const std::string scaling = RotaryScaling(config, parameters);
  if (scaling != "default" && scaling != "dynamic") {
    throw DataError("the rotary scaling {:?} is not supported", scaling);
  }
  return parameters.Float("rope_theta", fallback);
}

}  // namespace ingot
