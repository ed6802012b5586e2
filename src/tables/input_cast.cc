#include "tables/input_cast.h"

#include <array>
#include <cmath>

#include "graph/operand.h"
#include "graph/tensors.h"

namespace ingot {
namespace {

constexpr size_t kAtOnce = 1024;

std::array<double, kAtOnce> ValuesFrom(const Tensor& tensor, size_t first, size_t count) {
  std::array<double, kAtOnce> values{};
  Convert(tensor.dtype(), &tensor.bytes()[first * ByteSize(tensor.dtype())], count, DType::kFloat64,
          values.data());
  return values;
}

}  // namespace

Tensor CastFor(const TensorInfo& input, const Tensor& given,
               const std::function<void(const std::string&)>& notify) {
  if (given.dtype() == input.dtype || !IsNumeric(given.dtype()) || !IsNumeric(input.dtype))
    return given;
  Tensor cast = Converted(given, input.dtype);
  const auto is_kept = [is_whole = IsInteger(input.dtype)](double before, double after) {
    return is_whole ? before == after : std::isfinite(after) || !std::isfinite(before);
  };
  const size_t count = Operand::Of(given).count();
  for (size_t first = 0; first < count; first += kAtOnce) {
    const size_t part = std::min(kAtOnce, count - first);
    if (!std::ranges::equal(ValuesFrom(given, first, part), ValuesFrom(cast, first, part), is_kept))
      throw DataError("the input {:?} has values that {} cannot hold", input.name,
                      Name(input.dtype));
  }
  notify(fmt::format("warning: the input {:?} was cast from {} to {}", input.name,
                     Name(given.dtype()), Name(input.dtype)));
  return cast;
}

}  // namespace ingot
