#include "onnx/guard.h"

#include <google/protobuf/io/coded_stream.h>

#include <climits>

#include "base/error.h"

namespace ingot {
namespace {

Error CutOff(std::string_view symptom) {
  return DataError("the file is cut off: {}. An interrupted download or copy can cause this",
                   symptom);
}

}  // namespace

void GuardOnnx(Bytes bytes) {
  // ModelProto's fields, and protobuf's wire types.
  enum : uint32_t { kIrVersion = 1, kModelVersion = 5, kGraph = 7, kOpset = 8, kLastField = 31 };
  enum : uint32_t { kNumber = 0, kSized = 2 };
  if (bytes.empty()) throw DataError("the model is empty");
  if (bytes.size() > INT_MAX)
    throw DataError("an ONNX file holds at most 2 GiB; use external data");

  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  bool has_graph = false;
  bool has_opset = false;
  while (static_cast<size_t>(stream.CurrentPosition()) < bytes.size()) {
    const uint32_t tag = stream.ReadTag();
    const uint32_t field = tag >> 3;
    const uint32_t expected = field == kIrVersion || field == kModelVersion ? kNumber : kSized;
    if (field == 0 || field > kLastField || (tag & 7) != expected) {
      throw DataError("this is not an ONNX model");
    }
    uint64_t number = 0;
    if (!stream.ReadVarint64(&number)) throw CutOff("it ends inside a field");
    if (expected == kNumber) continue;
    const size_t left = bytes.size() - static_cast<size_t>(stream.CurrentPosition());
    if (number > left || !stream.Skip(static_cast<int>(number))) {
      throw CutOff(fmt::format("{} more bytes should follow", number - left));
    }
    has_graph = has_graph || field == kGraph;
    has_opset = has_opset || field == kOpset;
  }
  if (!has_graph) throw CutOff("it ends before the graph");
  if (!has_opset) throw CutOff("it ends after the graph, before the fields that close a model");
}

}  // namespace ingot
