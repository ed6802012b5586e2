#include "onnx/reader.h"

#include <absl/strings/numbers.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <unordered_map>

#include "base/file.h"
#include "base/sizes.h"
#include "graph/tensors.h"
#include "onnx/guard.h"

namespace ingot {
namespace {

bool IsStandard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

class TensorReader {
 public:
  explicit TensorReader(const DataLocator& locate) : locate_(locate) {}

  // Takes the proto's bytes, so that no weight is held twice.
  Tensor Read(onnx::TensorProto& proto) {
    const DType dtype = DTypeNumbered(proto.data_type());
    std::vector<int64_t> shape(proto.dims().begin(), proto.dims().end());
    if (proto.data_location() == onnx::TensorProto::EXTERNAL)
      return ReadExternal(proto, dtype, shape);
    if (proto.has_raw_data()) {
      const auto bytes = std::make_shared<std::string>(std::move(*proto.mutable_raw_data()));
      return {dtype, shape, AsBytes(*bytes), bytes};
    }
    switch (dtype) {
      case DType::kFloat32:
        return Narrowed(dtype, shape, proto.float_data());
      case DType::kFloat64:
        return Narrowed(dtype, shape, proto.double_data());
      case DType::kInt64:
        return Narrowed(dtype, shape, proto.int64_data());
      case DType::kUint32:
      case DType::kUint64:
        return Narrowed(dtype, shape, proto.uint64_data());
      default:
        return Narrowed(dtype, shape, proto.int32_data());
    }
  }

 private:
  // A typed field may be wider than the elements, which are then its low bytes.
  template <class Field>
  static Tensor Narrowed(DType dtype, const std::vector<int64_t>& shape, const Field& field) {
    const size_t element = ByteSize(dtype);
    const size_t count = CheckedByteSize(dtype, shape) / element;
    if (count != static_cast<size_t>(field.size())) {
      throw DataError("its shape needs {} elements, but it has {}", count, field.size());
    }
    Tensor tensor(dtype, shape);
    for (size_t i = 0; i < count; ++i) {
      std::memcpy(tensor.mutable_data() + i * element, field.data() + i, element);
    }
    return tensor;
  }

  Tensor ReadExternal(const onnx::TensorProto& proto, DType dtype,
                      const std::vector<int64_t>& shape) {
    if (!locate_) throw DataError("it is external data, so the model must be loaded from its file");
    std::string location;
    size_t offset = 0;
    size_t length = CheckedByteSize(dtype, shape);
    for (const auto& entry : proto.external_data()) {
      if (entry.key() == "location") location = entry.value();
      size_t* number = entry.key() == "offset"   ? &offset
                       : entry.key() == "length" ? &length
                                                 : nullptr;
      if (number != nullptr && !absl::SimpleAtoi(entry.value(), number)) {
        throw DataError("its {} is not a size", entry.key());
      }
    }
    auto& file = files_[location];
    if (!file) file = MappedFile::Open(locate_(Confined(location)));
    const Bytes bytes = At(location, [&] { return CheckedRange(file->bytes(), offset, length); });
    return {dtype, shape, bytes, Lease(file, bytes)};
  }

  const DataLocator& locate_;
  std::map<std::string, std::shared_ptr<const MappedFile>> files_;
};

TensorInfo InfoOf(const onnx::ValueInfoProto& proto) {
  if (proto.has_type() && !proto.type().has_tensor_type()) {
    throw DataError("{:?} is not a tensor; sequences, maps and optionals are not supported",
                    proto.name());
  }
  const auto& type = proto.type().tensor_type();
  TensorInfo info{proto.name()};
  if (type.elem_type() != 0) info.dtype = DTypeNumbered(type.elem_type());
  if (type.has_shape()) info.shape.emplace();
  for (const auto& dim : type.shape().dim()) {
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      info.shape->emplace_back(dim.dim_value());
    } else {
      info.shape->emplace_back(dim.dim_param());
    }
  }
  return info;
}

class ModelReader {
 public:
  explicit ModelReader(const DataLocator& locate) : tensors_(locate) {}

  OnnxModel Read(onnx::ModelProto& proto) && {
    for (const auto& opset : proto.opset_import()) {
      opsets_[IsStandard(opset.domain()) ? "" : opset.domain()] = opset.version();
    }
    if (opsets_[""] < kOldestOpset || opsets_[""] > kNewestOpset) {
      throw DataError("the model uses opset {}; ingot reads {} to {}", opsets_[""], kOldestOpset,
                      kNewestOpset);
    }
    onnx::GraphProto& graph = *proto.mutable_graph();
    for (onnx::TensorProto& tensor : *graph.mutable_initializer()) {
      At(fmt::format("initializer {:?}", tensor.name()),
         [&] { model_.graph.values[Define(tensor.name())].SetConstant(tensors_.Read(tensor)); });
    }
    for (const auto& input : graph.input()) {
      if (!ids_.contains(input.name())) ReadInput(InfoOf(input));
    }
    for (onnx::NodeProto& node : *graph.mutable_node()) ReadNode(node);
    for (const auto& output : graph.output()) {
      model_.outputs.push_back(InfoOf(output));
      model_.graph.outputs.push_back({output.name(), Lookup(output.name())});
      // Shapes are deduced, not trusted, but WidenHalves() has to know which outputs to narrow.
      Value& value = model_.graph.values[model_.graph.outputs.back().value];
      if (!value.known() && model_.outputs.back().dtype == DType::kFloat16)
        value.dtype = DType::kFloat16;
    }
    if (model_.outputs.empty()) throw DataError("the graph has no outputs");
    return std::move(model_);
  }

