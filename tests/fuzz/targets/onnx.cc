// An ONNX file, from its bytes to a run. The bits of its model_version choose the options, and
// which of the inputs that have an initializer are fed that instead.

#include <onnx/onnx_pb.h>

#include "base/bytes.h"
#include "graph/tensors.h"
#include "ingot/session.h"
#include "onnx/tensors.h"
#include "onnx_mutator.h"
#include "trials.h"

namespace ingot::fuzz {
namespace {

Tensor Made(const TensorInfo& input, Chance& chance, std::map<std::string, int64_t>& named) {
  std::vector<int64_t> shape;
  for (const TensorInfo::Size& size : input.shape.value_or(std::vector<TensorInfo::Size>{2, 3})) {
    const auto* name = std::get_if<std::string>(&size);
    shape.push_back(name != nullptr ? named.try_emplace(*name, chance.Below(5)).first->second
                                    : std::get<int64_t>(size));
  }
  Tensor tensor = Filled(input.dtype == DType::kUnknown ? DType::kFloat32 : input.dtype, shape);
  for (auto kind = input.containers.rbegin(); kind != input.containers.rend(); ++kind)
    tensor =
        *kind == DType::kSequence ? Tensor::Sequence({tensor, tensor}) : Tensor::Optional(tensor);
  return tensor;
}

// Declares each input as what it is fed, so that a change to the tensor alone reaches the graph.
std::map<std::string, Tensor> TakeFeed(onnx::GraphProto& graph, Chance& chance) {
  std::map<std::string, Tensor> feed;
  auto& constants = *graph.mutable_initializer();
  for (onnx::ValueInfoProto& input : *graph.mutable_input()) {
    const auto found = std::ranges::find(constants, input.name(), &onnx::TensorProto::name);
    if (found == constants.end() || chance.OneIn(3)) continue;
    feed[input.name()] = TensorReader({}).Read(*found);
    if (input.has_type()) {
      auto& type = *input.mutable_type()->mutable_tensor_type();
      type.set_elem_type(found->data_type());
      type.mutable_shape()->clear_dim();
      for (const int64_t size : found->dims())
        type.mutable_shape()->add_dim()->set_dim_value(chance.OneIn(3) ? -1 : size);
    }
    constants.erase(found);
  }
  return feed;
}

}  // namespace

void Take(std::string_view input) {
  onnx::ModelProto model;
  const bool parses = model.ParseFromString(input);
  Chance chance(model.model_version());
  std::map<std::string, Tensor> feed = TakeFeed(*model.mutable_graph(), chance);
  const std::string bytes =
      parses && !feed.empty() ? model.SerializeAsString() : std::string(input);
  const SessionOptions options{
      .compute = chance.Pick(std::array{Compute::kFp32, Compute::kInt16, Compute::kInt8}),
      .threads = 1,
      .optimize = !chance.OneIn(6)};
  // Only a file can have external data.
  const Session session = bytes.find("location") == std::string::npos
                              ? Session(AsBytes(bytes), options)
                              : Session(Scratch().Write("model.onnx", bytes), options);
  std::map<std::string, int64_t> named;
  for (const TensorInfo& info : session.inputs()) {
    if (!feed.contains(info.name)) feed[info.name] = Made(info, chance, named);
  }
  Read(session.Run({}, feed));
}

std::string Mutated(std::string_view input, Chance& chance) { return MutatedOnnx(input, chance); }

}  // namespace ingot::fuzz
