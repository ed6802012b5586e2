// Evaluates the nodes that make a mask on all positions at once: i is the query's, j the key's.

#include "passes/band.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "graph/tensors.h"
#include "ops/movement.h"
#include "ops/operator.h"

namespace ingot {
namespace {

constexpr int64_t kFar = kernels::Band::kUnlimited;

// An integer that is by_query * i + by_key * j + offset, or the magnitude of that.
struct Ramp {
  int64_t by_query = 0;
  int64_t by_key = 0;
  int64_t offset = 0;
  bool magnitude = false;
};

// A function of i - j. Each value holds from its key up to the next key.
using Stripes = std::map<int64_t, double>;

using Form = std::variant<std::monostate, Ramp, Stripes>;

enum class Role { kNone, kQuery, kKey };
using Roles = std::vector<Role>;

std::optional<Ramp> AsRamp(const Form& form) {
  if (const auto* ramp = std::get_if<Ramp>(&form)) return *ramp;
  const auto* stripes = std::get_if<Stripes>(&form);
  if (stripes == nullptr || stripes->size() != 1) return std::nullopt;
  const double number = stripes->begin()->second;
  if (!(std::abs(number) < kFar) || number != std::floor(number)) return std::nullopt;
  return Ramp{.offset = static_cast<int64_t>(number)};
}

std::optional<Ramp> Combined(const std::optional<Ramp>& a, int64_t sign,
                             const std::optional<Ramp>& b) {
  if (!a || !b || a->magnitude || b->magnitude) return std::nullopt;
  return Ramp{a->by_query + sign * b->by_query, a->by_key + sign * b->by_key,
              a->offset + sign * b->offset};
}

// The sign of a - b.
Form SignOfDifference(std::optional<Ramp> a, std::optional<Ramp> b) {
  if (!a || !b) return {};
  const int64_t flip = b->magnitude ? -1 : 1;
  if (b->magnitude) std::swap(a, b);
  if (a->magnitude && (b->by_query != 0 || b->by_key != 0 || b->magnitude)) return {};
  const Ramp ramp = a->magnitude ? *a : Combined(a, -1, b).value();
  const int64_t level = a->magnitude ? b->offset : 0;
  if (std::abs(ramp.by_query) != 1 || ramp.by_key != -ramp.by_query) return {};

  const auto sign_at = [&](int64_t distance) {
    const int64_t x = ramp.by_query * distance + ramp.offset;
    return static_cast<double>(
        flip * std::clamp<int64_t>((ramp.magnitude ? std::abs(x) : x) - level, -1, 1));
  };
  Stripes signs{{-kFar, sign_at(-kFar)}};
  for (const int64_t crossing : {level - ramp.offset, -level - ramp.offset}) {
    const int64_t distance = crossing * ramp.by_query;
    if (std::abs(distance) >= kFar - 1) return {};
    signs.insert({{distance, sign_at(distance)}, {distance + 1, sign_at(distance + 1)}});
  }
  return signs;
}

// Runs an elementwise node once for each stripe.
Form OnEachStripe(const Node& node, std::span<const Form> inputs, std::span<const DType> dtypes) {
  std::set<int64_t> edges;
  for (const Form& input : inputs) {
    if (!std::holds_alternative<Stripes>(input)) return {};
    for (const auto& [edge, value] : std::get<Stripes>(input)) edges.insert(edge);
  }
  Stripes result;
  for (const int64_t edge : edges) {
    std::vector<Tensor> scalars;
    for (size_t i = 0; i < inputs.size(); ++i) {
      scalars.push_back(
          Scalar(dtypes[i], std::prev(std::get<Stripes>(inputs[i]).upper_bound(edge))->second));
    }
    const double value = Operand::Of(Evaluate(CallingThread(), node, scalars)[0]).Number().value();
    if (result.empty() || result.rbegin()->second != value) result[edge] = value;
  }
  return result;
}

class Prover {
 public:
  Prover(const Rewriter& graph, const Dim& length) : graph_(graph), length_(length) {}

  // `roles` says which of the last axes of a value are i and j. An axis of size 1 is neither.
  Form Trace(ValueId id, Roles roles) {
    const Value& value = graph_[id];
    if (!value.known() || --budget_ < 0) return {};
    if (value.bounds.low == value.bounds.high) return Stripes{{-kFar, value.bounds.low}};
    roles.insert(roles.begin(), value.rank(), Role::kNone);
    roles.erase(roles.begin(), roles.end() - std::ssize(value.shape));
    for (size_t axis = 0; axis < roles.size(); ++axis) {
      if (value.shape[axis] == 1) roles[axis] = Role::kNone;
      if (roles[axis] != Role::kNone && value.shape[axis] != length_) return {};
    }
    const Node* node = graph_.Producer(id);
    if (node == nullptr) return {};
    const Traits& traits = FindOperator(node->type)->traits;
    if (node->type == "Range") return OfRange(*node, roles[0]);
    if (node->type == "Expand") return Trace(node->inputs[0], roles);
    if (node->type == "Transpose") return OfTranspose(*node, roles);
    if (node->type == "Trilu") return OfTriangle(*node, roles);
    if (traits.is_view) return OfView(*node, roles);
    return traits.elementwise ? OfElementwise(*node, roles) : Form();
  }

