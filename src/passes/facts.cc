#include "passes/facts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/convert_one.h"
#include "graph/tensors.h"
#include "ops/generators.h"

namespace ingot {
namespace {

constexpr size_t kMostMeasured = size_t{1} << 16;
constexpr int64_t kMostSymbolic = 64;
// Folding may make a constant that is no larger than this, or than eight times its inputs.
constexpr size_t kAlwaysFolded = size_t{1} << 20;

bool IsSmallInteger(const Value& value) {
  return value.known() && IsInteger(value.dtype) && Concrete(value.shape) &&
         Count(value.shape).value() <= kMostSymbolic;
}

std::vector<int64_t> TensorShape(const Operand& operand) {
  const Sizes sizes = operand.sizes();
  return {sizes.begin(), sizes.end()};
}

// Whether a < b, if that is the same for all numbers within their bounds.
std::optional<bool> Less(const Bounds& a, const Bounds& b) {
  if (a.high < b.low) return true;
  return a.low >= b.high ? std::optional(false) : std::nullopt;
}

std::optional<bool> Compare(std::string_view type, const Bounds& a, const Bounds& b) {
  const auto negated = [](std::optional<bool> x) { return x ? std::optional(!*x) : x; };
  if (type == "Less") return Less(a, b);
  if (type == "Greater") return Less(b, a);
  if (type == "LessOrEqual") return negated(Less(b, a));
  if (type == "GreaterOrEqual") return negated(Less(a, b));
  if (type == "Equal" && (Less(a, b) == true || Less(b, a) == true)) return false;
  if (type == "And" && (a.IsFilledWith(0) || b.IsFilledWith(0))) return false;
  if (type == "Or" && (a.IsFilledWith(1) || b.IsFilledWith(1))) return true;
  return std::nullopt;
}

std::optional<Dim> Calculate(std::string_view type, const Dim& a, const Dim& b) {
  if (type == "Add") return Dim::Sum(a, b);
  if (type == "Sub") return Dim::Difference(a, b);
  if (type == "Mul") return Dim::Product(a, b);
  if (type == "Div") return Dim::Quotient(a, b);
  if (type == "Min" || type == "Max") {
    if (!ProvablyAtMost(a, b) && !ProvablyAtMost(b, a)) return std::nullopt;
    return ProvablyAtMost(a, b) == (type == "Min") ? a : b;
  }
  const std::optional<Dim> gap = Dim::Difference(a, b);
  if (type == "And" || type == "Or" || !gap) return std::nullopt;
  if (type == "Equal" && *gap == 0) return 1;
  const std::optional<bool> answer = Compare(type, {gap->Least(), gap->Most()}, {0, 0});
  return answer ? std::optional<Dim>(*answer) : std::nullopt;
}

class Deduction {
 public:
  Deduction(Threads& threads, Graph& graph, const Node& node, const Traits& traits)
      : threads_(threads), node_(node), traits_(traits) {
    for (const ValueId id : node.inputs)
      in_.push_back(id == kNoValue ? nullptr : &graph.values[id]);
    for (const ValueId id : node.outputs)
      out_.push_back(id == kNoValue ? nullptr : &graph.values[id]);
  }

  void Run(const Operator& op) {
    if (!traits_.has_bodies && !AllInputs([](const Value& value) { return value.known(); })) return;
    const std::vector<const Operand*> in(in_.begin(), in_.end());
    const std::vector<Operand*> out(out_.begin(), out_.end());
    op.Infer(Inputs(in), Outputs(out));
    for (size_t i = 0; i < out_.size(); ++i) {
      if (out_[i] == nullptr) continue;
      if (!out_[i]->known() && !traits_.makes_outputs)
        throw DataError("there is no output {}", i + 1);
      RequirePossible(out_[i]->shape);
    }
    if (traits_.is_random || traits_.has_bodies || Fold()) return;
    if (out_.size() != 1 || !IsNumeric(out_[0]->dtype)) return;

    Value& result = *out_[0];
    result.bounds = FindBounds();
    if (!IsSmallInteger(result)) return;
    const std::optional<Shape> elements =
        traits_.reads_shapes_only ? SizesRead(node_, Inputs(in)) : FindElements();
    if (elements) SetElements(result, *elements);
  }

