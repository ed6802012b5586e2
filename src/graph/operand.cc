#include "graph/operand.h"

#include <fmt/ranges.h>

#include "graph/tensors.h"

namespace ingot {

Operand Operand::Of(const Tensor& tensor) {
  return {tensor.dtype(), Shape(tensor.shape().begin(), tensor.shape().end()),
          tensor.mutable_data()};
}

std::optional<Shape> Operand::Ints() const {
  if (symbolic != nullptr) return *symbolic;
  if (data == nullptr || !IsInteger(dtype)) return std::nullopt;
  Sizes values(count());
  Convert(dtype, data, values.size(), DType::kInt64, values.data());
  return Shape(values.begin(), values.end());
}

std::optional<double> Operand::Number() const {
  if (data == nullptr || !IsNumeric(dtype) || count() != 1) return std::nullopt;
  double number = 0;
  Convert(dtype, data, 1, DType::kFloat64, &number);
  return number;
}

Tensor Operand::Copy() const {
  const Sizes all = sizes();
  if (IsContainer(dtype)) {
    const auto items = elements<const Tensor>();
    if (dtype == DType::kSequence) return Tensor::Sequence({items.begin(), items.end()});
    return Tensor::Optional(items.empty() ? std::nullopt : std::optional(items[0]));
  }
  if (dtype == DType::kString) {
    std::vector<std::string> strings;
    for (const StringElement element : elements<StringElement>())
      strings.emplace_back(TextOf(element));
    return Tensor::Strings({all.begin(), all.end()}, std::move(strings));
  }
  Tensor copy(dtype, {all.begin(), all.end()});
  std::copy_n(data, copy.bytes().size(), copy.mutable_data());
  return copy;
}

Tensor Operand::View() const {
  const Sizes all = sizes();
  return {dtype, {all.begin(), all.end()}, {data, bytes()}, nullptr};
}

std::string format_as(const Operand& operand) {
  if (!operand.known()) return "?";
  return fmt::format("{}[{}]", Name(operand.dtype), fmt::join(operand.shape, ","));
}

}  // namespace ingot
