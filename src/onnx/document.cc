#include "onnx/document.h"

#include <onnx/checker.h>
#include <onnx/common/visitor.h>
#include <onnx/inliner/inliner.h>
#include <onnx/shape_inference/implementation.h>
#include <onnx/version_converter/convert.h>

#include <array>

#include "base/file.h"
#include "base/sizes.h"
#include "graph/tensors.h"
#include "onnx/guard.h"

namespace ingot {
namespace {

using Proto = onnx::TensorProto;

// ONNX's checker takes a location that starts with this for data in memory.
constexpr char kHeldMark = '#';

size_t BitsOf(int type) {
  // A document may hold these two, on which no operator computes.
  if (type == Proto::COMPLEX64) return 64;
  if (type == Proto::COMPLEX128) return 128;
  if (type == Proto::STRING) throw DataError("strings have no raw form");
  return BitSize(DTypeNumbered(type));
}

size_t RawSize(const Proto& tensor) {
  size_t bits = BitsOf(tensor.data_type());
  for (const int64_t size : tensor.dims()) {
    if (size < 0) throw DataError("the size {} is negative", size);
    bits = CheckedMultiply(bits, size);
  }
  return DivideUp(bits, 8);
}

OnnxDocument::Data Owned(std::string bytes) {
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  return {AsBytes(*owner), owner};
}

// A typed field may be wider than the elements, which are then its low bytes.
std::string PackTypedField(const Proto& tensor) {
  const size_t element = DivideUp(BitsOf(tensor.data_type()), 8);
  std::string bytes;
  const auto append = [&](const auto& field) {
    for (const auto& number : field) {
      bytes.append(reinterpret_cast<const char*>(&number), std::min(element, sizeof(number)));
    }
  };
  append(tensor.float_data());
  append(tensor.double_data());
  append(tensor.int32_data());
  append(tensor.int64_data());
  append(tensor.uint64_data());
  return bytes;
}

void RequireSize(const Proto& tensor, Bytes bytes) {
  if (bytes.size() != RawSize(tensor)) {
    throw DataError("its shape needs {} bytes, but it has {}", RawSize(tensor), bytes.size());
  }
}

}  // namespace

std::string_view CanonicalDomain(std::string_view domain) {
  return domain == "ai.onnx" ? "" : domain;
}

void ForEachTensor(onnx::ModelProto& model, absl::FunctionRef<void(Proto&)> visit) {
  struct Visitor : onnx::internal::MutableVisitor {
    explicit Visitor(absl::FunctionRef<void(Proto&)> each) : visit(each) {}
    bool ProcessGraph(onnx::GraphProto* graph) override {
      for (Proto& tensor : *graph->mutable_initializer()) visit(tensor);
      return true;
    }
    bool ProcessAttribute(onnx::AttributeProto* attribute) override {
      if (attribute->has_t()) visit(*attribute->mutable_t());
      for (Proto& tensor : *attribute->mutable_tensors()) visit(tensor);
      return true;
    }
    absl::FunctionRef<void(Proto&)> visit;
  } visitor(visit);
  visitor.VisitGraph(model.mutable_graph());
  for (auto& function : *model.mutable_functions()) visitor.VisitFunction(&function);
}

void CallOnnx(std::string_view what, absl::FunctionRef<void()> call) {
  try {
    call();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw DataError("{}: {}", what, error.what());
  }
}

OnnxDocument OnnxDocument::Read(const std::filesystem::path& path, const DataLocator& locate) {
  const auto file = MappedFile::OpenModelFile(path);
  return At(path.string(), [&] {
    GuardOnnx(file->bytes());
    OnnxDocument document;
    if (!document.proto_.ParseFromString(file->text())) {
      throw DataError("the model is damaged, or is not ONNX");
    }
    TensorReader files(locate);
    ForEachTensor(document.proto_, [&](Proto& tensor) {
      At(fmt::format("tensor {:?}", tensor.name()), [&] {
        if (tensor.data_location() == Proto::EXTERNAL) {
          document.SetData(tensor, files.MapExternal(tensor, RawSize(tensor)));
        } else if (tensor.has_raw_data()) {
          document.SetData(tensor, Owned(std::move(*tensor.mutable_raw_data())));
        }
      });
    });
    return document;
  });
}

int64_t OnnxDocument::OpsetOf(const onnx::ModelProto& model, std::string_view domain) {
  for (const auto& opset : model.opset_import()) {
    if (CanonicalDomain(opset.domain()) == CanonicalDomain(domain)) return opset.version();
  }
  return 0;
}

OnnxDocument::Data OnnxDocument::DataOf(const Proto& tensor) const {
  if (tensor.data_location() == Proto::EXTERNAL) {
    return held_.at(std::stoul(tensor.external_data(0).value().substr(1)));
  }
  Data data = Owned(tensor.has_raw_data() ? tensor.raw_data() : PackTypedField(tensor));
  RequireSize(tensor, data.bytes);
  return data;
}

void OnnxDocument::SetData(Proto& tensor, Data data) {
  constexpr size_t kSmallestHeld = 1024;
  RequireSize(tensor, data.bytes);
  tensor.clear_raw_data();
  tensor.clear_external_data();
  tensor.clear_data_location();
  // Shape inference reads lists of integers of any length, and only from the message.
  const bool is_list = tensor.dims_size() <= 1 &&
                       (tensor.data_type() == Proto::INT64 || tensor.data_type() == Proto::INT32);
  if (is_list || data.bytes.size() < kSmallestHeld) return tensor.set_raw_data(AsText(data.bytes));
  tensor.set_data_location(Proto::EXTERNAL);
  auto& entry = *tensor.add_external_data();
  entry.set_key("location");
  entry.set_value(fmt::format("{}{}", kHeldMark, held_.size()));
  held_.push_back(std::move(data));
}

void OnnxDocument::InlineFunctions() {
  if (proto_.functions().empty()) return;
  CallOnnx("its functions cannot be inlined", [&] {
    onnx::checker::check_model(proto_);  // The inliner would follow a recursive function for ever.
    onnx::inliner::InlineLocalFunctions(proto_, true);
  });
}

void OnnxDocument::ConvertOpset(int opset) {
  CallOnnx(fmt::format("it cannot be converted to opset {}", opset),
           [&] { proto_ = onnx::version_conversion::ConvertVersion(proto_, opset); });
}

void OnnxDocument::Check() const {
  CallOnnx("it is not valid ONNX", [&] { onnx::checker::check_model(proto_); });
}

void OnnxDocument::InferShapes(bool propagate_data) {
  CallOnnx("its shapes cannot be inferred", [&] {
    onnx::shape_inference::InferShapes(proto_, onnx::OpSchemaRegistry::Instance(),
                                       onnx::ShapeInferenceOptions(false, 0, propagate_data));
  });
}

}  // namespace ingot
