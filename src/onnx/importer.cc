#include "onnx/importer.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "onnx/document.h"

namespace ingot {
namespace {

// The rules for ONNX Runtime's operators add and multiply these, which are all sizes or choices.
void RequireSmallIntegers(const Node& node) {
  for (const auto& [key, attribute] : node.attributes) {
    std::span<const int64_t> numbers;
    if (const auto* one = std::get_if<int64_t>(&attribute)) numbers = {one, 1};
    if (const auto* list = std::get_if<std::vector<int64_t>>(&attribute)) numbers = *list;
    if (std::ranges::any_of(numbers, [](int64_t x) { return !std::in_range<int32_t>(x); }))
      Node::RefuseAttribute(key, "is too large");
  }
}

}  // namespace

std::string QualifiedType(std::string_view domain, std::string_view type) {
  return CanonicalDomain(domain).empty() ? std::string(type) : fmt::format("{}.{}", domain, type);
}

Importer::Importer(const Opsets& opsets) {
  for (const auto& [domain, version] : opsets) opsets_.emplace(CanonicalDomain(domain), version);
  const auto standard = opsets_.find("");
  if (standard != opsets_.end() &&
      (standard->second < kOldestOpset || standard->second > kNewestOpset)) {
    throw DataError("the model uses opset {}; ingot reads {} to {}", standard->second, kOldestOpset,
                    kNewestOpset);
  }
}

std::unique_ptr<Importer> Importer::Nested() {
  auto nested = std::make_unique<Importer>(opsets_);
  nested->outer_ = this;
  return nested;
}

void Importer::Bind(const std::string& name, ValueId id) {
  if (!name.empty() && !ids_.emplace(name, id).second)
    throw DataError("{:?} is defined twice", name);
}

ValueId Importer::Define(const std::string& name) {
  const ValueId id = graph_.NewValue(name);
  Bind(name, id);
  return id;
}

ValueId Importer::Lookup(const std::string& name) {
  if (name.empty()) return kNoValue;
  if (const auto found = ids_.find(name); found != ids_.end()) return found->second;
  if (outer_ == nullptr) throw DataError("{:?} is used before anything defines it", name);
  const ValueId outer = outer_->Lookup(name);
  if (outer == kNoValue) return outer;
  const auto [entry, is_new] = captured_.try_emplace(outer);
  if (is_new) entry->second = graph_.NewValue(name);
  return entry->second;
}

// Axes of the same name have the same size. "?" is how some exporters leave one unnamed.
Dim Importer::DimOf(const TensorInfo::Size& size) {
  if (const auto* number = std::get_if<int64_t>(&size)) return *number;
  const auto& name = std::get<std::string>(size);
  if (name.empty() || name == "?") return Dim::Unknown();
  return symbols_.try_emplace(name, Dim::Unknown()).first->second;
}

void Importer::AddInput(const TensorInfo& info) {
  const ValueId id = Define(info.name);
  graph_.inputs.push_back({info.name, id});
  Value& value = graph_.values[id];
  if (!info.containers.empty()) {
    value.Set(info.containers[0], {Dim::Unknown()});
    const bool is_nested = info.containers.size() > 1;
    if (is_nested || info.shape) {
      value.item_dtype = is_nested ? info.containers[1] : info.dtype;
      value.item_rank = is_nested ? 1 : static_cast<int>(info.shape->size());
    }
  } else if (info.shape && info.dtype != DType::kUnknown) {
    value.dtype = info.dtype;
    for (const auto& size : *info.shape) value.shape.push_back(DimOf(size));
  }
}

void Importer::AddConstant(const std::string& name, Tensor tensor) {
  graph_.values[Define(name)].SetConstant(std::move(tensor));
}

// All subgraphs of a node take the same captures, whether or not they read each.
void Importer::CloseSubgraphs(NamedNode& named, Node& node) {
  std::set<ValueId> captures;
  for (const auto& [key, nested] : named.subgraphs) {
    for (const auto& [outer, inner] : nested->captured_) captures.insert(outer);
  }
  node.inputs.insert(node.inputs.end(), captures.begin(), captures.end());
  for (auto& [key, nested] : named.subgraphs) {
    Graph& body = nested->graph_;
    for (const ValueId outer : captures) {
      const std::string& name = graph_.values[outer].name;
      const auto inner = nested->captured_.find(outer);
      body.inputs.push_back(
          {name, inner != nested->captured_.end() ? inner->second : body.NewValue(name)});
    }
    body.captures = captures.size();
    node.attributes[key] = std::make_shared<const Graph>(std::move(body));
  }
}

void Importer::AddNode(NamedNode named) {
  Node node{.type = QualifiedType(named.domain, named.type),
            .attributes = std::move(named.attributes),
            .name = named.name};
  At(node.Label(), [&] {
    if (node.type.starts_with("ingot.")) throw DataError("this domain is ingot's own");
    if (named.domain == "com.microsoft") RequireSmallIntegers(node);
    const auto opset = opsets_.find(CanonicalDomain(named.domain));
    if (opset == opsets_.end() && CanonicalDomain(named.domain).empty())
      throw DataError("the model names no opset for ONNX's own operators");
    node.opset = opset == opsets_.end() ? 1 : static_cast<int>(opset->second);
    for (const std::string& name : named.inputs) node.inputs.push_back(Lookup(name));
    CloseSubgraphs(named, node);
    // The first output always exists, so that no pass has to ask.
    for (const std::string& name : named.outputs) {
      node.outputs.push_back(name.empty() && !node.outputs.empty() ? kNoValue : Define(name));
    }
    if (node.outputs.empty()) throw DataError("the node has no outputs");
  });
  graph_.nodes.push_back(std::move(node));
}

void Importer::AddCall(const NamedNode& call, const Graph& body) {
  std::vector<ValueId> inputs;
  for (const std::string& name : call.inputs) {
    if (const ValueId id = Lookup(name); id != kNoValue) inputs.push_back(id);
  }
  const std::vector<ValueId> outputs = graph_.Inline(body, inputs);
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    if (i >= outputs.size()) throw DataError("the function has no output {}", i + 1);
    Bind(call.outputs[i], outputs[i]);
    if (graph_.values[outputs[i]].name.empty()) graph_.values[outputs[i]].name = call.outputs[i];
  }
}

void Importer::AddOutput(const std::string& name) {
  const ValueId id = Lookup(name);
  if (id == kNoValue) throw DataError("an output has no value");
  graph_.outputs.push_back({name, id});
}

}  // namespace ingot
