#include "compile/leaps.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot {

Leaps::Leaps(const Graph& graph, std::span<const std::vector<Tensor>> samples) : graph_(graph) {
  for (const std::vector<Tensor>& inputs : samples) {
    const int64_t length = inputs[0].shape().size() == 2 ? inputs[0].shape()[1] : 0;
    for (int64_t i = 0; i < length; ++i) is_inner_.push_back(i > 0 && i + 1 < length);
  }
  earlier_.assign(is_inner_.size(), 1);
}

void Leaps::Observe(const StepEvent& event) {
  // ModernBERT's rows leap 200-fold, and its worst int16 error is 10,000 times its median. Those of
  // BERT, RoBERTa and MPNet leap at most 65-fold, and their worst errors keep the promise.
  constexpr double kLeastLeap = 100;
  const std::string& type = graph_.nodes[event.index].type;
  if (type != "LayerNormalization" && type != "RMSNormalization") return;
  const Operand& first = event.inputs[0];
  const size_t width = first.size(first.rank() - 1);
  if (first.dtype != DType::kFloat32 || event.first_input_count == 0 ||
      event.first_input_count != is_inner_.size() * width) {
    return;
  }
  std::vector<double> sizes;
  for (const float* row = first.as<float>(); sizes.size() < is_inner_.size(); row += width) {
    const float square = std::transform_reduce(row, row + width, row, 0.0f);
    if (!std::isfinite(square)) return;
    sizes.push_back(std::sqrt(square));
  }
  std::vector<double> sorted = sizes;
  const auto median = sorted.begin() + std::ssize(sorted) / 2;
  std::ranges::nth_element(sorted, median);
  if (*median == 0) return;
  for (size_t row = 0; row < sizes.size(); ++row) {
    const double size = sizes[row] / *median;
    if (is_inner_[row] && size > kLeastLeap * std::max(earlier_[row], 1.0)) last_ = event.index;
    earlier_[row] = size;
  }
}

}  // namespace ingot
