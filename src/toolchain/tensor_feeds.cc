#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "tables/input_cast.h"
#include "tables/tensor_files.h"
#include "toolchain/feeds.h"

namespace ingot::toolchain {
namespace {

Tensor BatchOf(const Tensor& all, int64_t batch, size_t index) {
  std::vector<int64_t> shape = all.shape();
  const size_t size = all.bytes().size() / std::exchange(shape[0], batch) * batch;
  return {all.dtype(), shape, all.bytes().subspan(index * size, size),
          std::make_shared<Tensor>(all)};
}

}  // namespace

Feeds TensorFeeds(const std::filesystem::path& path, const std::vector<TensorInfo>& inputs,
                  const Notify& warn) {
  const NamedTensors tensors = ReadTensors(path, inputs);
  const auto is_given = [&](const TensorInfo& input) { return tensors.contains(input.name); };
  if (tensors.size() != inputs.size() || !std::ranges::all_of(inputs, is_given) || inputs.empty()) {
    throw DataError("{} holds {}, but the model's inputs are {}", path.string(),
                    fmt::join(std::views::keys(tensors), ", "),
                    fmt::join(inputs | std::views::transform(&TensorInfo::name), ", "));
  }
  Feed all;
  std::optional<int64_t> counted;
  int64_t batch = 1;
  for (const TensorInfo& input : inputs) {
    const Tensor& tensor = all.emplace_back(CastFor(input, tensors.at(input.name), warn));
    if (tensor.shape().empty()) continue;
    if (!counted) batch = std::max<int64_t>(FixedSize(input, 0).value_or(1), 1);
    if (std::exchange(counted, tensor.shape()[0]).value_or(tensor.shape()[0]) != counted)
      throw DataError("{}: the first axis of each array must count the samples", path.string());
  }
  const int64_t samples = counted.value_or(1);
  if (samples < batch) throw DataError("{} holds too few samples for one run", path.string());
  if (samples % batch > 0) {
    warn(fmt::format("{}: samples left out, for not filling the model's batch of {}: {}",
                     path.string(), batch, samples % batch));
  }
  return {path, static_cast<size_t>(samples / batch), [=](size_t i) {
            Feed feed;
            // A single number goes with every sample.
            for (const Tensor& tensor : all)
              feed.push_back(tensor.shape().empty() ? tensor : BatchOf(tensor, batch, i));
            return feed;
          }};
}

}  // namespace ingot::toolchain
