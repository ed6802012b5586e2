#include "plugin/payload.h"

#include <algorithm>

#include "compile/cache.h"
#include "compile/compile.h"
#include "compile/graph_file.h"
#include "graph/tensors.h"
#include "onnx/proto_reader.h"
#include "onnx/writer.h"

namespace ingot::plugin {
namespace {

// Less than this compiles sooner than a file is written.
constexpr size_t kLeastCachedBytes = size_t{1} << 20;

std::string WeightSection(int index) { return fmt::format("weight {}", index); }

// Exports of encoders often name the lengths of their ids and their mask differently, which would
// keep a mask from being understood. A run that proves the guess wrong gets a plan of its own.
void GuessEqualShapes(Graph& graph) {
  const auto holds_tokens = [&](const Graph::Port& input) {
    const Value& value = graph.values[input.value];
    return value.rank() == 2 && !IsFloating(value.dtype) && !value.shape[1].is_concrete();
  };
  if (!std::ranges::all_of(graph.inputs, holds_tokens)) return;
  for (const Graph::Port& input : graph.inputs) {
    const Shape& first = graph.values[graph.inputs[0].value].shape;
    Shape& shape = graph.values[input.value].shape;
    for (size_t axis = 0; axis < 2; ++axis) {
      if (!shape[axis].is_concrete() && !first[axis].is_concrete()) shape[axis] = first[axis];
    }
  }
}

// Without the ranks of all inputs, that is left to the first run.
void AddCompiled(Graph graph, Compute compute, Container& payload) {
  const auto is_known = [&](const Graph::Port& input) { return graph.values[input.value].known(); };
  if (!std::ranges::all_of(graph.inputs, is_known)) return;
  GuessEqualShapes(graph);
  // The host lends its threads only to runs. These end with the compilation.
  SaveGraph(Compile(*SharedPool(0), std::move(graph), compute).graph, payload);
  payload.Keep("stamp", Stamp(compute));
}

// It shares the model's constants.
Container SourcePayload(const OnnxModel& model, Compute compute) {
  OnnxDocument document = WriteOnnx(model);
  Container payload;
  auto& initializers = *document.proto().mutable_graph()->mutable_initializer();
  for (int index = 0; index < initializers.size(); ++index) {
    if (initializers[index].data_location() != onnx::TensorProto::EXTERNAL) continue;
    payload.Add(WeightSection(index), document.DataOf(initializers[index]));
    initializers[index].clear_data_location();
    initializers[index].clear_external_data();
  }
  ForEachTensor(document.proto(), [&](onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    tensor.set_raw_data(AsText(document.DataOf(tensor).bytes));
    tensor.clear_data_location();
    tensor.clear_external_data();
  });
  payload.Keep("format", std::string(kPayloadFormat));
  payload.Keep("onnx", document.proto().SerializeAsString());
  payload.Keep("compute", std::string(Name(compute)));
  return payload;
}

// Stays the same when a model is trained again, so that the newer file replaces the older. Models
// from memory have no path, and are told apart by their nodes.
std::string Place(const OnnxModel& model, Compute compute, const std::string& origin) {
  std::string nodes;
  if (origin.empty()) {
    for (const Node& node : model.graph.nodes) nodes += node.Label();
    for (const Value& value : model.graph.values) nodes += format_as(value);
  }
  return fmt::format("{}\n{}\n{}\n{:x}", origin, model.outputs[0].name, Name(compute),
                     std::hash<std::string>()(nodes));
}

}  // namespace

std::string Stamp(Compute compute) { return CacheEntry("", std::string(Name(compute))).key(); }

OnnxModel SourceOf(const Container& payload) {
  onnx::ModelProto proto;
  if (!proto.ParseFromString(payload.Text("onnx"))) throw DataError("the partition is damaged");
  Importer importer(ingot::OpsetsOf(proto));
  google::protobuf::RepeatedPtrField<onnx::TensorProto> all;
  all.Swap(proto.mutable_graph()->mutable_initializer());
  for (int index = 0; index < all.size(); ++index) {
    onnx::TensorProto& tensor = all[index];
    if (!payload.Has(WeightSection(index))) {
      importer.AddConstant(tensor.name(), TensorReader({}).Read(tensor));
      continue;
    }
    const auto& [bytes, owner] = payload.Get(WeightSection(index));
    importer.AddConstant(tensor.name(),
                         FromStored(DTypeNumbered(tensor.data_type()),
                                    {tensor.dims().begin(), tensor.dims().end()}, bytes, owner));
  }
  ProtoReader().ReadGraph(*proto.mutable_graph(), importer);
  OnnxModel model{std::move(importer).Finish()};
  for (const auto& input : proto.graph().input()) model.inputs.push_back(ingot::InfoOf(input));
  for (const auto& output : proto.graph().output()) model.outputs.push_back(ingot::InfoOf(output));
  return model;
}

Container CompiledPayload(OnnxModel model, Compute compute, const std::string& origin) {
  Container payload = SourcePayload(model, compute);
  std::optional<CacheEntry> entry;
  if (payload.size() >= kLeastCachedBytes) {
    entry.emplace(Place(model, compute, origin), fmt::format("{:016x}", payload.Fingerprint()));
    if (auto cached = entry->Open()) return *std::move(cached);
  }
  AddCompiled(std::move(model.graph), compute, payload);
  return entry ? entry->Store(std::move(payload), {}) : payload.Copied();
}

}  // namespace ingot::plugin
