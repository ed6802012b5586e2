#include "mlir/parameters.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <set>

#include "base/json.h"
#include "base/sizes.h"
#include "mlir/syntax.h"

namespace ingot::mlir {
namespace {

using Proto = onnx::TensorProto;

// IREE's reader of safetensors does not undo JSON's escapes, so a key has nothing that needs one.
std::string KeyOf(std::string name) {
  const auto is_unsafe = [](char c) {
    return c == ':' || c == '"' || c == '\\' || !absl::ascii_isprint(c);
  };
  std::ranges::replace_if(name, is_unsafe, '_');
  return name;
}

// What safetensors has no type for is stored as bytes.
Json EntryOf(const Proto& tensor, size_t offset, size_t size) {
  static const std::map<int, std::string> kTypes = {
      {Proto::FLOAT, "F32"},  {Proto::DOUBLE, "F64"}, {Proto::FLOAT16, "F16"},
      {Proto::BOOL, "BOOL"},  {Proto::INT8, "I8"},    {Proto::INT16, "I16"},
      {Proto::INT32, "I32"},  {Proto::INT64, "I64"},  {Proto::UINT16, "U16"},
      {Proto::UINT32, "U32"}, {Proto::UINT64, "U64"}, {Proto::BFLOAT16, "BF16"},
      {Proto::UINT8, "U8"}};
  const auto type = kTypes.find(tensor.data_type());
  const bool is_typed = type != kTypes.end();
  return {{"dtype", is_typed ? type->second : "U8"},
          {"shape", is_typed ? Json(std::vector(tensor.dims().begin(), tensor.dims().end()))
                             : Json::array({size})},
          {"data_offsets", {offset, offset + size}}};
}

}  // namespace

const Proto* ConstantTensor(const onnx::NodeProto& node) {
  if (node.op_type() != "Constant" || node.output_size() != 1) return nullptr;
  for (const auto& attribute : node.attribute()) {
    if (attribute.name() == "value" && attribute.has_t()) return &attribute.t();
  }
  return nullptr;
}

Parameters::Parameters(const onnx::GraphProto& graph, const ParameterOptions& options,
                       UniqueNames& symbols)
    : scope_(options.scope) {
  symbols.Take("__metadata__");
  const auto add = [&](const std::string& name, const onnx::TypeProto& type, const Proto* tensor) {
    const bool is_named = tensor != nullptr && !tensor->name().empty();
    by_value_[name] = parameters_.size();
    parameters_.push_back({symbols.Take(KeyOf(is_named ? tensor->name() : name)),
                           At(name, [&] { return BuiltinType(type, Signs::kDropped); }), tensor});
  };
  const auto add_if_large = [&](const std::string& name, const Proto& tensor) {
    size_t count = 1;
    for (const int64_t size : tensor.dims()) count = CheckedMultiply(count, size);
    if (count >= options.least_elements) add(name, TypeOf(tensor), &tensor);
  };

  std::set<std::string> initialized;
  for (const Proto& tensor : graph.initializer()) initialized.insert(tensor.name());
  size_t inputs = 0;
  for (const auto& input : graph.input()) {
    if (initialized.contains(input.name()) || inputs++ < options.first_input.value_or(SIZE_MAX)) {
      continue;
    }
    add(input.name(), input.type(), nullptr);
  }
  if (options.first_input && *options.first_input >= inputs) {
    throw UsageError("there is no input {} to make a parameter; the model has {}, counted from 0",
                     *options.first_input, inputs);
  }
  for (const Proto& tensor : graph.initializer()) add_if_large(tensor.name(), tensor);
  for (const auto& node : graph.node()) {
    if (const Proto* tensor = ConstantTensor(node)) add_if_large(node.output(0), *tensor);
  }
}

const Parameters::Parameter* Parameters::Find(const std::string& name) const {
  const auto found = by_value_.find(name);
  return found == by_value_.end() ? nullptr : &parameters_[found->second];
}

void Parameters::WriteGlobals(TextStream& out) const {
  for (const auto& [key, type, tensor] : parameters_) {
    out.Write(fmt::format("  util.global private @{} = #stream.parameter.named<{}::{}> : {}\n",
                          Identifier(key), Quoted(scope_), Quoted(key), type));
  }
}

void Parameters::WriteSafetensors(const OnnxDocument& document, FileWriter& file) const {
  std::vector<std::pair<const Parameter*, OnnxDocument::Data>> stored;
  for (const Parameter& parameter : parameters_) {
    if (parameter.tensor != nullptr) {
      stored.emplace_back(&parameter, document.DataOf(*parameter.tensor));
    }
  }
  // The format allows no gaps, so only this order keeps every tensor aligned as well as it can be.
  std::ranges::stable_sort(stored, std::greater(), [](const auto& entry) {
    return std::countr_zero(entry.second.bytes.size() | kCacheLine);
  });
  Json entries = {{"__metadata__", {{"producer", "ingot"}}}};
  size_t offset = 0;
  for (const auto& [parameter, data] : stored) {
    entries[parameter->key] = EntryOf(*parameter->tensor, offset, data.bytes.size());
    offset += data.bytes.size();
  }
  std::string header = entries.dump();
  const uint64_t length = RoundUp(header.size() + sizeof(length), kCacheLine) - sizeof(length);
  header.resize(length, ' ');
  file.Append(std::as_bytes(std::span(&length, 1)));
  file.Append(AsBytes(header));
  for (const auto& [parameter, data] : stored) file.Append(data.bytes);
}

}  // namespace ingot::mlir
