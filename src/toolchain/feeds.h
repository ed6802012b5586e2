#pragma once

// Inputs for a graph: built in, generated, or from a file through the model's own preprocessing.

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/threads.h"
#include "onnx/reader.h"
#include "toolchain/report.h"

namespace ingot::toolchain {

class Source;

// A tensor for each input of the graph.
using Feed = std::vector<Tensor>;

// Each is made when it is asked for.
struct Feeds {
  std::string origin;
  size_t count = 0;
  std::function<Feed(size_t)> at;

  Feeds Subset(std::vector<size_t> indices) const;
  Feeds First(size_t most) const;
};

// Nothing unless the input declares that axis as a number.
std::optional<int64_t> FixedSize(const TensorInfo& input, size_t axis);

inline constexpr const char* kGeneratedOrigin = "generated inputs";

struct Generation {
  size_t count = 4;
  uint64_t seed = 42;
  // Of the first axis; the model's own or 1 if not given.
  std::optional<int64_t> batch = {};
  // Of symbolic axes, by name.
  std::map<std::string, int64_t> sizes = {};
  // The config's `export`, for its value ranges.
  Json settings = {};
};

// Seeded and legal: indices lie within their tables, and masks are ones.
Feeds GeneratedFeeds(const OnnxModel& model, const Generation& generation);

// The texts or images that ingot carries, if the source has a task; otherwise generated ones.
Feeds BuiltInFeeds(Source& source, const OnnxModel& model, const Json& config);

// The samples of an .npz or .npy file, as many in each feed as the batch is fixed to.
Feeds TensorFeeds(const std::filesystem::path& path, const std::vector<TensorInfo>& inputs,
                  const Notify& warn);

// From a NumPy file, a folder of images, or a table. `settings` is as the config's `eval.dataset`.
Feeds FileFeeds(Source& source, const OnnxModel& model, const Json& settings, const Notify& warn);

// The files whose contents decide what FileFeeds() gives.
std::vector<std::filesystem::path> DataFiles(Source& source, const Json& settings);

}  // namespace ingot::toolchain
