#pragma once

// How MLIR and its Torch dialect spell strings, numbers and types.

#include <onnx/onnx_pb.h>

#include <string>
#include <string_view>

namespace ingot::mlir {

inline constexpr std::string_view kNoneType = "!torch.none";

std::string Quoted(std::string_view text);
// Quoted only if it is not a bare identifier.
std::string Identifier(std::string_view name);
// These read back to the same bits.
std::string Literal(float number);
std::string Literal(double number);

// A missing rank is written as a scalar, and a missing type as none.
std::string TorchType(const onnx::TypeProto& type);
onnx::TypeProto TypeOf(const onnx::TensorProto& tensor);

enum class Signs { kKept, kDropped };
// As in tensor<2x3xsi64>.
std::string BuiltinType(const onnx::TypeProto& type, Signs signs = Signs::kKept);

}  // namespace ingot::mlir
