#include "hub/unlisted.h"

#include <algorithm>

#include "base/json.h"

namespace ingot {
namespace fs = std::filesystem;
namespace {

bool HasOwnHead(const fs::path& config) {
  if (std::error_code error; !fs::exists(config, error)) return false;
  const auto names = Find<std::vector<std::string>>(ReadJson(config), "architectures");
  return names && std::ranges::any_of(*names, [](const std::string& name) {
           return name.ends_with("Classification") || name.ends_with("QuestionAnswering");
         });
}

}  // namespace

bool MayAssumeAbsent(const fs::path& snapshot, const std::string& path) {
  const std::string name = fs::path(path).filename();
  // Without weights, a graph or a vocabulary, a load takes another one or fails. Without a file of
  // settings it would go on with defaults.
  if (name != "modules.json" && (!name.ends_with(".json") || name.find("config") == name.npos)) {
    return true;
  }
  // A file in a subfolder is asked for because a module names it.
  if (name != path) return false;
  std::error_code error;
  // Only a download of the whole repository fetches this.
  if (fs::exists(snapshot / ".gitattributes", error)) return true;
  // A classifier has no pooling to lose.
  return name == "modules.json" && HasOwnHead(snapshot / "config.json");
}

}  // namespace ingot
