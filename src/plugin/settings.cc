#include "plugin/settings.h"

#include <absl/strings/ascii.h>
#include <onnxruntime_session_options_config_keys.h>

#include "base/error.h"

namespace ingot::plugin {

Settings Settings::From(const OrtSessionOptions* options) {
  OrtKeyValuePairs* pairs = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(options, &pairs));
  auto entries = Ort::KeyValuePairs(pairs).GetKeyValuePairs();

  Settings settings{.context = {entries[kOrtSessionOptionEpContextEnable] == "1",
                                entries[kOrtSessionOptionEpContextEmbedMode] == "1",
                                entries[kOrtSessionOptionEpContextFilePath],
                                entries[kOrtSessionOptionEpContextNodeNamePrefix]}};
  const std::string prefix = fmt::format("ep.{}.", absl::AsciiStrToLower(kProviderName));
  for (const auto& [key, value] : entries) {
    if (!key.starts_with(prefix)) continue;
    const std::string name = key.substr(prefix.size());
    if (name == "compute") {
      settings.compute = ParseCompute(value);
    } else if (name == "dump_mlir") {
      settings.mlir_folder = value;
    } else {
      throw UsageError("{} has no option {:?}; it has compute and dump_mlir", kProviderName, name);
    }
  }
  return settings;
}

}  // namespace ingot::plugin
