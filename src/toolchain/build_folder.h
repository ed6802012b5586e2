#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "toolchain/stage_cache.h"

namespace ingot::toolchain {

// The output of a build, held against other builds. New files are gathered in a folder inside it,
// and take the place of the old ones all together or not at all.
class BuildFolder {
 public:
  explicit BuildFolder(const std::filesystem::path& path);
  BuildFolder(const BuildFolder&) = delete;
  BuildFolder& operator=(const BuildFolder&) = delete;
  ~BuildFolder();

  const std::filesystem::path& path() const { return path_; }
  // Both are removed at the end, or by the next build if this one is killed.
  std::filesystem::path staging() const { return work_ / "new"; }
  std::filesystem::path scratch() const { return work_ / "scratch"; }

  // The manifest of the build that is there; null if there is none.
  const Json& manifest() const { return manifest_; }
  bool Lists(const std::string& name) const;
  // Whether it is listed, and holds nothing that the user has put there since.
  bool Owns(const std::string& name) const;
  // Whether each file that the manifest lists is as it says.
  bool IsIntact() const;

  // Moves these files in from staging, in this order. Then removes what only the old manifest
  // listed, unless it is among `spared` or was changed.
  void Commit(const std::vector<std::string>& names,
              const std::vector<std::filesystem::path>& spared);

 private:
  std::filesystem::path path_;
  std::filesystem::path work_;
  bool is_new_;
  FolderLock lock_;
  Json manifest_;
  std::vector<std::string> listed_;
};

}  // namespace ingot::toolchain
