#pragma once

#include <filesystem>
#include <string>

namespace ingot {

// What the standard HF_* variables say, read as huggingface_hub reads them.
struct HubSettings {
  std::string endpoint;
  std::string token;  // Empty if there is none.
  std::filesystem::path cache;
  bool offline;
  bool use_links;
  bool show_progress;
  double timeout_seconds;  // Of connecting, and of silence.

  static HubSettings FromEnvironment();
};

}  // namespace ingot
