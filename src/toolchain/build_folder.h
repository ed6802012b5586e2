#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/json.h"
#include "toolchain/folder_lock.h"

namespace ingot::toolchain {

inline constexpr const char* kBuiltModel = "model.onnx";

// The output of a build, held against other builds. New files are gathered in a folder inside it,
// and take the place of the old ones all together or not at all.
class BuildFolder {
 public:
  // With `overwrites`, a build may also replace files that it does not own.
  BuildFolder(const std::filesystem::path& path, bool overwrites);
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
  // Refuses a file that is there and may not be replaced.
  void RequireOwned(const std::string& name) const;
  // The same, unless it holds `bytes`: a build that was killed before its manifest may leave that.
  void RequireReplaceable(const std::string& name, std::string_view bytes) const;
  // Whether each file that the manifest lists is as it says.
  bool IsIntact() const;

  // Moves these files in from staging, in this order. Then removes what only the old manifest
  // listed, unless it is among `spared` or was changed.
  void Commit(const std::vector<std::string>& names,
              const std::vector<std::filesystem::path>& spared);

 private:
  std::filesystem::path path_;
  bool overwrites_;
  std::filesystem::path work_;
  bool is_new_;
  FolderLock lock_;
  Json manifest_;
  std::vector<std::string> listed_;
};

}  // namespace ingot::toolchain