 private:
  template <class Test>
  bool AllInputs(const Test& test) const {
    return std::ranges::all_of(in_, [&](const Value* in) { return in == nullptr || test(*in); });
  }

  bool Fold() {
    if (!AllInputs([](const Value& value) { return value.is_constant(); })) return false;
    std::vector<Tensor> inputs;
    size_t allowed = kAlwaysFolded;
    for (const Value* in : in_) {
      inputs.push_back(in != nullptr ? in->constant : Tensor());
      allowed += 8 * inputs.back().bytes().size();
    }
    for (const Value* out : out_) {
      const auto sizes = out != nullptr && out->known() ? Concrete(out->shape) : std::nullopt;
      if (sizes && CheckedByteSize(out->dtype, *sizes) > allowed) return false;
    }
    std::vector<Tensor> results = Evaluate(threads_, node_, inputs);
    for (size_t i = 0; i < out_.size(); ++i) {
      if (out_[i] == nullptr) continue;
      if (i >= results.size()) throw DataError("there is no output {}", i + 1);
      out_[i]->SetConstant(std::move(results[i]));
      MeasureConstant(*out_[i]);
    }
    return true;
  }

  static void SetElements(Value& value, const Shape& elements) {
    if (const auto sizes = Concrete(elements)) {
      value.SetConstant(Converted(MakeTensor<int64_t>(TensorShape(value), *sizes), value.dtype));
      MeasureConstant(value);
    } else if (value.dtype == DType::kInt64 || value.dtype == DType::kInt32) {
      value.symbolic_owner = std::make_shared<const Shape>(elements);
      value.symbolic = value.symbolic_owner.get();
      value.bounds = {std::ranges::min(elements, {}, &Dim::Least).Least(),
                      std::ranges::max(elements, {}, &Dim::Most).Most()};
    }
  }

  // An operator that only copies elements is run on their numbers in a table of Dims.
  std::optional<Shape> CopiedElements() const {
    Shape table;
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < in_.size(); ++i) {
      if (in_[i] == nullptr || !Traits::Has(traits_.copies, i)) {
        if (in_[i] != nullptr && !in_[i]->is_constant()) return std::nullopt;
        inputs.push_back(in_[i] != nullptr ? in_[i]->constant : Tensor());
        continue;
      }
      const auto elements = IsSmallInteger(*in_[i]) ? in_[i]->Ints() : std::nullopt;
      if (!elements) return std::nullopt;
      std::vector<int64_t> numbers(elements->size());
      std::iota(numbers.begin(), numbers.end(), std::ssize(table));
      table.insert(table.end(), elements->begin(), elements->end());
      inputs.push_back(MakeTensor<int64_t>(TensorShape(*in_[i]), numbers));
    }
    const Tensor picked = Evaluate(threads_, node_, inputs)[0];
    Shape result;
    for (const int64_t number : picked.elements<int64_t>()) result.push_back(table[number]);
    return result;
  }

  std::optional<Shape> FindElements() const {
    const size_t count = out_[0]->count();
    const Bounds& bounds = out_[0]->bounds;
    if (bounds.low == bounds.high) return Shape(count, ConvertOne<int64_t>(bounds.low));
    if (traits_.copies != 0) return CopiedElements();
    if (!traits_.elementwise || !AllInputs(IsSmallInteger)) return std::nullopt;
    std::optional<Shape> a = in_[0]->Ints();
    if (node_.type == "Cast") return BitSize(out_[0]->dtype) >= 32 ? a : std::nullopt;
    const std::optional<Shape> b = in_.size() == 2 ? in_[1]->Ints() : std::nullopt;
    const auto lines_up = [&](const Shape& x) { return x.size() == 1 || x.size() == count; };
    if (!a || !b || !lines_up(*a) || !lines_up(*b)) return std::nullopt;
    Shape result;
    for (size_t i = 0; i < count; ++i) {
      const auto element = Calculate(node_.type, (*a)[i % a->size()], (*b)[i % b->size()]);
      if (!element) return std::nullopt;
      result.push_back(*element);
    }
    return result;
  }

