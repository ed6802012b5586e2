#include "mlir/syntax.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/error.h"

namespace ingot::mlir {
namespace {

std::string_view ElementType(int type) {
  // By ONNX's numbers.
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"",           "f32",    "ui8",          "si8",          "ui16", "si16",
       "si32",       "si64",   "!torch.str",   "i1",           "f16",  "f64",
       "ui32",       "ui64",   "complex<f32>", "complex<f64>", "bf16", "f8E4M3FN",
       "f8E4M3FNUZ", "f8E5M2", "f8E5M2FNUZ",   "ui4",          "si4"});
  if (type > 0 && type < std::ssize(kNames)) return kNames[type];
  throw DataError("Torch-MLIR has no element type {}",
                  onnx::TensorProto::DataType_IsValid(type)
                      ? std::string(onnx::TensorProto::DataType_Name(type))
                      : std::to_string(type));
}

// Each size is followed by `separator`.
std::string Sizes(const onnx::TypeProto& type, char separator) {
  std::string text;
  for (const auto& dim : type.tensor_type().shape().dim()) {
    text += dim.has_dim_value() && dim.dim_value() >= 0 ? std::to_string(dim.dim_value()) : "?";
    text += separator;
  }
  return text;
}

std::string TensorType(const onnx::TypeProto& type) {
  if (!type.has_tensor_type()) {
    throw DataError("Torch-MLIR has no type for maps, sparse tensors or nested sequences");
  }
  std::string sizes = Sizes(type, ',');
  if (!sizes.empty()) sizes.pop_back();
  return fmt::format("vtensor<[{}],{}>", sizes, ElementType(type.tensor_type().elem_type()));
}

std::string TensorOrListType(const onnx::TypeProto& type) {
  if (!type.has_sequence_type()) return TensorType(type);
  return fmt::format("list<{}>", TensorType(type.sequence_type().elem_type()));
}

}  // namespace

std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '\\') {
      quoted += "\\\\";
    } else if (c != '"' && absl::ascii_isprint(c)) {
      quoted += c;
    } else {
      quoted += fmt::format("\\{:02X}", static_cast<uint8_t>(c));
    }
  }
  return quoted + '"';
}

std::string Identifier(std::string_view name) {
  const auto continues = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '$' || c == '.';
  };
  const bool starts_well = !name.empty() && (absl::ascii_isalpha(name[0]) || name[0] == '_');
  return starts_well && std::ranges::all_of(name, continues) ? std::string(name) : Quoted(name);
}

// Nine digits tell all floats apart, also through the double that MLIR parses first.
std::string Literal(float number) {
  return std::isfinite(number) ? fmt::format("{:.8e}", number)
                               : fmt::format("0x{:08X}", std::bit_cast<uint32_t>(number));
}

std::string Literal(double number) {
  return std::isfinite(number) ? fmt::format("{:.16e}", number)
                               : fmt::format("0x{:016X}", std::bit_cast<uint64_t>(number));
}

std::string TorchType(const onnx::TypeProto& type) {
  if (type.value_case() == onnx::TypeProto::VALUE_NOT_SET) return std::string(kNoneType);
  if (!type.has_optional_type()) return "!torch." + TensorOrListType(type);
  return fmt::format("!torch.optional<{}>", TensorOrListType(type.optional_type().elem_type()));
}

onnx::TypeProto TypeOf(const onnx::TensorProto& tensor) {
  onnx::TypeProto type;
  type.mutable_tensor_type()->set_elem_type(tensor.data_type());
  auto& shape = *type.mutable_tensor_type()->mutable_shape();
  for (const int64_t size : tensor.dims()) shape.add_dim()->set_dim_value(size);
  return type;
}

std::string BuiltinType(const onnx::TypeProto& type, Signs signs) {
  if (type.tensor_type().elem_type() == onnx::TensorProto::STRING) {
    throw DataError("Torch-MLIR has no constants of strings");
  }
  std::string_view element = ElementType(type.tensor_type().elem_type());
  if (signs == Signs::kDropped && (element.starts_with("si") || element.starts_with("ui"))) {
    element.remove_prefix(1);
  }
  return fmt::format("tensor<{}{}>", Sizes(type, 'x'), element);
}

}  // namespace ingot::mlir
