#include "toolchain/stored_model.h"

#include <algorithm>

#include "graph/tensors.h"
#include "onnx/data_beside.h"
#include "onnx/document_file.h"
#include "onnx/proto_reader.h"
#include "onnx/quantised_types.h"
#include "onnx/writer.h"

namespace ingot::toolchain {
namespace fs = std::filesystem;
namespace {

OnnxDocument ReadDocument(const OnnxFile& file, Paths& files) {
  files = {file.path};
  return OnnxDocument::Read(file.path, [&](const fs::path& location) {
    return files.emplace_back(file.locate ? file.locate(location)
                                          : DataBeside(file.path, location));
  });
}

std::string HeaderOf(onnx::ModelProto model) {
  model.clear_graph();
  model.clear_functions();
  model.clear_training_info();
  model.clear_opset_import();
  model.clear_ir_version();
  model.clear_producer_name();
  model.clear_producer_version();
  return model.SerializeAsString();
}

bool HasType(const Graph& graph, std::string_view part) {
  return std::ranges::any_of(OperatorCounts(graph), [&](const auto& entry) {
    return entry.first.find(part) != std::string::npos;
  });
}

bool IsQuantized(const Graph& graph) {
  return std::ranges::any_of(OperatorCounts(graph),
                             [](const auto& entry) { return IsQuantisedType(entry.first); });
}

}  // namespace

StoredModel ModelOf(const OnnxDocument& document) {
  onnx::ModelProto proto = document.proto();
  const auto is_held = [](const onnx::TensorProto& tensor) {
    return tensor.data_location() == onnx::TensorProto::EXTERNAL;
  };
  Initializers weights;
  auto& initializers = *proto.mutable_graph()->mutable_initializer();
  for (const onnx::TensorProto& tensor : initializers) {
    if (!is_held(tensor)) continue;
    const auto [bytes, owner] = document.DataOf(tensor);
    weights.emplace_back(tensor.name(),
                         FromStored(DTypeNumbered(tensor.data_type()),
                                    {tensor.dims().begin(), tensor.dims().end()}, bytes, owner));
  }
  initializers.erase(std::remove_if(initializers.begin(), initializers.end(), is_held),
                     initializers.end());
  ForEachTensor(proto, [&](onnx::TensorProto& tensor) {
    if (!is_held(tensor)) return;
    tensor.set_raw_data(AsText(document.DataOf(tensor).bytes));
    tensor.clear_data_location();
  });
  StoredModel model{ReadOnnx(proto, {}, std::move(weights)), static_cast<int>(document.opset())};
  for (const auto& [domain, version] : OpsetsOf(proto)) {
    model.opsets[domain.empty() ? "ai.onnx" : domain] = static_cast<int>(version);
  }
  model.name = proto.graph().name();
  model.header = HeaderOf(std::move(proto));
  return model;
}

StoredModel OnnxFile::Read(int least_opset) const {
  Paths files;
  OnnxDocument document = ReadDocument(*this, files);
  return At(path.string(), [&] {
    if (document.opset() == 0) throw DataError("the model names no opset for ONNX's own operators");
    if (document.opset() < least_opset) {
      document.InlineFunctions();
      document.Check();  // The converter trusts its input.
      document.ConvertOpset(least_opset);
    }
    StoredModel model = ModelOf(document);
    model.files = files;
    return model;
  });
}

Paths OnnxFile::CopyTo(const fs::path& target, size_t external_from) const {
  Paths files;
  OnnxDocument document = ReadDocument(*this, files);
  At(path.string(), [&] { document.Check(); });
  return SaveOnnx(document, target, external_from);
}

Paths Save(const StoredModel& model, const fs::path& path, size_t external_from) {
  OnnxDocument document = WriteOnnx(model, model.name.empty() ? "main" : model.name);
  if (!document.proto().MergeFromString(model.header)) throw DataError("the metadata is damaged");
  document.Check();
  return SaveOnnx(document, path, external_from);
}

std::string PrecisionOf(const Graph& graph) {
  if (HasType(graph, "NBits")) return "int4";
  if (HasType(graph, "DynamicQuantize")) return "dynamic";
  const auto has_constant = [&](DType dtype, size_t least_rank) {
    return std::ranges::any_of(graph.values, [&](const Value& value) {
      return value.is_constant() && value.dtype == dtype && value.rank() >= least_rank;
    });
  };
  if (IsQuantized(graph)) {
    if (has_constant(DType::kInt4, 2) || has_constant(DType::kUint4, 2)) return "int4";
    return has_constant(DType::kUint16, 0) || has_constant(DType::kInt16, 0) ? "w8a16" : "int8";
  }
  return has_constant(DType::kFloat16, 2) ? "fp16" : "fp32";
}

std::map<std::string, size_t> OperatorCounts(const Graph& graph) {
  std::map<std::string, size_t> counts;
  for (const Node& node : graph.nodes) {
    ++counts[node.type];
    for (const auto& [key, attribute] : node.attributes) {
      const auto* body = std::get_if<Subgraph>(&attribute);
      if (body == nullptr) continue;
      for (const auto& [type, count] : OperatorCounts(**body)) counts[type] += count;
    }
  }
  return counts;
}

uint64_t FileBytes(const Paths& files) {
  uint64_t bytes = 0;
  for (const fs::path& file : files) bytes += fs::file_size(file);
  return bytes;
}

}  // namespace ingot::toolchain