 private:
  ValueId Define(const std::string& name) {
    const ValueId id = model_.graph.NewValue(name);
    if (!name.empty() && !ids_.emplace(name, id).second)
      throw DataError("{:?} is defined twice", name);
    return id;
  }

  ValueId Lookup(const std::string& name) const {
    const auto found = ids_.find(name);
    if (found == ids_.end()) throw DataError("{:?} is used before anything defines it", name);
    return found->second;
  }

  // Axes of the same name have the same size. "?" is how some exporters leave one unnamed.
  Dim DimOf(const TensorInfo::Size& size) {
    if (const auto* number = std::get_if<int64_t>(&size)) return *number;
    const auto& name = std::get<std::string>(size);
    if (name.empty() || name == "?") return Dim::Unknown();
    return symbols_.try_emplace(name, Dim::Unknown()).first->second;
  }

  void ReadInput(TensorInfo info) {
    const ValueId id = Define(info.name);
    if (info.shape) {
      Value& value = model_.graph.values[id];
      value.dtype = info.dtype;
      for (const auto& size : *info.shape) value.shape.push_back(DimOf(size));
    }
    model_.graph.inputs.push_back({info.name, id});
    model_.inputs.push_back(std::move(info));
  }

  // Nothing for the kinds that no supported operator has, whose nodes are refused by their type.
  std::optional<Attribute> ReadAttribute(onnx::AttributeProto& proto) {
    switch (proto.type()) {
      case onnx::AttributeProto::INT:
        return proto.i();
      case onnx::AttributeProto::FLOAT:
        return proto.f();
      case onnx::AttributeProto::STRING:
        return proto.s();
      case onnx::AttributeProto::INTS:
        return std::vector(proto.ints().begin(), proto.ints().end());
      case onnx::AttributeProto::FLOATS:
        return std::vector(proto.floats().begin(), proto.floats().end());
      case onnx::AttributeProto::TENSOR:
        return tensors_.Read(*proto.mutable_t());
      default:
        return std::nullopt;
    }
  }

  void ReadNode(onnx::NodeProto& proto) {
    const std::string domain = IsStandard(proto.domain()) ? "" : proto.domain();
    Node node{.type = domain.empty() ? proto.op_type() : domain + "." + proto.op_type(),
              .opset = static_cast<int>(opsets_[domain]),
              .name = proto.name()};
    At(node.Label(), [&] {
      if (node.type.starts_with("ingot.")) throw DataError("this domain is ingot's own");
      for (const std::string& name : proto.input()) {
        node.inputs.push_back(name.empty() ? kNoValue : Lookup(name));
      }
      // The first output always exists, so that no pass has to ask.
      for (const std::string& name : proto.output()) {
        node.outputs.push_back(name.empty() && !node.outputs.empty() ? kNoValue : Define(name));
      }
      if (node.outputs.empty()) throw DataError("the node has no outputs");
      for (onnx::AttributeProto& attribute : *proto.mutable_attribute()) {
        if (auto value = ReadAttribute(attribute))
          node.attributes[attribute.name()] = *std::move(value);
      }
    });
    model_.graph.nodes.push_back(std::move(node));
  }

  TensorReader tensors_;
  OnnxModel model_;
  std::map<std::string, int64_t> opsets_;
  std::unordered_map<std::string, ValueId> ids_;
  std::map<std::string, Dim> symbols_;
};

}  // namespace

OnnxModel ReadOnnx(Bytes bytes, const DataLocator& locate) {
  GuardOnnx(bytes);
  onnx::ModelProto proto;
  if (!proto.ParseFromString(AsText(bytes)))
    throw DataError("the model is damaged, or is not ONNX");
  return ModelReader(locate).Read(proto);
}

OnnxModel ReadOnnxFile(const std::filesystem::path& path, DataLocator locate) {
  if (!locate) {
    locate = [&](const auto& location) {
      std::error_code error;
      const std::filesystem::path folder = std::filesystem::absolute(path, error).parent_path();
      if (error) throw ReadError(path, error.value());
      RequireBeside(folder / location, path, folder);
      return folder / location;
    };
  }
  const auto file = MappedFile::OpenModelFile(path);
  return At(path.string(), [&] { return ReadOnnx(file->bytes(), locate); });
}

}  // namespace ingot
