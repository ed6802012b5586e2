#pragma once

#include <filesystem>

#include "base/file.h"

namespace ingot::toolchain {

// Holds a folder against other processes, and creates it if need be.
class FolderLock {
 public:
  enum class Mode { kShared, kSole };
  FolderLock(const std::filesystem::path& folder, Mode mode);

 private:
  Descriptor folder_;
};

}  // namespace ingot::toolchain
