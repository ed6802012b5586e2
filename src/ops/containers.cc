// Operators on sequences and optionals. A container owns its items, and containers share them.

#include "ops/containers.h"

#include "graph/tensors.h"
#include "ops/registry.h"
#include "ops/shapes.h"

namespace ingot {
namespace {

using Tensors = std::vector<Tensor>;

Tensors ItemsOf(const Operand& sequence) {
  const auto items = sequence.elements<const Tensor>();
  return {items.begin(), items.end()};
}

// A position among `count` items, or also the one after them if that `may_be_end`.
int64_t Position(const Operand& given, size_t count, bool may_be_end) {
  RequireOne(given, "a position");
  const int64_t position = IntsOf(given)[0];
  const auto size = static_cast<int64_t>(count);
  if (position < -size || position >= size + (may_be_end ? 1 : 0))
    throw DataError("the position {} is outside a sequence of {}", position, count);
  return position < 0 ? position + size : position;
}

Tensors Parts(Threads& threads, const Tensor& tensor, int64_t axis,
              const std::vector<int64_t>& sizes) {
  if (sizes.empty()) return {};
  const Node split{
      "Split", {}, std::vector<ValueId>(sizes.size()), {{"axis", axis}, {"split", sizes}}};
  return Evaluate(threads, split, {&tensor, 1});
}

Tensor Reshaped(const Tensor& tensor, std::vector<int64_t> shape) {
  return {tensor.dtype(), std::move(shape), tensor.bytes(), std::make_shared<Tensor>(tensor)};
}

struct SequenceConstruct {
  void Infer(Inputs in, Outputs out) const {
    bool is_uniform = true;
    for (size_t i = 0; i < in.size(); ++i) {
      RequireSameType(in[0], in[i]);
      is_uniform = is_uniform && in[i].rank() == in[0].rank();
    }
    out[0] = ContainerOf(DType::kSequence, is_uniform && in.size() > 0 ? in[0] : Operand());
    out[0].shape = {std::ssize(in)};
  }
  Tensors Make(Threads&, Inputs in) const {
    Tensors items;
    for (size_t i = 0; i < in.size(); ++i) items.push_back(in[i].Copy());
    return {Tensor::Sequence(std::move(items))};
  }
};

struct SequenceInsert {
  void Infer(Inputs in, Outputs out) const {
    RequireSequence(in[0]);
    const Operand item = ItemOf(in[0]);
    if (item.known()) RequireSameType(item, in[1]);
    const bool is_uniform = in[0].shape[0] == 0 || (item.known() && item.rank() == in[1].rank());
    out[0] = ContainerOf(DType::kSequence, is_uniform ? in[1] : Operand());
  }
  Tensors Make(Threads&, Inputs in) const {
    Tensors items = ItemsOf(in[0]);
    items.insert(
        in.Find(2) != nullptr ? items.begin() + Position(in[2], items.size(), true) : items.end(),
        in[1].Copy());
    return {Tensor::Sequence(std::move(items))};
  }
};

struct SequenceErase {
  void Infer(Inputs in, Outputs out) const {
    RequireSequence(in[0]);
    out[0] = ContainerOf(DType::kSequence, ItemOf(in[0]));
  }
  Tensors Make(Threads&, Inputs in) const {
    Tensors items = ItemsOf(in[0]);
    const Tensor last = Scalar(DType::kInt64, -1);
    items.erase(items.begin() +
                Position(in.Find(1) != nullptr ? in[1] : Operand::Of(last), items.size(), false));
    return {Tensor::Sequence(std::move(items))};
  }
};

struct SequenceAt {
  void Infer(Inputs in, Outputs out) const {
    RequireSequence(in[0]);
    out[0] = ItemOf(in[0]);
  }
  Tensors Make(Threads&, Inputs in) const {
    return {in[0].as<Tensor>()[Position(in[1], in[0].count(), false)]};
  }
};

struct SequenceLength {
  void Infer(Inputs in, Outputs out) const {
    RequireSequence(in[0]);
    out[0].Set(DType::kInt64, {});
  }
  void Run(Threads&, Inputs in, Outputs out) const {
    *out[0].as<int64_t>() = in[0].shape[0].value();
  }
};

struct SplitToSequence {
  int64_t axis;
  bool keeps_axis;

  explicit SplitToSequence(const Node& node)
      : axis(node.Int("axis", 0)),
        keeps_axis(node.input(1) != kNoValue || node.Int("keepdims", 1) != 0) {}
  void Infer(Inputs in, Outputs out) const {
    Axis(axis, in[0].rank());
    out[0] = ContainerOf(DType::kSequence, in[0]);
    if (!keeps_axis) --out[0].item_rank;
  }
  Tensors Make(Threads& threads, Inputs in) const {
    if (!keeps_axis) return {Tensor::Sequence(Unstacked(threads, in[0].View(), axis))};
    const Sizes given = in.Find(1) != nullptr ? ElementsOf(in[1]) : Sizes{1};
    std::vector<int64_t> sizes(given.begin(), given.end());
    if (in.Find(1) == nullptr || in[1].rank() == 0) {
      if (given[0] <= 0) throw DataError("the size of a part must be positive");
      sizes.clear();
      for (int64_t left = in[0].shape[Axis(axis, in[0].rank())].value(); left > 0;
           left -= sizes.back())
        sizes.push_back(std::min(left, given[0]));
    }
    return {Tensor::Sequence(Parts(threads, in[0].View(), axis, sizes))};
  }
};

struct ConcatFromSequence {
  int64_t axis;
  bool on_new_axis;

