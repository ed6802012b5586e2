#include "mlir/attributes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "mlir/syntax.h"

namespace ingot::mlir {
namespace {

using Proto = onnx::TensorProto;

std::string ResourceKey(std::string name) {
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  const bool is_identifier =
      !name.empty() && !absl::ascii_isdigit(name[0]) && std::ranges::all_of(name, is_plain);
  std::ranges::replace_if(name, [&](char c) { return !is_plain(c) && c != '.'; }, '_');
  return is_identifier ? name : "_" + name;
}

template <class T>
std::string Nested(std::span<const T> elements, std::span<const int64_t> shape) {
  if (shape.empty()) {
    if constexpr (std::is_floating_point_v<T>) return Literal(elements[0]);
    return fmt::to_string(elements[0]);
  }
  const size_t stride = elements.size() / shape[0];
  std::string text = "[";
  for (size_t first = 0; first < elements.size(); first += stride) {
    text += (first == 0 ? "" : ", ") + Nested(elements.subspan(first, stride), shape.subspan(1));
  }
  return text + "]";
}

// What stands between the brackets of dense<>, for the types that the reference writes that way.
std::optional<std::string> InlineElements(const Proto& tensor, Bytes bytes) {
  const auto spell = [&]<class T>(T) -> std::string {
    constexpr size_t kMostSpelled = 100;
    if (bytes.empty()) return "";
    // Releases of MLIR disagree on how bools are packed in hex.
    if (bytes.size() > kMostSpelled * sizeof(T) && !std::is_same_v<T, bool>) {
      return fmt::format("\"0x{}\"", absl::BytesToHexString(AsText(bytes)));
    }
    return Nested(AsArray<T>(bytes), std::span(tensor.dims().data(), tensor.dims_size()));
  };
  switch (tensor.data_type()) {
    case Proto::FLOAT:  // NOLINT(bugprone-branch-clone): the argument types differ.
      return spell(float());
    case Proto::DOUBLE:
      return spell(double());
    case Proto::BOOL:
      return spell(bool());
    case Proto::INT8:
      return spell(int8_t());
    case Proto::INT16:
      return spell(int16_t());
    case Proto::INT32:
      return spell(int32_t());
    case Proto::INT64:
      return spell(int64_t());
    case Proto::UINT8:
      return spell(uint8_t());
    case Proto::UINT32:
      return spell(uint32_t());
    case Proto::UINT64:
      return spell(uint64_t());
    default:
      return std::nullopt;
  }
}

template <class Field, class Spell>
std::string Array(const Field& field, const Spell& spell) {
  std::vector<std::string> parts;
  parts.reserve(field.size());
  for (const auto& element : field) parts.push_back(spell(element));
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

}  // namespace

std::string AttributeWriter::Elements(const Proto& tensor) {
  const std::string type = BuiltinType(TypeOf(tensor));
  OnnxDocument::Data data = document_.DataOf(tensor);
  if (!tensor.has_raw_data() && tensor.data_location() != Proto::EXTERNAL) {
    if (const auto elements = InlineElements(tensor, data.bytes)) {
      return fmt::format("dense<{}> : {}", *elements, type);
    }
  }
  resources_.emplace_back(keys_.Take(ResourceKey(tensor.name())), std::move(data));
  return fmt::format("dense_resource<{}> : {}", resources_.back().first, type);
}

std::string AttributeWriter::Value(const onnx::AttributeProto& attribute) {
  const auto integer = [](int64_t number) { return fmt::format("{} : si64", number); };
  const auto real = [](float number) { return Literal(number) + " : f32"; };
  switch (attribute.type()) {
    case onnx::AttributeProto::INT:
      return integer(attribute.i());
    case onnx::AttributeProto::FLOAT:
      return real(attribute.f());
    case onnx::AttributeProto::STRING:
      return Quoted(attribute.s());
    case onnx::AttributeProto::TENSOR:
      return Elements(attribute.t());
    case onnx::AttributeProto::INTS:
      return Array(attribute.ints(), integer);
    case onnx::AttributeProto::FLOATS:
      return Array(attribute.floats(), real);
    case onnx::AttributeProto::STRINGS:
      return Array(attribute.strings(), Quoted);
    case onnx::AttributeProto::TENSORS:
      return Array(attribute.tensors(), [&](const Proto& tensor) { return Elements(tensor); });
    default:
      throw DataError("Torch-MLIR has no attributes of the kind {}",
                      onnx::AttributeProto::AttributeType_Name(attribute.type()));
  }
}

std::string AttributeWriter::Dictionary(const onnx::NodeProto& node) {
  std::map<std::string, std::string> sorted;
  for (const auto& attribute : node.attribute()) {
    if (attribute.type() == onnx::AttributeProto::GRAPH) continue;
    sorted[attribute.name()] =
        At(fmt::format("attribute {:?}", attribute.name()), [&] { return Value(attribute); });
  }
  std::string text;
  for (const auto& [name, value] : sorted) {
    text += fmt::format("{}{} = {}", text.empty() ? " {" : ", ", Identifier("torch.onnx." + name),
                        value);
  }
  return text.empty() ? text : text + "}";
}

void AttributeWriter::WriteResources(TextStream& out) const {
  if (resources_.empty()) return;
  out.Write("\n{-#\n  dialect_resources: {\n    builtin: {\n");
  for (const auto& resource : resources_) {
    // A blob begins with its alignment, as a little-endian word.
    out.Write(fmt::format("      {}: \"0x08000000", resource.first));
    out.WriteHex(resource.second.bytes);
    out.Write(&resource == &resources_.back() ? "\"\n" : "\",\n");
  }
  out.Write("    }\n  }\n#-}\n");
}

}  // namespace ingot::mlir
