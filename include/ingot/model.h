#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/compute.h"
#include "ingot/error.h"

namespace ingot {

struct LoadOptions {
  // The hub's name for it, such as "feature-extraction"; found from the model's files if empty.
  std::string task;
  // "onnx", "pt" for the safetensors checkpoint, or "auto".
  std::string runtime = "auto";
  // A branch, tag or commit of a hub model; "main" if empty.
  std::string revision;
  // int16 if not given.
  std::optional<Compute> compute;
  // 0 is one for each CPU that the process may use.
  size_t threads = 0;
  // Keeps the time of each operator, for Model::ProfileTable().
  bool profile = false;
};

struct ModelInfo {
  std::string name;
  std::optional<std::string> revision;  // The commit.
  std::string task;
  std::string runtime;
  std::optional<std::string> fallback;  // Why the ONNX file was not used.
  Compute compute;
  std::string isa;
  size_t threads;
  // What ingot had to assume or change, such as products kept in a higher precision.
  std::vector<std::string> notes;

  std::string ToJson() const;
};

struct EmbedOptions {
  // One of the prompts that the model declares; its default prompt if not given.
  std::optional<std::string> prompt_name;
  // Keeps only the leading dimensions.
  std::optional<size_t> dimensions;
  // Whether vectors get length 1; as the model declares if not given.
  std::optional<bool> normalize;
};

struct Embeddings {
  size_t dimensions = 0;
  std::vector<float> values;    // A row per text.
  std::vector<bool> truncated;  // Whether each text was cut to the model's length limit.
};

using Texts = std::span<const std::string_view>;

// A model for a task. Any number of threads may call one at once, and a text's result has the same
// bits whatever its batch and the number of threads.
class Model {
 public:
  // `name` is a hub name, a folder or an .onnx file.
  explicit Model(const std::string& name, const LoadOptions& options = {});

  const ModelInfo& info() const;

  Embeddings Embed(Texts texts, const EmbedOptions& options = {}) const;
  // With special tokens, and not truncated.
  std::vector<std::vector<int64_t>> Tokenize(Texts texts) const;

  // The steps that run, a line each.
  std::string PlanText() const;
  std::string ProfileTable() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace ingot
