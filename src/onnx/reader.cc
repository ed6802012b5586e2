#include "onnx/reader.h"

#include <set>

#include "base/error.h"
#include "onnx/data_beside.h"
#include "onnx/guard.h"
#include "onnx/proto_reader.h"

namespace ingot {

OnnxModel ReadOnnx(Bytes bytes, const DataLocator& locate) {
  GuardOnnx(bytes);
  onnx::ModelProto proto;
  if (!proto.ParseFromString(AsText(bytes)))
    throw DataError("the model is damaged, or is not ONNX");
  return ReadOnnx(proto, locate, {});
}

OnnxModel ReadOnnx(onnx::ModelProto& proto, const DataLocator& locate, Initializers weights) {
  ProtoReader reader(locate);
  for (const onnx::FunctionProto& function : proto.functions()) reader.Declare(function);
  Importer importer(OpsetsOf(proto));
  for (auto& [name, tensor] : weights) importer.AddConstant(name, std::move(tensor));
  reader.ReadGraph(*proto.mutable_graph(), importer);

  OnnxModel model{std::move(importer).Finish()};
  std::set<std::string_view> fed;
  for (const Graph::Port& input : model.graph.inputs) fed.insert(input.name);
  for (const auto& input : proto.graph().input())
    (fed.contains(input.name()) ? model.inputs : model.defaulted).push_back(InfoOf(input));
  for (const auto& output : proto.graph().output()) model.outputs.push_back(InfoOf(output));
  return model;
}

OnnxModel ReadOnnxFile(const std::filesystem::path& path, DataLocator locate) {
  if (!locate) locate = std::bind_front(DataBeside, path);
  const auto file = MappedFile::OpenModelFile(path);
  return At(path.string(), [&] { return ReadOnnx(file->bytes(), locate); });
}

}  // namespace ingot