 private:
  static Ramp Along(Role role) {
    return {role == Role::kQuery ? 1 : 0, role == Role::kKey ? 1 : 0};
  }

  static Form Of(const std::optional<Ramp>& ramp) { return ramp ? Form(*ramp) : Form(); }

  Form OfRange(const Node& node, Role role) {
    if (role == Role::kNone || graph_[node.inputs[2]].Number() != 1 || !IsIndex(node.outputs[0]))
      return {};
    return Of(Combined(Along(role), 1, AsRamp(Trace(node.inputs[0], {}))));
  }

  Form OfTranspose(const Node& node, const Roles& roles) {
    Roles before(roles.size());
    const Sizes order = Permutation(node.Ints("perm"), roles.size());
    for (size_t axis = 0; axis < roles.size(); ++axis) before[order[axis]] = roles[axis];
    return Trace(node.inputs[0], before);
  }

  // Of a view that only adds and drops axes of size 1.
  Form OfView(const Node& node, const Roles& roles) {
    const Shape& after = graph_[node.outputs[0]].shape;
    Roles before;
    size_t axis = 0;
    for (const Dim& dim : graph_[node.inputs[0]].shape) {
      while (dim != 1 && axis < after.size() && after[axis] == 1) ++axis;
      if (dim != 1 && (axis == after.size() || after[axis] != dim)) return {};
      before.push_back(dim == 1 ? Role::kNone : roles[axis++]);
    }
    return Trace(node.inputs[0], before);
  }

  Form OfTriangle(const Node& node, const Roles& roles) {
    const auto shift = node.input(1) == kNoValue ? Ramp() : AsRamp(Trace(node.input(1), {}));
    const Form sign =
        SignOfDifference(Along(roles.back()), Combined(Along(roles[roles.size() - 2]), 1, shift));
    const Form zero = Stripes{{-kFar, 0}};
    const Node keeps{node.Int("upper", 1) != 0 ? "GreaterOrEqual" : "LessOrEqual", {}, {0}};
    const DType dtype = graph_[node.outputs[0]].dtype;
    const Form kept =
        OnEachStripe(keeps, std::array{sign, zero}, std::array{DType::kInt64, DType::kInt64});
    return OnEachStripe({"Where", {}, {0}}, std::array{kept, Trace(node.inputs[0], roles), zero},
                        std::array{DType::kBool, dtype, dtype});
  }

  bool IsIndex(ValueId id) const {
    return graph_[id].dtype == DType::kInt64 || graph_[id].dtype == DType::kInt32;
  }

  Form OfElementwise(const Node& node, const Roles& roles) {
    std::vector<Form> inputs;
    std::vector<DType> dtypes;
    for (const ValueId id : node.inputs) {
      inputs.push_back(Trace(id, roles));
      dtypes.push_back(graph_[id].dtype);
    }
    if (std::ranges::none_of(inputs,
                             [](const Form& form) { return std::holds_alternative<Ramp>(form); })) {
      return OnEachStripe(node, inputs, dtypes);
    }
    const std::optional<Ramp> a = AsRamp(inputs[0]);
    const std::optional<Ramp> b = AsRamp(inputs.back());
    if (node.type == "Cast" && IsIndex(node.outputs[0])) return Of(a);
    if (node.type == "Add" || node.type == "Sub")
      return Of(Combined(a, node.type == "Add" ? 1 : -1, b));
    if (node.type == "Neg") return Of(Combined(Ramp(), -1, a));
    if (node.type == "Abs" && a) return Ramp{a->by_query, a->by_key, a->offset, true};
    if (node.type != "Equal" && !node.type.starts_with("Less") && !node.type.starts_with("Greater"))
      return {};
    return OnEachStripe(node, std::array<Form, 2>{SignOfDifference(a, b), Stripes{{-kFar, 0}}},
                        dtypes);
  }