  static Bounds BoundsOf(const Tensor& tensor) {
    Value value;
    value.SetConstant(tensor);
    MeasureConstant(value);
    return value.bounds;
  }

  Bounds CopiedBounds() const {
    if (node_.type == "Where" && in_[0]->bounds.low == in_[0]->bounds.high) {
      return in_[in_[0]->bounds.low != 0 ? 1 : 2]->bounds;
    }
    Bounds bounds{Bounds().high, Bounds().low};
    for (size_t i = 0; i < in_.size(); ++i) {
      if (in_[i] == nullptr || !Traits::Has(traits_.copies, i)) continue;
      bounds = {std::min(bounds.low, in_[i]->bounds.low),
                std::max(bounds.high, in_[i]->bounds.high)};
    }
    return bounds;
  }

  Bounds FindBounds() const {
    if (node_.type == "ConstantOfShape") {
      return BoundsOf(node_.Get<Tensor>("value", Scalar(DType::kFloat32, 0)));
    }
    if (traits_.copies != 0) return CopiedBounds();
    if (traits_.elementwise &&
        AllInputs([](const Value& value) { return value.bounds.low == value.bounds.high; })) {
      std::vector<Tensor> fills;
      for (const Value* in : in_)
        fills.push_back(in != nullptr ? Scalar(in->dtype, in->bounds.low) : Tensor());
      return BoundsOf(Evaluate(threads_, node_, fills)[0]);
    }
    // Floats may be NaN, which no bounds hold.
    if (in_.size() < 2 || in_[0] == nullptr || in_[1] == nullptr || !IsInteger(in_[0]->dtype))
      return {};
    const Bounds& a = in_[0]->bounds;
    const Bounds& b = in_[1]->bounds;
    if (node_.type == "Range" && in_[2]->bounds.low > 0)
      return {a.low, std::max(a.low, b.high - 1)};
    if (node_.type == "Add" && out_[0]->dtype == DType::kInt64 && a.low >= 0 && b.low >= 0) {
      return {a.low + b.low, a.high + b.high < 0x1p53 ? a.high + b.high : Bounds().high};
    }
    if (const auto answer = Compare(node_.type, a, b)) return {double(*answer), double(*answer)};
    return {};
  }

  Threads& threads_;
  const Node& node_;
  const Traits& traits_;
  std::vector<const Value*> in_;
  std::vector<Value*> out_;
};

}  // namespace

void MeasureConstant(Value& value) {
  if (!IsNumeric(value.dtype) || value.count() == 0 || value.count() > kMostMeasured) return;
  std::vector<double> numbers(value.count());
  Convert(value.dtype, value.data, numbers.size(), DType::kFloat64, numbers.data());
  const bool is_exact = std::ranges::all_of(numbers, [&](double number) {
    return IsFloating(value.dtype) ? !std::isnan(number) : std::abs(number) < 0x1p53;
  });
  if (is_exact) value.bounds = {std::ranges::min(numbers), std::ranges::max(numbers)};
}

void RequirePossible(const Shape& shape) {
  Sizes sizes;
  for (const Dim& dim : shape) sizes.push_back(dim.is_concrete() ? dim.value() : 1);
  CheckedByteSize(DType::kUint8, sizes);
}

void Deduce(Threads& threads, Graph& graph, const Node& node) {
  const auto forget = [&] {
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) graph.values[id] = {{}, graph.values[id].name};
    }
  };
  forget();
  const OperatorKind* kind = FindOperator(node.type);
  if (kind == nullptr) return;
  try {
    Deduction(threads, graph, node, kind->traits).Run(*kind->bind(node));
  } catch (const NotKnownYet&) {
    forget();
  } catch (const Error&) {
    forget();
    throw;
  }
}

}  // namespace ingot
