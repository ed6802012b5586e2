#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "ingot/compute.h"
#include "plugin/host.h"

namespace ingot::plugin {

// The host's own options for EPContext models.
struct ContextSettings {
  bool is_wanted = false;
  bool embeds = false;
  std::filesystem::path path;
  std::string name_prefix;
};

struct Settings {
  // Refuses an option of the provider that it does not know.
  static Settings From(const OrtSessionOptions* options);

  // If not given: fp32, or what a context was compiled for.
  std::optional<Compute> compute;
  std::filesystem::path mlir_folder;
  ContextSettings context;
};

}  // namespace ingot::plugin