  explicit ConcatFromSequence(const Node& node)
      : axis(node.Int("axis")), on_new_axis(node.Int("new_axis", 0) != 0) {}
  void Infer(Inputs in, Outputs out) const {
    RequireSequence(in[0]);
    out[0] = ItemOf(in[0]);
    if (on_new_axis && out[0].known()) out[0].shape.push_back(Dim::Unknown());
  }
  Tensors Make(Threads& threads, Inputs in) const {
    return {Joined(threads, in[0].elements<const Tensor>(), axis, on_new_axis)};
  }
};

struct Optional {
  void Infer(Inputs in, Outputs out) const {
    out[0] = ContainerOf(DType::kOptional, in.Find(0) != nullptr ? in[0] : Operand());
  }
  Tensors Make(Threads&, Inputs in) const {
    return {Tensor::Optional(in.Find(0) != nullptr ? std::optional(in[0].Copy()) : std::nullopt)};
  }
};

// These two also take a plain value, as an optional that holds it.
struct OptionalHasElement {
  void Infer(Inputs, Outputs out) const { out[0].Set(DType::kBool, {}); }
  void Run(Threads&, Inputs in, Outputs out) const {
    *out[0].as<bool>() =
        in.Find(0) != nullptr && (in[0].dtype != DType::kOptional || in[0].count() > 0);
  }
};

struct OptionalGetElement {
  void Infer(Inputs in, Outputs out) const {
    out[0] = in[0].dtype == DType::kOptional ? ItemOf(in[0]) : Operand{in[0].dtype, in[0].shape};
  }
  Tensors Make(Threads&, Inputs in) const {
    if (in[0].dtype != DType::kOptional) return {in[0].Copy()};
    if (in[0].count() == 0) throw DataError("the optional is empty");
    return {*in[0].as<Tensor>()};
  }
};

}  // namespace

void RequireSequence(const Operand& operand) {
  if (operand.dtype != DType::kSequence) throw DataError("expected a sequence, found {}", operand);
}

Operand ContainerOf(DType kind, const Operand& item) {
  return {kind, {Dim::Unknown()}, nullptr, nullptr, item.dtype, static_cast<int>(item.rank())};
}

Operand ItemOf(const Operand& container) {
  Operand item{container.item_dtype};
  for (int axis = 0; axis < container.item_rank && item.known(); ++axis)
    item.shape.push_back(Dim::Unknown());
  return item;
}

Tensor Joined(Threads& threads, std::span<const Tensor> items, int64_t axis, bool on_new_axis) {
  if (items.empty()) throw DataError("there is nothing to join");
  Tensors parts(items.begin(), items.end());
  for (size_t i = 0; i < parts.size() && on_new_axis; ++i) {
    std::vector<int64_t> shape = parts[i].shape();
    shape.insert(shape.begin() + Axis(axis, shape.size() + 1), 1);
    parts[i] = Reshaped(parts[i], shape);
  }
  return Evaluate(threads, {"Concat", {}, {0}, {{"axis", axis}}}, parts)[0];
}

Tensors Unstacked(Threads& threads, const Tensor& tensor, int64_t axis) {
  std::vector<int64_t> shape = tensor.shape();
  const auto along = shape.begin() + Axis(axis, shape.size());
  Tensors slices = Parts(threads, tensor, axis, std::vector<int64_t>(*along, 1));
  shape.erase(along);
  for (Tensor& slice : slices) slice = Reshaped(slice, shape);
  return slices;
}

void AddContainers(Registry& registry) {
  constexpr Traits kOfTensors{.takes_halves = true};
  constexpr Traits kTraits{.takes_containers = true, .takes_halves = true};
  registry.Add<SequenceConstruct>("SequenceEmpty", kOfTensors);
  registry.Add<SequenceConstruct>("SequenceConstruct", kOfTensors);
  registry.Add<SplitToSequence>("SplitToSequence", kOfTensors);
  registry.Add<SequenceInsert>("SequenceInsert", kTraits);
  registry.Add<SequenceErase>("SequenceErase", kTraits);
  registry.Add<SequenceAt>("SequenceAt", kTraits);
  registry.Add<SequenceLength>("SequenceLength", kTraits);
  registry.Add<ConcatFromSequence>("ConcatFromSequence", kTraits);
  registry.Add<Optional>("Optional", kTraits);
  registry.Add<OptionalHasElement>("OptionalHasElement", kTraits);
  registry.Add<OptionalGetElement>("OptionalGetElement", kTraits);
}

}  // namespace ingot
