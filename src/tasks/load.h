#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/container.h"
#include "base/threads.h"
#include "hub/model_files.h"
#include "ingot/loading.h"
#include "tasks/recipe.h"

namespace ingot {

// A model that has started.
struct Loaded {
  // Its graph, its tokenizer's tables and its Recipe.
  Container compiled;
  // A reason for falling back that the recipe does not keep, because it may pass.
  std::optional<std::string> fallback;
  // Of files that its manifest says belong with it; known only if the cache was not used.
  std::vector<std::string> patterns;
};

enum class CacheUse { kReadAndWrite, kWriteOnly };

// Chooses an artifact and starts it, or maps the result of having done so before. Under "auto", any
// failure of an ONNX file falls back to the checkpoint.
Loaded Load(ModelFiles& files, const LoadOptions& options, Threads& threads, CacheUse cache_use);

ModelInfo InfoOf(const std::string& name, const LoadOptions& options, const ModelFiles& files,
                 const Threads& threads, const Recipe& recipe,
                 const std::optional<std::string>& fallback);

}  // namespace ingot
