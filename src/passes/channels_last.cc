// Keeps images with their channels last, as the matrix tiles want them. A convolution is wrapped in
// two transposes. The second then sinks through whatever does not mind the order of axes, until it
// meets the first of the next convolution and both go.

#include <algorithm>
#include <numeric>

#include "graph/tensors.h"
#include "ops/movement.h"
#include "ops/shapes.h"
#include "passes/convolution_foldings.h"
#include "passes/rules.h"

namespace ingot {
namespace {

// Marks a Transpose of these rules. Any other may well be of attention's heads.
constexpr const char* kMark = "of_images";

// Element i is the axis of a channels-last tensor that ONNX has at i.
std::vector<int64_t> ChannelsFirstOrder(size_t rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

ValueId ToChannelsFirst(Rewriter& graph, ValueId x, size_t rank) {
  return graph.Emit("Transpose", {x}, {{"perm", ChannelsFirstOrder(rank)}, {kMark, 1}});
}

// `x` may have fewer axes than `rank`, as if to be broadcast.
ValueId ToChannelsLast(Rewriter& graph, ValueId x, size_t rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (const size_t missing = rank - graph[x].rank(); missing > 0)
    x = Unsqueezed(graph, x, {order.begin(), order.begin() + missing});
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return Transposed(graph, x, order);
}

bool IsMarked(const Rewriter& graph, ValueId id) {
  const Node* node = graph.Producer(id, "Transpose");
  return node != nullptr && graph[id].known() && node->attributes.contains(kMark);
}

// Whether `id` is a transpose of images that had their channels last, ours or the model's own.
bool WasChannelsLast(const Rewriter& graph, ValueId id) {
  const Node* node = graph.Producer(id, "Transpose");
  return IsMarked(graph, id) || (node != nullptr && graph[id].rank() > 3 &&
                                 node->Ints("perm") == ChannelsFirstOrder(graph[id].rank()));
}

bool GivesFloats(const Rewriter& graph, const Node& node) {
  return node.outputs.size() == 1 && graph[node.outputs[0]].dtype == DType::kFloat32;
}

// Emits a node on the first input with its channels last, and transposes the result back.
Replacement Wrapped(Rewriter& graph, Node node) {
  const size_t rank = graph[node.inputs[0]].rank();
  node.inputs[0] = ToChannelsLast(graph, node.inputs[0], rank);
  return {ToChannelsFirst(graph, graph.Emit(node.type, node.inputs, node.attributes), rank)};
}

Replacement LowerConvolution(Rewriter& graph, const Node& node) {
  if (!GivesFloats(graph, node)) return {};
  Node lowered{"ingot.Conv", node.inputs, {}, node.attributes};
  lowered.attributes.erase("kernel_shape");
  if (node.type == "ConvTranspose") lowered.attributes["transposed"] = 1;
  return Wrapped(graph, lowered);
}

Replacement LowerPool(Rewriter& graph, const Node& node) {
  // With this many channels to fill a vector, a sliding window is worth two transposes.
  constexpr int64_t kLeastChannels = 8;
  if (!GivesFloats(graph, node)) return {};
  const bool is_global = node.type.starts_with("Global");
  if (!WasChannelsLast(graph, node.inputs[0]) &&
      (is_global || graph[node.inputs[0]].shape[1].Least() < kLeastChannels)) {
    return {};
  }
  const char* type = node.type.ends_with("MaxPool") ? "ingot.MaxPool" : "ingot.AveragePool";
  return Wrapped(graph, {type, node.inputs, {}, node.attributes});
}

// A batch norm that follows no convolution.
Replacement SinkBatchNorm(Rewriter& graph, const Node& node) {
  if (!GivesFloats(graph, node) || !WasChannelsLast(graph, node.inputs[0])) return {};
  const std::optional<ChannelAffine> affine = AffineOfBatchNorm(graph, node);
  if (!affine) return {};
  const auto row = [&](const std::vector<float>& values) {
    return graph.Constant(MakeTensor<float>({std::ssize(values)}, values));
  };
  const size_t rank = graph[node.inputs[0]].rank();
  const ValueId x = ToChannelsLast(graph, node.inputs[0], rank);
  const ValueId scaled = graph.Emit("Mul", {x, row(affine->scale)});
  return {ToChannelsFirst(graph, graph.Emit("Add", {scaled, row(affine->shift)}), rank)};
}

// Elementwise operators and Concat. An input that is not of these images is transposed to match,
// which is done only for the sake of images that a convolution gave.
Replacement SinkPastAllInputs(Rewriter& graph, const Node& node) {
  const OperatorKind* kind = FindOperator(node.type);
  const bool is_concat = node.type == "Concat";
  const Value& result = graph[node.outputs[0]];
  if (kind == nullptr || !(kind->traits.elementwise || is_concat) || node.outputs.size() != 1 ||
      result.rank() < 3 || IsHalf(result.dtype)) {
    return {};
  }
  const size_t rank = result.rank();
  const auto leads = [&](ValueId id) {
    return WasChannelsLast(graph, id) && graph[id].rank() == rank;
  };
  const auto leads_others = [&](ValueId id) { return leads(id) && IsMarked(graph, id); };
  const auto is_free = [&](ValueId id) {
    return id == kNoValue || leads(id) || graph[id].is_constant();
  };
  if (std::ranges::none_of(node.inputs, leads_others) &&
      !(std::ranges::any_of(node.inputs, leads) && std::ranges::all_of(node.inputs, is_free))) {
    return {};
  }
  Node sunk = node;
  for (ValueId& id : sunk.inputs) {
    if (id != kNoValue && (is_concat || Count(graph[id].shape) != 1))
      id = ToChannelsLast(graph, id, rank);
  }
  if (is_concat) sunk.attributes["axis"] = ChannelsFirstOrder(rank)[Axis(node.Int("axis"), rank)];
  return {ToChannelsFirst(graph, graph.Emit(sunk.type, sunk.inputs, sunk.attributes), rank)};
}

// The axes that a node lists, as a channels-last tensor numbers them; all of them if it lists none.
std::optional<std::vector<int64_t>> MovedAxes(const Rewriter& graph, const Node& node,
                                              ValueId input) {
  const size_t rank = graph[node.inputs[0]].rank();
  std::optional<std::vector<int64_t>> axes = node.Ints("axes");
  if (input != kNoValue) {
    if (!graph[input].is_constant()) return std::nullopt;
    const Sizes listed = IntsOf(graph[input]);
    axes.emplace(listed.begin(), listed.end());
  }
  if (!axes) return ChannelsFirstOrder(rank);
  for (int64_t& axis : *axes) axis = ChannelsFirstOrder(rank)[Axis(axis, rank)];
  return axes;
}

bool Follows(const Rewriter& graph, const Node& node) {
  return graph[node.outputs[0]].known() && WasChannelsLast(graph, node.input(0));
}

Replacement SinkPastSlice(Rewriter& graph, const Node& node) {
  if (!Follows(graph, node) || node.input(3) == kNoValue) return {};
  const auto axes = MovedAxes(graph, node, node.input(3));
  if (!axes) return {};
  Node sunk = node;
  sunk.inputs[3] = graph.Ints(*axes);
  return Wrapped(graph, sunk);
}

Replacement SinkPastResize(Rewriter& graph, const Node& node) {
  if (!Follows(graph, node)) return {};
  Node sunk = node;
  // Upsample keeps the meaning that Resize had at first.
  if (node.opset < 11) sunk.type = "Upsample";
  sunk.attributes["axes"] = MovedAxes(graph, node, kNoValue).value();
  return Wrapped(graph, sunk);
}

Replacement SinkPastPad(Rewriter& graph, const Node& node) {
  auto pads =
      Follows(graph, node) && node.input(1) != kNoValue ? PadsOf(graph, node) : std::nullopt;
  if (!pads) return {};
  const auto middle = pads->begin() + std::ssize(*pads) / 2;
  std::rotate(pads->begin() + 1, pads->begin() + 2, middle);
  std::rotate(middle + 1, middle + 2, pads->end());
  Node sunk = node;
  sunk.inputs[1] = graph.Ints(*pads);
  return Wrapped(graph, sunk);
}

// A mean over space is a pool, and one over channels is the start of a layer norm.
Replacement SinkPastMean(Rewriter& graph, const Node& node) {
  if (!Follows(graph, node) || !GivesFloats(graph, node)) return {};
  auto axes = MovedAxes(graph, node, node.input(1));
  if (!axes) return {};
  const auto last = static_cast<int64_t>(graph[node.inputs[0]].rank() - 1);
  const bool keeps_axes = node.Int("keepdims", 1) != 0;
  if (*axes == std::vector{last} && keeps_axes)
    return Wrapped(graph, {node.type, {node.inputs[0], graph.Ints(*axes)}});
  std::vector<int64_t> space(last - 1);
  std::iota(space.begin(), space.end(), 1);
  if (!std::ranges::is_permutation(*axes, space)) return {};
  const ValueId pooled = graph.Emit("GlobalAveragePool", {node.inputs[0]});
  return {keeps_axes ? pooled : graph.Emit("Flatten", {pooled})};
}

// The general rule for chains needs a product of the sizes, which three unknown ones may not have.
Replacement CancelTransposes(Rewriter& graph, const Node& node) {
  const Node* first = graph.Producer(node.inputs[0], "Transpose");
  if (first == nullptr || !graph[node.outputs[0]].known()) return {};
  const size_t rank = graph[node.outputs[0]].rank();
  const Sizes there = Permutation(first->Ints("perm"), rank);
  const Sizes back = Permutation(node.Ints("perm"), rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (std::cmp_not_equal(there[back[axis]], axis)) return {};
  }
  return {first->inputs[0]};
}

}  // namespace

Rules ChannelsLastRules() {
  return {{"channels-last-convolution", {"Conv", "ConvTranspose"}, LowerConvolution},
          {"channels-last-pool",
           {"MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"},
           LowerPool},
          {"channels-last-batch-norm", {"BatchNormalization"}, SinkBatchNorm},
          {"channels-last-elementwise", {}, SinkPastAllInputs},
          {"channels-last-slice", {"Slice"}, SinkPastSlice},
          {"channels-last-resize", {"Resize", "Upsample"}, SinkPastResize},
          {"channels-last-pad", {"Pad"}, SinkPastPad},
          {"channels-last-mean", {"ReduceMean"}, SinkPastMean},
          {"opposite-transposes", {"Transpose"}, CancelTransposes}};
}

}  // namespace ingot