  const Rewriter& graph_;
  Dim length_;
  int budget_ = 500;  // A value is traced once for each path to it.
};

double ValueAt(const Stripes& stripes, int64_t distance) {
  return std::prev(stripes.upper_bound(distance))->second;
}

// The stripe around each query's own key, if all others are at most `hidden`.
std::optional<kernels::Band> OwnStripe(const Stripes& stripes, double hidden) {
  const auto own = std::prev(stripes.upper_bound(0));
  const auto next = std::next(own);
  const auto hides = [&](const auto& stripe) { return stripe.second <= hidden; };
  if (!std::all_of(stripes.begin(), own, hides) || !std::all_of(next, stripes.end(), hides)) {
    return std::nullopt;
  }
  return kernels::Band{next == stripes.end() ? kFar : next->first - 1, -own->first};
}

// Follows a mask that is made, element by element, from stripes and from values that are the same
// for all queries, such as a padding mask. A stripe that depends on those holds NaN.
class Splitter {
 public:
  Splitter(Rewriter& graph, const Dim& length) : graph_(graph), length_(length) {}

  std::optional<Stripes> Outline(ValueId id) {
    const Value& value = graph_[id];
    if (!value.known() || --budget_ < 0) return std::nullopt;
    const Form form = Prover(graph_, length_).Trace(id, {Role::kQuery, Role::kKey});
    if (const auto* stripes = std::get_if<Stripes>(&form)) {
      own_values_[id] = ValueAt(*stripes, 0);
      return *stripes;
    }
    if (IsPerKey(id)) return Stripes{{-kFar, NAN}};
    const Node* node = graph_.Producer(id);
    if (node != nullptr && node->type == "Expand") return Outline(node->inputs[0]);
    const OperatorKind* kind = node != nullptr ? FindOperator(node->type) : nullptr;
    return kind != nullptr && kind->traits.elementwise ? OfElementwise(*node) : std::nullopt;
  }

  // The value in the stripe around each query's own key, after Outline() has succeeded.
  ValueId EmitOwnStripe(ValueId id) {
    if (own_values_.contains(id)) return graph_.Constant(Scalar(graph_[id].dtype, own_values_[id]));
    if (IsPerKey(id)) return id;
    Node node = *graph_.Producer(id);
    if (node.type == "Expand") return EmitOwnStripe(node.inputs[0]);
    for (ValueId& input : node.inputs) input = EmitOwnStripe(input);
    return graph_.Emit(node.type, node.inputs, node.attributes);
  }

 private:
  bool IsPerKey(ValueId id) const {
    const Shape& shape = graph_[id].shape;
    return shape.size() < 2 || shape[shape.size() - 2] == 1;
  }

  double Result(const Node& node, const std::vector<double>& in) const {
    if (node.type == "Where" && !std::isnan(in[0])) return in[in[0] != 0 ? 1 : 2];
    if (node.type == "And" && std::ranges::count(in, 0) > 0) return 0;
    if (node.type == "Or" && std::ranges::count(in, 1) > 0) return 1;
    std::vector<Tensor> scalars;
    for (size_t i = 0; i < in.size(); ++i) {
      if (std::isnan(in[i])) return NAN;
      scalars.push_back(Scalar(graph_[node.inputs[i]].dtype, in[i]));
    }
    return Operand::Of(Evaluate(CallingThread(), node, scalars)[0]).Number().value();
  }

  std::optional<Stripes> OfElementwise(const Node& node) {
    std::vector<Stripes> inputs;
    std::set<int64_t> edges;
    for (const ValueId id : node.inputs) {
      auto stripes = id == kNoValue ? std::nullopt : Outline(id);
      if (!stripes) return std::nullopt;
      for (const auto& [edge, value] : *stripes) edges.insert(edge);
      inputs.push_back(*std::move(stripes));
    }
    Stripes result;
    for (const int64_t edge : edges) {
      std::vector<double> values;
      values.reserve(inputs.size());
      for (const Stripes& input : inputs) values.push_back(ValueAt(input, edge));
      result[edge] = Result(node, values);
    }
    return result;
  }

  Rewriter& graph_;
  Dim length_;
  std::map<ValueId, double> own_values_;
  int budget_ = 50;
};

}  // namespace

std::optional<kernels::Band> ProveBand(const Rewriter& graph, ValueId bias, const Dim& length) {
  const Form form = Prover(graph, length).Trace(bias, {Role::kQuery, Role::kKey});
  const auto* stripes = std::get_if<Stripes>(&form);
  if (stripes == nullptr || ValueAt(*stripes, 0) != 0) return std::nullopt;
  return OwnStripe(*stripes, kHidingBias);
}

std::optional<MaskedBand> SplitBand(Rewriter& graph, ValueId bias, const Dim& length,
                                    double hidden) {
  Splitter splitter(graph, length);
  const std::optional<Stripes> stripes = splitter.Outline(bias);
  const auto band = stripes && stripes->size() > 1 ? OwnStripe(*stripes, hidden) : std::nullopt;
  if (!band) return std::nullopt;
  return MaskedBand{*band, splitter.EmitOwnStripe(bias)};
}

}  // namespace ingot
