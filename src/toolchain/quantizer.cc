#include "toolchain/quantizer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "toolchain/conversion.h"

namespace ingot::toolchain {
namespace {

Names TypesOf(const Json& settings) {
  Names possible{"Gather", "Gemm", "MatMul"};
  if (settings["mode"] == "static") possible.insert({"Conv", "ConvTranspose"});
  if (settings["mode"] == "fp16") possible = HalfOperators();
  const Names chosen = Find<Names>(settings, "op_types_to_quantize").value_or(possible);
  for (const std::string& type : chosen) {
    if (possible.contains(type)) continue;
    throw UsageError("$.quant.op_types_to_quantize: this precision converts {}, but not {}",
                     fmt::join(possible, ", "), type);
  }
  return chosen;
}

bool AreFinite(std::span<const float> values) {
  constexpr uint32_t kExponent = 0x7F800000;
  uint32_t largest = 0;
  for (const float x : values) largest = std::max(largest, std::bit_cast<uint32_t>(x) & kExponent);
  return largest != kExponent;
}

// A smaller table saves too little to be worth any error.
bool IsLookup(const Graph& graph, const Node& node) {
  constexpr size_t kFewestRows = 64;
  const Value& table = graph.values[node.Needed(0)];
  return table.is_constant() && table.rank() == 2 && node.Int("axis", 0) == 0 &&
         table.size(0) >= kFewestRows;
}

}  // namespace

int LeastOpset(const Json& settings) {
  if (settings["mode"] == "fp16") return 7;
  return settings["activation_type"] == "uint16" ? 21 : 13;
}

Quantizer::Quantizer(Graph graph, int opset, Json settings)
    : graph_(std::move(graph)), opset_(opset), settings_(std::move(settings)) {
  const Names types = TypesOf(settings_);
  const auto excluded = settings_["nodes_to_exclude"].get<Names>();
  for (const std::string& name : excluded) {
    if (std::ranges::count(graph_.nodes, name, &Node::name) > 0) continue;
    throw UsageError("$.quant.nodes_to_exclude: the model has no node {:?}", name);
  }
  for (const Node& node : graph_.nodes) {
    if (!types.contains(node.type)) continue;
    if (settings_["mode"] == "fp16") {
      // Weights tell the type where shapes are not known.
      const bool is_float =
          graph_.values[node.outputs[0]].dtype == DType::kFloat32 ||
          (node.input(1) != kNoValue && graph_.values[node.input(1)].dtype == DType::kFloat32);
      if (!is_float || node.outputs.size() > 1) continue;
    } else if (node.type == "Gather" && !IsLookup(graph_, node)) {
      continue;
    }
    if (const auto obstacle = excluded.contains(node.name) ? "excluded" : Obstacle(node)) {
      declined_[node.name] = *obstacle;
    } else {
      candidates_.insert(node.name);
    }
  }
}

std::optional<std::string> Quantizer::Obstacle(const Node& node) const {
  if (settings_["mode"] == "fp16") return std::nullopt;
  const Value& weights = graph_.values[node.Needed(node.type == "Gather" ? 0 : 1)];
  if (!weights.is_constant()) return "no constant weights";
  if (weights.dtype != DType::kFloat32 || weights.count() == 0) return "no float32 weights";
  if (!node.type.starts_with("Conv") && weights.rank() != 2) return "weights are not a matrix";
  if (node.Int("transA", 0) != 0 || node.Float("alpha", 1) != 1 || node.Float("beta", 1) != 1)
    return "transA, alpha or beta";
  if (!AreFinite(weights.elements<float>())) return "weights are not finite";
  return std::nullopt;
}

Names Quantizer::CalibratedTensors() {
  // An input that shares the step of an earlier tensor needs its own once that one is float.
  Names names = ProductInputs();
  Apply([&](const std::string& name) { return names.insert(name), Range{0, 1}; }, {});
  return names;
}

Names Quantizer::ProductInputs() const {
  Names names;
  for (const Node& node : graph_.nodes) {
    if (candidates_.contains(node.name) && node.type != "Gather")
      names.insert(graph_.values[node.inputs[0]].name);
  }
  return names;
}

Graph Quantizer::Apply(const Ranges& ranges, const Names& kept_in_float) {
  const auto range_of = [&](const std::string& name) {
    if (!ranges.contains(name))
      throw DataError("the calibration has no range for {:?}, so it is of another model", name);
    return ranges.at(name);
  };
  return Apply(range_of, kept_in_float);
}

Graph Quantizer::Apply(const std::function<Range(const std::string&)>& range_of,
                       const Names& kept_in_float) {
  Conversion out(*this, kept_in_float);
  const Json& mode = settings_["mode"];
  if (mode == "static") WriteStatic(out, range_of);
  if (mode == "dynamic") WriteDynamic(out);
  if (mode == "rtn") WriteBlocks(out);
  if (mode == "fp16") WriteHalves(out);
  out.graph.RemoveUnused();
  return std::move(out.graph);
}

Conversion::Conversion(Quantizer& quantizer, const Names& kept_in_float)
    : settings(quantizer.settings_),
      original(quantizer.graph_),
      graph(original),
      quantizer_(quantizer),
      kept_in_float_(kept_in_float) {
  graph.nodes.clear();
}

bool Conversion::Converts(const Node& node) const {
  return quantizer_.candidates_.contains(node.name) && !kept_in_float_.contains(node.name);
}

Levels Conversion::WeightLevels() const {
  return Levels::Of(ParseDType(settings["weight_type"].get<std::string>()),
                    settings["weight_symmetric"], settings["reduce_range"]);
}

std::span<const float> Conversion::BalanceOf(ValueId id) const {
  const auto found = quantizer_.balances_.find(original.values[id].name);
  return found != quantizer_.balances_.end() ? found->second : std::span<const float>();
}

void Conversion::ForEachNode(const std::function<void(Node)>& write) {
  for (const Node& node : original.nodes) {
    current_ = &node;
    write(node);
  }
}

std::vector<ValueId> Conversion::Add(Node node) {
  node.opset = node.type.starts_with("com.microsoft.") ? 1 : quantizer_.opset_;
  node.name = current_->name + "/" + node.type.substr(node.type.rfind('.') + 1);
  return graph.Add(std::move(node));
}

void Conversion::Conclude() { graph.nodes.back().outputs[0] = current_->outputs[0]; }

Conversion::Constants Conversion::Store(ValueId weights, const Rounded& rounded) {
  const auto store = [&](const Tensor& tensor, const char* suffix) {
    if (tensor.dtype() == DType::kUnknown) return kNoValue;
    const ValueId id = Constant(tensor);
    graph.values[id].name = original.values[weights].name + suffix;
    return id;
  };
  return {store(rounded.values, "_quantized"), store(rounded.scale, "_scale"),
          store(rounded.zero, "_zero_point")};
}

Conversion::Constants Conversion::Weights(ValueId weights, const std::string& layout,
                                          const std::function<Rounded()>& round) {
  const std::pair key(weights, layout);
  if (!quantizer_.rounded_.contains(key)) quantizer_.rounded_[key] = round();
  if (!stored_.contains(key)) stored_[key] = Store(weights, quantizer_.rounded_[key]);
  return stored_[key];
}

}  // namespace ingot::toolchain
